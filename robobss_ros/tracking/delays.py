"""Tell talkers apart without any geometry, by the delays between microphones.

Every few frames, the phases of the speech bins give one delay per microphone (GCC-PHAT). Delays
that keep coming back are a talker's.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from robobss_ros.dsp.stft import Framing
from robobss_ros.speech.bands import Bands
from robobss_ros.speech.detector import Detector, stride_of
from robobss_ros.tracking.streams import too_few_streams

_BAND = (250.0, 5000.0)
_FRAMES_PER_VOTE = 4
_LONGEST_DELAY = 0.008  # seconds: microphones up to 2.7 m apart
_LAGS_PER_SECOND = 64000
_LEAST_BINS = 20.0  # of speech in a vote
_LEAST_COHERENCE = 0.3
_SAME_TALKER = 0.6  # the coherence of two steering vectors
_SAME_PLACE = 0.8
_EVIDENCE_NEEDED = 2.5
_EVIDENCE_KEPT = 0.97  # from vote to vote
_IDLE_SECONDS = 10.0  # after which a newcomer may take a talker's stream


@dataclass
class _Source:
    steering: np.ndarray
    delays: np.ndarray
    evidence: float = 0.0
    heard: int = 0


class DelayTracker:
    """`tracks` holds each stream's talker as in `Cues`, and `delays` (streams, channels) where."""

    def __init__(self, framing: Framing, channels: int, streams: int) -> None:
        self.tracks = np.zeros(streams, np.int64)
        self.delays = np.zeros((streams, channels))
        self._band = slice(*np.searchsorted(framing.frequencies, _BAND))
        self._frequencies = framing.frequencies[self._band]
        self._size = scipy.fft.next_fast_len(_LAGS_PER_SECOND * framing.frame // framing.rate)
        self._lag_seconds = framing.frame / framing.rate / self._size
        reach = min(round(_LONGEST_DELAY / self._lag_seconds), self._size // 2)
        self._lags = np.arange(-reach, reach)
        self._idle_votes = _IDLE_SECONDS * framing.rate / framing.hop / _FRAMES_PER_VOTE
        self._spectra = np.zeros(
            (_FRAMES_PER_VOTE + 1, channels, len(self._frequencies)), np.complex64
        )
        self._weights = np.zeros((_FRAMES_PER_VOTE, len(self._frequencies)), np.float32)
        self._talkers: dict[int, _Source] = {}
        self._candidates: list[_Source] = []
        self._frames, self._framing, self._refused = 0, framing, -np.inf
        self._stride, stepped = stride_of(framing)
        self._detector = Detector(stepped, channels)
        self._band_of = Bands(framing).of_bins[self._band]

    def warnings(self) -> list[str]:
        lately = self._frames / _FRAMES_PER_VOTE - self._refused < self._idle_votes
        return [too_few_streams(len(self.tracks))] * bool(lately)

    def steering(self, stream: int) -> np.ndarray:
        """(channels, bins) the responses to a stream's talker."""
        return delay_steering(self.delays[stream], self._framing.frequencies)

    def listen(self, spectrum: np.ndarray) -> None:
        """Take a (channels, bins) frame."""
        if self._frames % self._stride == 0:
            self._detector.push(spectrum)
        speech = self._detector.speaks * self._detector.masks[0].take(self._band_of)
        votes, row = divmod(self._frames, _FRAMES_PER_VOTE)
        self._frames += 1
        self._spectra[row + 1], self._weights[row] = spectrum[:, self._band], speech
        if row == _FRAMES_PER_VOTE - 1:
            for candidate in self._candidates:
                candidate.evidence *= _EVIDENCE_KEPT
            self._candidates = [c for c in self._candidates if c.evidence > 0.3]
            if source := self._vote():
                self._count(source, votes)
            self._spectra[0] = self._spectra[-1]

    def _vote(self) -> _Source | None:
        """The source that these frames' onsets point to, if they agree."""
        moduli = np.abs(self._spectra) + np.float32(1e-30)
        levels = moduli.sum(1)
        weights = self._weights * np.maximum(1 - (levels[:-1] / levels[1:]) ** 2, 0)
        if weights.sum() < _LEAST_BINS:
            return None
        phases = self._spectra[1:] / moduli[1:]
        cross = np.zeros((phases.shape[1], self._size // 2 + 1), np.complex64)
        cross[:, self._band] = np.einsum("tmf,tf->mf", phases, weights * phases[:, 0].conj())
        peaks = scipy.fft.irfft(cross, self._size)[:, self._lags].argmax(1)
        delays = self._lags[peaks] * self._lag_seconds
        steering = delay_steering(delays, self._frequencies)
        coherence = np.average(_coherence(phases, steering), weights=weights)
        return _Source(steering, delays - delays.mean()) if coherence > _LEAST_COHERENCE else None

    def _count(self, source: _Source, now: int) -> None:
        def likeness(other: _Source) -> float:
            return float(_coherence(other.steering, source.steering).mean())

        talker = max(self._talkers.values(), key=likeness, default=None)
        if talker and likeness(talker) > _SAME_TALKER:
            talker.heard = now
            return
        candidate = max(self._candidates, key=likeness, default=None)
        if candidate is None or likeness(candidate) < _SAME_PLACE:
            self._candidates.append(candidate := source)
        candidate.evidence, candidate.heard = candidate.evidence + 1, now
        heard = [
            self._talkers[k].heard if k in self._talkers else -np.inf
            for k in range(len(self.tracks))
        ]
        stream = int(np.argmin(heard))
        if candidate.evidence <= _EVIDENCE_NEEDED:
            return
        if now - heard[stream] <= self._idle_votes:
            self._refused = now
        else:
            self._talkers[stream], self.delays[stream] = candidate, candidate.delays
            self.tracks[stream] = self.tracks.max() + 1
            candidate.evidence = 0


def delay_steering(delays: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(channels, bins) responses to a sound that arrives with these delays, in seconds."""
    return np.exp(-2j * np.pi * (delays[:, None] * frequencies).astype(np.float32))


def _coherence(phases: np.ndarray, steering: np.ndarray) -> np.ndarray:
    """The mean agreement of all pairs of channels in each bin: 0 by chance, and at most 1."""
    channels = len(steering)
    power = np.abs(np.sum(phases * steering.conj(), -2)) ** 2
    return (power - channels) / (channels * (channels - 1))
