"""Run a batch method over a recording of any length, in overlapping windows."""

from dataclasses import replace

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.jit import in_threads
from robobss_ros.separation.identities import Identities
from robobss_ros.separation.interface import BatchMethod, Separator, Setup

WINDOW_SECONDS = 24.0
_MOST_BYTES = 150e6
"""Of the spectra being separated. Many microphones or a short hop shorten the window."""
_FEWEST_FRAMES = 96


class Windowed(Separator):
    """Windows overlap by a sixth and are cross-faded. The last takes a short remainder with it.

    With `ordered`, the method itself says which stream is which. Threads take a window each.
    """

    def __init__(self, setup: Setup, method: BatchMethod, ordered: bool = False) -> None:
        super().__init__(setup)
        framing = setup.framing
        fitting = max(_MOST_BYTES / (8 * setup.channels * framing.bins), _FEWEST_FRAMES)
        self._length = round(min(WINDOW_SECONDS * framing.rate / framing.hop, fitting))
        self._overlap = self._length // 6
        self._step = self._length - self._overlap
        self._at_once = max(min(setup.settings.threads, int(fitting // self._length)), 1)
        self._method = method
        self._identities = None if ordered else Identities(setup)
        self._spectra: list[np.ndarray] = []
        self._cues: list[Cues] = []
        self._located: list[Cues] = []
        self._waiting = 0
        self._heard = np.zeros(setup.streams, bool)
        self._shared = self._nothing = super().flush()

    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        self._spectra.append(spectra)
        self._cues.append(cues)
        self._waiting += len(spectra)
        finished = [self._nothing]
        while self._whole_windows() >= self._at_once:
            finished += self._separate(self._at_once, last=False)
        return np.concatenate(finished)

    def flush(self) -> np.ndarray:
        if not self._waiting:
            return self._nothing
        return np.concatenate(self._separate(self._whole_windows() + 1, last=True))

    def located(self, cues: Cues) -> Cues:
        located, self._located = self._located, []
        return Cues.join(located)

    def warnings(self) -> list[str]:
        if not self._heard.any():
            return ["No talker was found, so every stream is silent."]
        silent = np.flatnonzero(~self._heard & (self._identities is None))
        return [f"No talker was found for stream {stream}, so it is silent." for stream in silent]

    def _whole_windows(self) -> int:
        """How many windows can be separated and leave half a window or more for the last."""
        return max((self._waiting - 3 * self._overlap - 1) // self._step, 0)

    def _separate(self, count: int, last: bool) -> list[np.ndarray]:
        spectra, cues = np.concatenate(self._spectra), Cues.join(self._cues)
        spans = [slice(n * self._step, n * self._step + self._length) for n in range(count)]
        done = len(spectra) if last else count * self._step
        if last:
            spans[-1] = slice(spans[-1].start, done)
        self._spectra, self._cues = [spectra[done:].copy()], [cues[done:]]
        self._waiting -= done
        settings = self.setup.settings
        setup = replace(self.setup, settings=replace(settings, threads=settings.threads // count))
        outputs = [
            np.zeros((s.stop - s.start, *self._nothing.shape[1:]), np.complex64) for s in spans
        ]

        def separate(start: int, stop: int) -> None:
            for n in range(start, stop):
                if spectra[spans[n]].any():
                    outputs[n] = self._method(setup, spectra[spans[n]], cues[spans[n]])

        in_threads(separate, count, count)
        return [
            self._join(spectra[span], cues[span], output, last and span is spans[-1])
            for span, output in zip(spans, outputs, strict=True)
        ]

    def _join(self, spectra: np.ndarray, cues: Cues, outputs: np.ndarray, last: bool) -> np.ndarray:
        """Fade a window's outputs in over the one before, and keep their end for the next."""
        shared, done = self._shared, len(outputs) if last else self._step
        if self._identities and np.isfinite(outputs).all():
            outputs = outputs[:, self._identities.order(spectra, cues, outputs, shared)]
            cues = self._identities.located(cues)
        self._heard |= outputs.any((0, 2))
        rise = np.linspace(0, 1, len(shared) + 2, dtype=np.float32)[1:-1, None, None]
        outputs[: len(shared)] = rise * outputs[: len(shared)] + (1 - rise) * shared
        self._shared = outputs[done:]
        self._located.append(cues[:done])
        return outputs[:done]
