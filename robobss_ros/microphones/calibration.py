"""Learn from what is heard how the microphones differ, and make them alike.

The correction changes in a few steps and otherwise stands still, since adaptive filters hold
spatial statistics that a drifting gain would spoil.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.fft

from robobss_ros.microphones.clock_drift import ClockDrift
from robobss_ros.microphones.equaliser import Correction, Equaliser
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.polarity import Polarity
from robobss_ros.microphones.sensitivity import Sensitivity

_FRAME = 0.032  # s
_STRIDE = 4  # of which one frame is heard, while there is little to learn


class Calibration:
    """Takes conditioned (samples, M) audio, and decides at fixed sample counts.

    Measured transfer functions hold the microphones' differences already, so with them nothing is
    corrected.

    Attributes:
        correction: what is applied now. It is a new object after each revision.
        leaves_out: whether a microphone that no correction mends is zeroed. It may be changed.
    """

    def __init__(self, rate: int, channels: int, array: Array | None) -> None:
        self.leaves_out = True
        self._lost: list[int] = []
        self._rate, self._corrects = rate, array is None or array.measured is None
        frame = scipy.fft.next_fast_len(round(_FRAME * rate), real=True)
        distances = array.distances if array else np.full((channels, channels), np.inf)
        self.sensitivity = Sensitivity(rate, frame, channels, float(distances.max()))
        self.polarity = Polarity(rate, frame, distances)
        self.clocks = ClockDrift(rate, frame, distances)
        self.correction = Correction(self.sensitivity.decibels, self.polarity.signs)
        self._equaliser: Equaliser | None = None  # while the microphones need nothing
        self.correction.applied(np.zeros((0, channels)), rate)  # compiles it before it is due
        self._window = np.sin(np.pi * np.arange(frame) / frame, dtype=np.float32) ** 2
        self._frame = np.zeros((channels, frame), np.float32)
        self._position = self._heard = 0
        self._due = frame  # where the next frame ends

    @property
    def usable(self) -> np.ndarray:
        """(M,) bool, false for the microphones that are left out."""
        return ~np.isin(np.arange(len(self._frame)), self._lost if self.leaves_out else [])

    @property
    def faults(self) -> dict[int, str]:
        """What is wrong now with each microphone that no correction mends."""
        faint = dict.fromkeys(self.sensitivity.faint.nonzero()[0].tolist(), "faint")
        return faint | dict.fromkeys(self.clocks.adrift, "on another clock")

    def push(
        self, audio: np.ndarray, learning: Callable[[int], bool] = lambda _: True
    ) -> Iterator[tuple[np.ndarray, bool]]:
        """The corrected audio in pieces, each with whether the attributes change where it ends.

        `learning` says whether the sample at an index may be learned from. The last piece may be
        empty, and is the only one that ends with no change.
        """
        start, done, frame = self._position, 0, len(self._window)
        self._position += len(audio)
        while self._due - frame < self._position:
            first, end = self._due - frame - start, self._due - start
            part = audio[max(first, 0) : end]
            self._frame[:, max(-first, 0) :][:, : len(part)] = part.T
            if end > len(audio):
                break
            eager = learning(self._due - 1) and self._hear()
            self._due += frame if eager else _STRIDE * frame
            if self._is_outdated() or list(self.faults) != self._lost:
                piece, done = self._corrected(audio[done:end]), end
                self._adopt()
                yield piece, True
        yield self._corrected(audio[done:]), False

    def _corrected(self, audio: np.ndarray) -> np.ndarray:
        audio = self._equaliser.push(audio) if self._equaliser else audio
        if self._lost and self.leaves_out:
            audio = audio.copy()
            audio[:, self._lost] = 0
        return audio

    def _hear(self) -> bool:
        """Learn from the frame. Returns whether the next one is worth hearing too."""
        live = np.logical_and(self._frame[:, 1:3].any(axis=1), self._frame[:, -2:].any(axis=1))
        if np.count_nonzero(live) < 2:
            return not self._heard
        spectra = scipy.fft.rfft(self._frame * self._window)
        elapsed, self._heard = min(self._due - self._heard, self._rate) / self._rate, self._due
        self.clocks.hear(spectra, live, self._due / self._rate)
        if not self._corrects:
            return False
        self.polarity.hear(spectra)
        return self.sensitivity.hear(spectra, live, elapsed)

    def _is_outdated(self) -> bool:
        known = self.correction
        return (
            self.sensitivity.decibels is not known.decibels
            or self.polarity.signs is not known.signs
        )

    def _adopt(self) -> None:
        self._lost = list(self.faults)
        if self._is_outdated():
            self._equaliser = self._equaliser or Equaliser(self.correction, self._rate)
            self.correction = Correction(self.sensitivity.decibels, self.polarity.signs)
            self._equaliser.change(self.correction)
