"""Whether two utterances have one voice: a small x-vector network, and a calibrated cosine.

A time-delay network (Snyder and others, ICASSP 2018) with attentive statistics pooling (Okabe and
others, Interspeech 2018) reads log-mel frames. `training/voices.py` makes its weights.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.fft

from robobss_ros.errors import InputError
from robobss_ros.speech.weights import read_arrays

WEIGHTS = Path(__file__).with_suffix(".npz")
HOP_SECONDS = 0.016
BANDS, LOWEST, HIGHEST = 64, 70.0, 7000.0
QUIET = 10**-2.5
"""Frames with less power than this share of the loud ones' are pauses."""
FLOOR = 1e-4
"""Of a band's power, as a share of the utterance's mean."""
LAYERS = {"input": (3, 1, 1), "halve": (3, 1, 2), "near": (3, 1, 1), "far": (3, 3, 1)}
"""The convolutions' taps, dilation and stride. Those that keep the shape are residual."""
SHORTEST_SECONDS = 0.15


@dataclass(frozen=True)
class Voice:
    """An estimate of someone's voice. The sum of two pools their evidence."""

    total: np.ndarray
    """The sum of unit embeddings, each times its precision."""
    precision: float
    """The variance between speakers over that of this estimate. With 0, nothing is known."""

    def __add__(self, other: "Voice") -> "Voice":
        return Voice(self.total + other.total, self.precision + other.precision)

    def at_most(self, precision: float) -> "Voice":
        share = precision / max(self.precision, precision)
        return Voice(share * self.total, share * self.precision)


@functools.lru_cache(8)
def _filterbank(rate: float, frame: int) -> np.ndarray:
    """(bins, BANDS) triangles, evenly spaced in mel."""
    edges = np.geomspace(700 + LOWEST, 700 + HIGHEST, BANDS + 2) - 700
    hertz = np.fft.rfftfreq(frame, 1 / rate)
    return np.stack([np.interp(hertz, edges[b : b + 3], [0, 1, 0]) for b in range(BANDS)], 1)


def mel_power(audio: np.ndarray, rate: int, warps: tuple[float, ...] = (1.0,)) -> np.ndarray:
    """(warps, frames, BANDS) without the pauses. A warp multiplies every frequency."""
    hop = round(HOP_SECONDS * rate)
    if len(audio) < 2 * hop or not 0 < (peak := np.abs(audio).max()) < np.inf:
        return np.zeros((len(warps), 0, BANDS))
    frames = np.lib.stride_tricks.sliding_window_view(audio / peak, 2 * hop)[::hop]
    power = np.abs(scipy.fft.rfft(frames * np.hanning(2 * hop))) ** 2
    bands = np.stack([power @ _filterbank(rate * warp, 2 * hop) for warp in warps])
    level = bands.sum((0, 2))
    return bands[:, level > QUIET * np.quantile(level, 0.95)]


def precision_of(seconds: np.ndarray | float, calibration: np.ndarray) -> np.ndarray:
    """An embedding's error has a part that more speech averages out, and a part that stays."""
    return 1 / (calibration[0] + calibration[1] / seconds)


def log_ratio(
    cosine: np.ndarray | float,
    first: np.ndarray | float,
    second: np.ndarray | float,
    calibration: np.ndarray,
) -> np.ndarray:
    """log p(cosine | one speaker) / p(cosine | two), for estimates of two given precisions.

    Both are Gaussians of one variance. The precisions predict the mean for one speaker, and that
    for two is a share of it, so a short utterance says little either way.
    """
    share, variance = calibration[2:]
    one = np.sqrt(first / (1 + first) * second / (1 + second))
    return (1 - share) * one * (cosine - (1 + share) * one / 2) / variance


class SpeakerEmbedding:
    def __init__(self, path: Path = WEIGHTS) -> None:
        try:
            stored = read_arrays(path)
            self._layers = {
                name: (stored[name] * stored[f"{name}_scale"], stored[f"{name}_bias"])
                for name in (*LAYERS, "widen", "attend", "output")
            }
            self._centre, self._calibration = stored["centre"], stored["calibration"]
        except (KeyError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The speaker model {path} is missing or damaged. Install robobss_ros again."
            ) from error
        self.unknown = Voice(np.zeros_like(self._centre), 0.0)

    def voice(self, audio: np.ndarray, rate: int) -> Voice:
        """The voice in (samples,) `audio`, or `unknown` if there is too little sound."""
        power = mel_power(audio, rate)[0]
        if (seconds := len(power) * HOP_SECONDS) < SHORTEST_SECONDS:
            return self.unknown
        precision = float(precision_of(seconds, self._calibration))
        return Voice(precision * self.embed(power), precision)

    def embed(self, power: np.ndarray) -> np.ndarray:
        """A unit vector for (frames, BANDS) mel power."""
        x = np.log(power / power.mean() + FLOOR).astype(np.float32)
        for name, (taps, dilation, stride) in LAYERS.items():
            padded = np.pad(x, ((taps // 2 * dilation,) * 2, (0, 0)), "edge")
            context = np.hstack([padded[k * dilation :][: len(x) : stride] for k in range(taps)])
            y = np.maximum(self._affine(name, context), 0)
            x = x + y if x.shape == y.shape else y
        scores = self._affine("attend", x)[:, 0]
        attention = np.exp(scores - scores.max())
        attention /= attention.sum()
        x = np.maximum(self._affine("widen", x), 0)
        mean = attention @ x
        deviation = np.sqrt(attention @ (x - mean) ** 2 + 1e-4)
        embedding = self._affine("output", np.r_[mean, deviation])
        embedding = embedding / np.linalg.norm(embedding) - self._centre
        return embedding / np.linalg.norm(embedding)

    def compare(self, a: Voice, b: Voice) -> float:
        """The log-likelihood ratio of one speaker against two."""
        if not (a.precision and b.precision):
            return 0.0
        cosine = float(a.total @ b.total / (np.linalg.norm(a.total) * np.linalg.norm(b.total)))
        return float(log_ratio(cosine, a.precision, b.precision, self._calibration))

    def _affine(self, name: str, x: np.ndarray) -> np.ndarray:
        weights, bias = self._layers[name]
        return x @ weights + bias
