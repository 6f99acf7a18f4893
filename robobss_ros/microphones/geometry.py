"""Where the microphones are, and what they hear from each direction.

Axes follow REP-103: x forward, y left, z up. A direction is (azimuth, elevation) in radians,
counter-clockwise from x and upwards from the horizontal.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robobss_ros.errors import InputError
from robobss_ros.settings.engine import MOST_MICROPHONES

SPEED_OF_SOUND = 343.0  # m/s
MAX_APERTURE = 20.0  # m; anything wider was typed in millimetres


def unit_vectors(directions: ArrayLike) -> NDArray[np.float64]:
    """Turn directions (..., 2) into unit vectors (..., 3) that point at the source."""
    azimuth, elevation = np.moveaxis(np.asarray(directions, dtype=np.float64), -1, 0)
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)


def wrapped(angles: NDArray[np.floating]) -> NDArray[np.floating]:
    """The same angles from -π up to π."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def rotation_matrix(roll: float, pitch: float, yaw: float) -> NDArray[np.float64]:
    """The (3, 3) rotation about the fixed axes x, y and z in that order, as URDF's `rpy`.

    SciPy's `Rotation` does the same, but its import would slow the start of every command.
    """
    matrix = np.eye(3)
    for angle, (i, j) in ((roll, (1, 2)), (pitch, (2, 0)), (yaw, (0, 1))):
        turn = np.eye(3)
        turn[i, i] = turn[j, j] = np.cos(angle)
        turn[j, i], turn[i, j] = np.sin(angle), -np.sin(angle)
        matrix = turn @ matrix
    return matrix


def plane_waves(
    positions: NDArray[np.float64], vectors: NDArray[np.float64], frequencies: ArrayLike
) -> NDArray[np.complex64]:
    """Free-field responses (..., M, bins) about the centroid, to sources at `vectors` (..., 3)."""
    lead = vectors @ (positions - positions.mean(axis=0)).T / SPEED_OF_SOUND
    phase = (2 * np.pi * lead[..., None] * np.asarray(frequencies)).astype(np.float32)
    responses = np.empty(phase.shape, np.complex64)
    responses.real, responses.imag = np.cos(phase), np.sin(phase)
    return responses


@dataclass(frozen=True, eq=False)
class Measured:
    """Measured transfer functions, as their ratio to the free field.

    The ratio turns slowly with frequency, so it can be interpolated to any frame length.
    """

    vectors: NDArray[np.float64]  # (directions, 3), unit length
    frequencies: NDArray[np.float64]  # (bins,), ascending
    ratios: NDArray[np.complex64]  # (directions, M, bins)

    def at(self, index: NDArray[np.intp], frequencies: ArrayLike) -> NDArray[np.complex64]:
        """The ratios (..., M, bins) of the measured directions `index`, with mean power 1."""
        last = len(self.frequencies) - 1
        place = np.interp(np.asarray(frequencies, float), self.frequencies, np.arange(last + 1))
        below = np.minimum(place.astype(int), last - 1)
        share = (place - below).astype(np.float32)
        chosen = self.ratios[index]
        ratios = (1 - share) * chosen[..., below] + share * chosen[..., below + 1]
        level = np.sqrt(np.mean(np.abs(ratios) ** 2, axis=-2, keepdims=True))
        return np.divide(ratios, level, out=np.ones_like(ratios), where=level > 0)


@dataclass(frozen=True, eq=False)
class Array:
    """A microphone array, and how its device delivers it."""

    positions: NDArray[np.float64]  # (M, 3), metres
    channel_map: tuple[int, ...] = ()  # the stream's channel for each microphone; () is in order
    name: str = "the array"
    stream_channels: int = 0  # channels in the device's stream; 0 is unknown
    rate: int = 0  # the device's own rate; 0 is unknown
    device: str = ""  # part of the name under which the system lists the device
    remedy: str = ""  # what to try when the stream has another number of channels
    rotates: bool = False  # the driver may start its stream at any channel
    measured: Measured | None = None

    def __post_init__(self) -> None:
        positions = np.asarray(self.positions, dtype=np.float64)
        object.__setattr__(self, "positions", positions)
        if positions.ndim != 2 or positions.shape[1] != 3:
            raise InputError(f"{self.name}: give each microphone as [x, y, z] in metres")
        if not 2 <= len(positions) <= MOST_MICROPHONES:
            raise InputError(
                f"{self.name} has {len(positions)} microphones; 2 to {MOST_MICROPHONES} are needed"
            )
        if not (np.abs(positions) < 1e6).all():
            raise InputError(f"{self.name}: every coordinate must be a finite number of metres")
        if self.aperture > MAX_APERTURE:
            raise InputError(
                f"{self.name} is {self.aperture:.0f} m wide, and the limit is {MAX_APERTURE:.0f} m;"
                " give the positions in metres, not millimetres"
            )
        if self.aperture < 1e-4:
            raise InputError(f"{self.name} has all microphones in one place; give their positions")
        if self.channel_map and len(self.channel_map) != len(positions):
            raise InputError(
                f"{self.name} has {len(positions)} microphones, but the channel map names "
                f"{len(self.channel_map)} channels; name one channel for each microphone"
            )

    @property
    def distances(self) -> NDArray[np.float64]:
        """(M, M) metres between each pair of microphones."""
        return np.linalg.norm(self.positions[:, None] - self.positions, axis=-1)

    @property
    def aperture(self) -> float:
        """Metres between the two microphones that are furthest apart."""
        return float(self.distances.max())

    def steering(self, directions: ArrayLike, frequencies: ArrayLike) -> NDArray[np.complex64]:
        """Responses (..., M, bins) to sources in `directions` (..., 2), at `frequencies` in Hz.

        They are plane waves of unit modulus with their phase taken about the centroid, or the
        nearest measured direction's transfer functions, scaled to the same mean power.
        """
        vectors = unit_vectors(directions)
        if self.measured is None:
            return plane_waves(self.positions, vectors, frequencies)
        nearest = np.argmax(vectors @ self.measured.vectors.T, axis=-1)
        free_field = plane_waves(self.positions, self.measured.vectors[nearest], frequencies)
        return free_field * self.measured.at(nearest, frequencies)

    def rotated(self, rotation: NDArray[np.float64]) -> Array:
        """The array as seen from a frame in which it is mounted with this (3, 3) rotation."""
        measured = self.measured and replace(
            self.measured, vectors=self.measured.vectors @ rotation.T
        )
        return replace(self, positions=self.positions @ rotation.T, measured=measured)
