"""Voice activity detection (VAD): from each stream's probability of speech to a yes or a no."""

import math

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.stft import Framing
from robobss_ros.speech.bands import Bands
from robobss_ros.speech.detector import Detector, stride_of

_ODDS_RANGE = 400.0  # between a sensitivity of 0 and of 1
_SUREST = 4.0  # in log odds: neither network is right more often than that
_DETECTOR_SHARE = 0.6  # of the log odds; it is slower than the masker, and less often wrong
# A stream opens when the log odds beyond the first have summed to the second over time, in seconds.
_DOUBT, _OPENING = 1.0, 0.12
_HOLDING, _HANGOVER_SECONDS = 0.35, 0.1  # the networks themselves hold on for another 0.2 s
_OWN_SHARE, _OWN_SECONDS = 0.1, 0.3  # of the loudest stream's recent speech; less is leakage


def sensitised(probability: float, sensitivity: float) -> float:
    """A probability of speech, with its odds raised by a `sensitivity` over 0.5."""
    raised = probability * _ODDS_RANGE ** (sensitivity - 0.5)
    return raised / (raised + 1 - probability)


def _log_odds(probability: float) -> float:
    return min(max(math.log((probability + 1e-9) / (1 + 1e-9 - probability)), -_SUREST), _SUREST)


def agreed(detected: float, masked: float) -> float:
    """One probability of speech from the detector's and the masker's."""
    odds = _DETECTOR_SHARE * _log_odds(detected) + (1 - _DETECTOR_SHARE) * _log_odds(masked)
    return 1 / (1 + math.exp(-odds))


@kernel
def _decide(speech: np.ndarray, seconds: float, state: np.ndarray, active: np.ndarray) -> None:
    """Page's cumulative sum test opens a stream, and it closes after a hangover."""
    evidence, left = state
    for t, k in np.ndindex(*speech.shape):
        odds = min(np.log((speech[t, k] + 1e-3) / (1.001 - speech[t, k])), _SUREST)
        evidence[k] = min(max(evidence[k] + seconds * (odds - _DOUBT), 0), _OPENING)
        left[k] -= seconds
        if speech[t, k] >= _HOLDING and (evidence[k] >= _OPENING or left[k] > 0):
            left[k] = _HANGOVER_SECONDS
        active[t, k] = left[k] > 0


class VoiceActivity:
    """Causal, for frames in a method's `framing`."""

    def __init__(self, framing: Framing, streams: int) -> None:
        self._seconds, self._state = framing.hop / framing.rate, np.zeros((2, streams))

    def process(self, speech: np.ndarray) -> np.ndarray:
        """(T, K) bool from (T, K) probabilities."""
        active = np.empty(speech.shape, bool)
        _decide(np.array(speech, float, order="C"), self._seconds, self._state, active)
        return active


class StreamSpeech:
    """The probability of speech in each stream by itself, for methods that have no tracker."""

    def __init__(self, framing: Framing, streams: int) -> None:
        self._stride, stepped = stride_of(framing)
        self._detectors = [Detector(stepped, 1) for _ in range(streams)]
        self._band_of = Bands(framing).of_bins
        self._keep = 1 - stepped.hop / stepped.rate / _OWN_SECONDS
        self._powers, self._latest = np.zeros((2, streams))
        self._frames = 0

    def process(self, spectra: np.ndarray, sensitivity: float) -> np.ndarray:
        """(T, K) for (T, K, bins) `spectra`."""
        speech = np.empty(spectra.shape[:2])
        for t, frame in enumerate(spectra):
            if (self._frames + t) % self._stride == 0:
                self._step(frame, sensitivity)
            speech[t] = self._latest
        self._frames += len(spectra)
        return speech

    def _step(self, frame: np.ndarray, sensitivity: float) -> None:
        for k, detector in enumerate(self._detectors):
            detector.push(frame[k, None])
            power = detector.speech_power(frame[k], self._band_of)
            self._powers[k] = max(self._keep * self._powers[k], power)
            self._latest[k] = sensitised(detector.speaks, sensitivity)
        self._latest *= self._powers >= _OWN_SHARE * self._powers.max()
