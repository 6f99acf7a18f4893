"""The microphones and directions that the detector searches."""

import numpy as np

from robobss_ros.dsp.stft import Framing
from robobss_ros.microphones.geometry import SPEED_OF_SOUND, Array
from robobss_ros.speech.bands import Bands
from robobss_ros.speech.detector_features import AZIMUTHS, DetectorFeatures

CELL = 2 * np.pi / AZIMUTHS
"""Radians between two searched azimuths."""
_MOST_MICROPHONES = 8  # more add cost, and hardly any certainty
_FLAT_RINGS, _RINGS = np.radians([8, 40]), np.radians([-28, 4, 36])
_THIN = 0.05  # an array is flat, or a line, if it is this much thinner than it is wide


def diffuse_coherence(array: Array, frequencies: np.ndarray) -> np.ndarray:
    """(M, M, bins) the coherence of sound that comes from everywhere alike."""
    return np.sinc(2 * array.distances[..., None] * frequencies / SPEED_OF_SOUND)


def is_flat(positions: np.ndarray) -> bool:
    """Whether the microphones are level, so that up and down sound the same."""
    return bool(np.ptp(positions[:, 2]) <= _THIN * np.ptp(positions, axis=0).max())


def line_azimuth(positions: np.ndarray) -> float | None:
    """The azimuth of the line on which all microphones lie as seen from above, if they do."""
    _, widths, axes = np.linalg.svd(positions[:, :2] - positions[:, :2].mean(0))
    return float(np.arctan2(axes[0, 1], axes[0, 0])) if widths[1] <= _THIN * widths[0] else None


def chosen_microphones(array: Array | None, healthy: np.ndarray) -> np.ndarray:
    """The indices of the healthy microphones or, of many, of some that are spread evenly."""
    indices = np.flatnonzero(healthy)
    if array is None or len(indices) <= _MOST_MICROPHONES:
        count = min(len(indices), _MOST_MICROPHONES)
        return indices[np.linspace(0, len(indices) - 1, count).round().astype(int)]
    distances, chosen = array.distances[np.ix_(indices, indices)], [0]
    while len(chosen) < _MOST_MICROPHONES:
        chosen.append(int(distances[chosen].min(0).argmax()))
    return np.sort(indices[chosen])


def features_for(framing: Framing, array: Array | None, chosen: np.ndarray) -> DetectorFeatures:
    """Features of the `chosen` microphones, with votes for azimuths if there is an `array`."""
    if array is None or len(chosen) < 2:
        return DetectorFeatures(framing, len(chosen))
    frequencies = framing.frequencies[Bands(framing).centres]
    rings = _FLAT_RINGS if is_flat(array.positions[chosen]) else _RINGS
    directions = [(cell * CELL, ring) for ring in rings for cell in range(AZIMUTHS)]
    steering = array.steering(directions, frequencies)[:, chosen]
    diffuse = diffuse_coherence(array, frequencies)[np.ix_(chosen, chosen)]
    return DetectorFeatures(framing, len(chosen), steering, diffuse)
