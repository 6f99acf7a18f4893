"""Run the detector over a whole stretch of audio, without any geometry."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from robobss_ros.dsp.stft import Framing
from robobss_ros.speech.bands import Bands
from robobss_ros.speech.detector import STEP_SECONDS, Detector, stride_of

_SURE, _SURE_SECONDS = 0.8, 0.2  # a stretch of speech keeps this probability for so long
_LIKELY = 0.3  # and reaches out as far as this one


def _steps(spectra: np.ndarray, framing: Framing) -> Iterator[tuple[np.ndarray, Detector]]:
    stride, stepped = stride_of(framing)
    detector = Detector(stepped, spectra.shape[1])
    for spectrum in spectra[::stride]:
        detector.push(np.asarray(spectrum, np.complex64))
        yield spectrum, detector


def spoken(spectra: np.ndarray, framing: Framing, seconds: float = _SURE_SECONDS) -> np.ndarray:
    """(frames,) bool: which of the (frames, channels, bins) `spectra` hold speech.

    A stretch counts if the detector is sure of it for so many `seconds`.
    """
    probability = np.array([detector.speaks for _, detector in _steps(spectra, framing)])
    sure = ndimage.minimum_filter1d(probability, max(round(seconds / STEP_SECONDS), 1)) > _SURE
    steps = ndimage.binary_propagation(sure, mask=probability > _LIKELY)
    return np.repeat(steps, stride_of(framing)[0])[: len(spectra)]


def speech_energy(spectra: np.ndarray, framing: Framing) -> float:
    """The energy that the detector takes for speech in one signal's (frames, bins) `spectra`."""
    band_of = Bands(framing).of_bins
    return sum(
        detector.speech_power(each[0], band_of)
        for each, detector in _steps(spectra[:, None], framing)
    )
