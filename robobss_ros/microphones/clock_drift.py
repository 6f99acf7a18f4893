"""Find channels that run on another clock, as those of a second sound card do.

Their delay to the others grows steadily, so the phase of their cross spectra turns from one second
to the next in proportion to frequency, which is called coherence drift. A talker who walks past
does that too, so the delay must also have outgrown what the microphones' spacing allows.
"""

import numpy as np
import scipy.fft

from robobss_ros.microphones.geometry import SPEED_OF_SOUND

_STEP = 1.0  # s
_LAG = 2  # steps between the cross spectra that are compared
_BAND = (300.0, 7000.0)  # Hz
_RATES = np.sinh(np.linspace(-3.6, 3.6, 73)) * 2e-5  # seconds of delay a second, to 360 ppm
_CLEAR = 0.15  # correlation between two steps, below which they have no sound in common
_POOLED = 8  # steps from which each channel's rate is taken
_VOTES, _MAJORITY = 5, 4  # the latest steps, and how many of them must agree
_LEAST_RATE = 4e-6
_SLACK = 0.4  # share of the rate by which a step's estimate may be off
_DETOUR, _MARGIN = 1.25, 2e-5  # sound may go round a body; s by which a delay may be misread
_PAIRS = 4  # the closest across the two groups, whose delay is measured
_FINE = 8  # lags a sample
_MOST_DRIFT = 3e-3  # s that prove a clock where the spacing is unknown
_RECOVERY = 10  # steps in a row without drift


class ClockDrift:
    """Hears spectra of `frame` samples. `distances` is (M, M) metres, infinite where unknown.

    Attributes:
        adrift: the channels of the smaller group, once that is sure.
        rate: the seconds by which they fall behind the others each second.
    """

    def __init__(self, rate: int, frame: int, distances: np.ndarray) -> None:
        self.adrift: list[int] = []
        self.rate = 0.0
        self._band = slice(*(round(min(edge / rate, 0.45) * frame) for edge in _BAND))
        frequencies = np.arange(frame)[self._band] * rate / frame
        self._turns = np.exp(2j * np.pi * _LAG * _STEP * frequencies[:, None] * _RATES).astype("c8")
        self._longest = _DETOUR * distances / SPEED_OF_SOUND + _MARGIN
        self._lags = scipy.fft.fftfreq(_FINE * frame, rate / frame)
        self._frames: list[np.ndarray] = []
        self._step, self._live = 0, np.ones(len(distances), bool)
        self._before: dict[int, np.ndarray] = {}  # cross spectra by step
        self._votes: list[np.ndarray] = []
        self._group, self._delay, self._steady = b"", 0.0, 0

    def hear(self, spectra: np.ndarray, live: np.ndarray, time: float) -> None:
        """Take the (M, bins) frame at `time` seconds."""
        if live.tobytes() != self._live.tobytes():
            self._live, self._frames, self._before, self._votes = live, [], {}, []
        if (step := int(time / _STEP)) != self._step:
            if self._frames:
                phases = np.array(self._frames)[:, live]
                phases /= np.abs(phases) + np.float32(1e-30)
                cross = self._before[self._step] = (phases * phases[:, :1].conj()).mean(axis=0)
                if (earlier := self._before.get(self._step - _LAG)) is not None:
                    self._vote(cross * earlier.conj(), phases)
            self._before = {n: each for n, each in self._before.items() if n >= step - _LAG}
            self._step, self._frames = step, []
        self._frames.append(spectra[:, self._band])

    def _vote(self, change: np.ndarray, phases: np.ndarray) -> None:
        """Take the (live, bins) change against the first channel, and the step's frames."""
        fits = (change @ self._turns).real / (np.abs(change).sum(axis=1, keepdims=True) + 1e-30)
        if fits[1:].max(axis=1).mean() < _CLEAR:
            return
        self._votes = [*self._votes[1 - _POOLED :], fits]
        if len(self._votes) < _MAJORITY or not (split := self._split(np.array(self._votes))):
            return
        apart, rate = split
        self._delay = self._delay + rate * _STEP if apart.tobytes() == self._group else 0.0
        self._group = apart.tobytes()
        if not self.adrift and (abs(self._delay) > _MOST_DRIFT or self._is_too_late(phases, apart)):
            fewer = 2 * apart.sum() <= len(apart)
            self.adrift = np.flatnonzero(self._live)[apart if fewer else ~apart].tolist()
            self.rate = rate if fewer else -rate

    def _split(self, fits: np.ndarray) -> tuple[np.ndarray, float] | None:
        """The channels that drift as one against the rest, and their rate, if there are any.

        `fits` is (steps, live, rates): how well each rate explains each channel in each step.
        """
        rates = _RATES[fits.sum(axis=0).argmax(axis=-1)]
        apart = np.abs(rates) >= np.ptp(rates) / 2  # from the first channel
        if np.ptp(rates) < _LEAST_RATE or apart[0]:
            self._group, self._steady = b"", self._steady + 1
            self.adrift = self.adrift if self._steady < _RECOVERY else []
            return None
        votes = _RATES[fits[-_VOTES:, apart].sum(axis=1).argmax(axis=-1)]
        rate, self._steady = float(np.median(votes)), 0
        rigid = max(np.ptp(rates[apart]), np.ptp(rates[~apart])) < 1.5 * _SLACK * abs(rate)
        if rigid and np.sum(np.abs(votes - rate) < _SLACK * abs(rate)) >= _MAJORITY:
            return apart, rate
        self._delay /= 2
        return None

    def _is_too_late(self, phases: np.ndarray, apart: np.ndarray) -> bool:
        """Whether a close pair across the groups has a delay (GCC-PHAT) that no direction gives."""
        longest = self._longest[np.ix_(self._live, self._live)]
        pairs = np.argwhere(apart[:, None] & ~apart)
        first, second = pairs[np.argsort(longest[tuple(pairs.T)], kind="stable")[:_PAIRS]].T
        cross = (phases[:, first] * phases[:, second].conj()).mean(axis=0)
        padded = np.pad(cross, ((0, 0), (self._band.start, 0)))
        matches = scipy.fft.ifft(padded, len(self._lags), norm="forward").real / cross.shape[1]
        possible = np.abs(self._lags) <= longest[first, second, None]
        within, beyond = (matches * possible).max(axis=1), (matches * ~possible).max(axis=1)
        return bool((beyond > np.maximum(1.2 * within, _CLEAR)).any())
