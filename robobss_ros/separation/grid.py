"""The directions that are searched: as many as the array can tell apart."""

import numpy as np

from robobss_ros.microphones.geometry import Array

_AZIMUTHS, _ELEVATIONS = 72, np.radians(np.arange(-84, 85, 12))
_STEP = 2 * np.pi / _AZIMUTHS
_CLOSEST = 0.55
"""Directions that sound more alike than this share of one step's turn are the same."""


def search_grid(array: Array) -> np.ndarray:
    """(directions, 2) the azimuth and elevation of each direction to search, in radians.

    Of directions that sound alike, the level one is kept, then the upper, then the front one. So
    a flat array looks upwards, and a linear one forwards and level.
    """
    turns = sorted(range(1 - _AZIMUTHS // 2, 1 + _AZIMUTHS // 2), key=lambda k: (abs(k), -k))
    levels = sorted(_ELEVATIONS, key=lambda elevation: (elevation < 0, abs(elevation)))
    directions = np.array([(k % _AZIMUTHS * _STEP, level) for level in levels for k in turns])
    here = _signatures(array, directions)
    turned, raised = (_signatures(array, directions + step) for step in _STEP * np.eye(2))
    step = max(np.percentile(_distance(here, moved), 95) for moved in (turned, raised))

    kept = []
    free = np.ones(len(directions), bool)
    for candidate in range(len(directions)):
        if free[candidate]:
            kept.append(candidate)
            free[free] = _distance(here[free], here[candidate]) > _CLOSEST * step
    return directions[kept]


def _signatures(array: Array, directions: np.ndarray) -> np.ndarray:
    """(directions, M) unit steering vectors, at a frequency too low to alias."""
    frequency = 500.0 if array.measured else 100 / array.aperture
    vectors = array.steering(directions, [frequency])[..., 0].astype(complex)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The sine of the angle between unit vectors."""
    return np.sqrt(np.maximum(1 - np.abs(np.einsum("...m,...m", a, b.conj())) ** 2, 0))
