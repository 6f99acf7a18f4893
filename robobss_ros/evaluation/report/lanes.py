"""Charts that share one time axis, as the coordinates and pictures that the page draws."""

import base64
import io
import math
from dataclasses import dataclass, field, replace

import numpy as np
import soundfile
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from robobss_ros.dsp.stft import Framing, stft

SPECTROGRAM_COLUMNS = 1500
SPECTROGRAM_RANGE = 60  # dB


@dataclass(frozen=True)
class Line:
    """Values over seconds. NaN breaks the line. `colour` is a class of the style sheet."""

    label: str
    colour: str
    time: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Span:
    """Something that holds from `start` to `end` seconds, in a lane's `row` from the top."""

    start: float
    end: float
    label: str
    colour: str
    row: int = 0


@dataclass
class Lane:
    """One strip of the page: lines, labelled spans, or a spectrogram with its sound."""

    title: str
    lines: list[Line] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    ticks: list[float] = field(default_factory=list)
    limits: tuple[float, float] = (0, 1)
    picture: str = ""
    sound: str = ""

    @property
    def rows(self) -> int:
        return 1 + max((span.row for span in self.spans), default=0)

    def height(self, value: float) -> float:
        """Per cent from the top."""
        low, high = self.limits
        return 100 * (high - value) / (high - low)

    def path(self, line: Line) -> str:
        """SVG path data, with x in seconds and y as `height`."""
        steps, drawing = [], False
        for time, value in zip(line.time.tolist(), line.values.tolist(), strict=True):
            if math.isfinite(value):
                point = f"{time:.2f},{self.height(value):.1f}"
                steps.append(f"L{point}" if drawing else f"M{point}h0")
            drawing = math.isfinite(value)
        return "".join(steps)


def ticks(low: float, high: float, count: int) -> list[float]:
    """About `count` round values that span from `low` to `high`."""
    values = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(float(value), 9) + 0.0 for value in values]


def chart(title: str, lines: list[Line], marks: list[float] | None = None) -> list[Lane]:
    """A lane of lines, or no lane if they have no values."""
    lines = [line for line in lines if np.isfinite(line.values).any()]
    if not lines:
        return []
    values = np.concatenate([line.values for line in lines])
    marks = marks or ticks(np.nanmin(values), np.nanmax(values) + 1e-3, 4)
    return [Lane(title, lines, ticks=marks, limits=(marks[0], marks[-1]))]


def strip(title: str, spans: list[Span]) -> list[Lane]:
    """A lane of spans, where one that overlaps another goes below it; or no lane for none."""
    ends: dict[int, float] = {}
    stacked = []
    for span in sorted(spans, key=lambda span: span.start):
        row = next((row for row, end in ends.items() if end <= span.start), len(ends))
        ends[row] = span.end
        stacked.append(replace(span, row=row))
    return [Lane(title, spans=stacked)] if spans else []


def levels(audio: np.ndarray, rate: int) -> np.ndarray:
    """A spectrogram `(bins, columns)` in dB of `(samples,)`, pooled to a screen's width."""
    hop = round(0.008 * rate)
    power = np.abs(stft(audio[:, None], Framing(rate, 4 * hop, hop, taper=1))[1:-2, 0]) ** 2
    starts = np.arange(0, len(power), -(-len(power) // SPECTROGRAM_COLUMNS))
    pooled = np.add.reduceat(power, starts) / np.diff(starts, append=len(power))[:, None]
    return 10 * np.log10(pooled.T + 1e-20)


def players(titles: list[str], signals: np.ndarray, rate: int) -> list[Lane]:
    """A lane for each of `(samples, signals)`. They share a scale, so a quiet one stays quiet."""
    signals = signals * (0.9 / max(float(np.abs(signals).max()), 1e-12))
    spectrograms = [levels(signal, rate) for signal in signals.T]
    top = max(0.0, *(np.percentile(spectrogram, 99.9) for spectrogram in spectrograms))
    highest, lanes = rate / 2000, []
    for title, signal, spectrogram in zip(titles, signals.T, spectrograms, strict=True):
        picture = io.BytesIO()
        imsave(picture, spectrogram, top - SPECTROGRAM_RANGE, top, "magma", "jpeg", "lower")
        lanes.append(
            Lane(
                title,
                ticks=[mark for mark in ticks(0, highest, 4) if mark <= highest],
                limits=(0, highest),
                picture=_embedded("image/jpeg", picture),
                sound=playable(signal, rate),
            )
        )
    return lanes


def playable(signal: np.ndarray, rate: int) -> str:
    """`(samples,)` as a URL. It is a WAV, since Chromium fails on seeks near a FLAC's end."""
    soundfile.write(sound := io.BytesIO(), signal, rate, "PCM_16", format="WAV")
    return _embedded("audio/wav", sound)


def _embedded(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
