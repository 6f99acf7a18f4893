"""A talker's elevation, by steered response power along their azimuth."""

import functools

import numpy as np
from scipy import ndimage

from robobss_ros.dsp.hermitian import inner, packed, whiten
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import LANES, TINY, abs2, load, mean
from robobss_ros.dsp.stft import Framing
from robobss_ros.microphones.geometry import Array
from robobss_ros.speech.bands import GROUPS, Bands
from robobss_ros.speech.detector import Detector
from robobss_ros.speech.search import CELL, is_flat, line_azimuth

_STEP = np.radians(10)
_CELL = np.radians(5)  # of azimuth, for which steering vectors are kept
_FIRST_GROUP = 2  # from 500 Hz up
_LEVEL_PRIOR = 2.0  # per squared radian: of two peaks, the steeper is likelier a reflection
_MEMORY = 0.99  # from sighting to sighting


@kernel
def _score(x: np.ndarray, factor: np.ndarray, steering: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The masked sum of cos⁴ between the frame and each ring, both whitened by a diffuse field.

    Without that, reverberation would seem to come from above.
    """
    scores, heard, white = np.zeros(steering.shape[1]), np.empty_like(x[0]), np.empty_like(x[0])
    for g in range(_FIRST_GROUP, GROUPS):
        power = whiten(factor[g], x[g], heard) + TINY
        for ring in range(len(scores)):
            length = whiten(factor[g], steering[g, ring], white) + TINY
            fit = abs2(inner(white, heard)) / length / power
            scores[ring] += mean(load(mask, (g,)) * fit * fit)
    return scores


class Elevations:
    """A flat array looks only upwards, and a line only level."""

    def __init__(self, framing: Framing, array: Array, microphones: np.ndarray) -> None:
        self._array, self.microphones = array, microphones
        self._frequencies = framing.frequencies[Bands(framing).centres]
        positions = array.positions[microphones]
        self._rings = _STEP * np.arange(0 if is_flat(positions) else -8, 9)
        if len(microphones) < 2 or line_azimuth(positions) is not None:
            self._rings = np.zeros(1)
        self._steering = functools.lru_cache(16)(self._steer)

    def score(self, detector: Detector, azimuth: float) -> np.ndarray:
        """(rings,) how well each elevation explains the speech in the detector's latest frame."""
        heard, mask = detector.features, detector.masks[0].reshape(GROUPS, LANES)
        weights = mask * mask * heard.pointing_to(round(azimuth / CELL))
        return _score(
            heard.x, heard.diffuse_factor, self._steering(round(azimuth / _CELL)), weights
        )

    def added(self, scores: np.ndarray | float, fresh: np.ndarray) -> tuple[np.ndarray, float]:
        """A track's `scores` with `fresh` ones added, and the elevation at their peak."""
        scores = fresh + TINY + (_MEMORY * scores if np.shape(scores) == fresh.shape else 0)
        peaks = scores * (scores == ndimage.maximum_filter1d(scores, 3))
        best = int((peaks / (1 + _LEVEL_PRIOR * self._rings**2)).argmax())
        offset = peak_offset(*scores[best - 1 : best + 2]) if 0 < best < len(scores) - 1 else 0.0
        return scores, float(self._rings[best] + _STEP * offset)

    def _steer(self, cell: int) -> np.ndarray:
        directions = np.c_[np.full(len(self._rings), cell * _CELL), self._rings]
        return packed(self._array.steering(directions, self._frequencies)[:, self.microphones])


def peak_offset(before: float, peak: float, after: float) -> float:
    """Where the parabola through three neighbouring values is highest, from −0.5 to 0.5."""
    bend = 2 * peak - before - after
    return min(max(float(0.5 * (after - before) / bend), -0.5), 0.5) if bend > 0 else 0.0
