"""The directions that are searched: as many as the array can tell apart."""

import numpy as np

from robobss_ros.microphones.geometry import Array

CELLS = 72
CELL = 2 * np.pi / CELLS
"""Azimuth is counted in cells of this many radians."""
RINGS = np.radians(np.arange(-84, 85, 12))
"""The elevations."""
_CLOSEST = 0.55
"""Directions that sound more alike than this share of one cell's turn are the same."""


def directions_of(cells: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """(directions, 2) the azimuth and elevation of each cell and ring, in radians."""
    return np.stack([cells * CELL, RINGS[rings]], axis=-1)


def search_grid(array: Array) -> tuple[np.ndarray, np.ndarray]:
    """The (directions,) azimuth cell and ring of each direction to search.

    Of directions that sound alike, the level one is kept, then the upper, then the front one. So
    a flat array looks upwards, and a linear one forwards and level.
    """
    turns = sorted(range(1 - CELLS // 2, 1 + CELLS // 2), key=lambda cell: (abs(cell), -cell))
    levels = sorted(range(len(RINGS)), key=lambda ring: (RINGS[ring] < 0, abs(RINGS[ring])))
    cells, rings = np.tile(turns, len(levels)) % CELLS, np.repeat(levels, CELLS)
    directions = directions_of(cells, rings)
    here = _signatures(array, directions)
    turned, raised = (_signatures(array, directions + step) for step in CELL * np.eye(2))
    step = max(np.percentile(_distance(here, moved), 95) for moved in (turned, raised))

    kept = []
    free = np.ones(len(cells), bool)
    for candidate in range(len(cells)):
        if free[candidate]:
            kept.append(candidate)
            free[free] = _distance(here[free], here[candidate]) > _CLOSEST * step
    return cells[kept], rings[kept]


def _signatures(array: Array, directions: np.ndarray) -> np.ndarray:
    """(directions, M) unit steering vectors, at a frequency too low to alias."""
    frequency = 500.0 if array.measured else 100 / array.aperture
    vectors = array.steering(directions, [frequency])[..., 0].astype(complex)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The sine of the angle between unit vectors."""
    return np.sqrt(np.maximum(1 - np.abs(np.einsum("...m,...m", a, b.conj())) ** 2, 0))
