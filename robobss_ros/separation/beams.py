"""Steering vectors and delay-and-sum beams that follow the talkers and the healthy channels."""

import math
from collections.abc import Iterator

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.separation.interface import Setup

SMALLEST_MOVE = math.radians(1)
LARGEST_MOVE = math.radians(30)
"""A direction that jumps further within one hop is another talker's."""


class Beams:
    """One beam per stream. Without an array, each stream listens to a microphone of its own."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._frequencies = setup.framing.frequencies
        shape = (setup.streams, setup.channels, setup.framing.bins)
        self.steering = np.zeros(shape, np.complex64)
        """(streams, channels, bins) the columns of D; zero for a stream that has nobody."""
        self.weights = np.zeros(shape, np.complex64)
        """(streams, channels, bins) the rows of Dᴴ/M."""
        self._aims: list[tuple[float, float, int] | None] = [None] * setup.streams
        self._unplaced = [False] * setup.streams  # speech from nowhere gets a bare microphone
        self._healthy = b""
        self._latest = (b"", b"", b"")

    def follow(self, cues: Cues) -> Iterator[tuple[slice, list[int] | None]]:
        """Yield each run of frames with the beams set for it.

        With it come the streams that must start afresh, or None if no beam has changed.
        """
        columns = cues.directions, cues.tracks, cues.healthy
        start, fresh = 0, None
        for t in range(len(cues)):
            row = columns[0][t].tobytes(), columns[1][t].tobytes(), columns[2][t].tobytes()
            if row != self._latest:
                if t > start:
                    yield slice(start, t), fresh
                self._latest, start = row, t
                fresh = self._aim(cues.directions[t], cues.tracks[t], cues.healthy[t])
        yield slice(start, len(cues)), fresh

    def _aim(
        self, directions: np.ndarray, tracks: np.ndarray, healthy: np.ndarray
    ) -> list[int] | None:
        rewired = healthy.tobytes() != self._healthy
        self._healthy = healthy.tobytes()
        changed, fresh = False, []
        for k, (azimuth, elevation) in enumerate(directions.tolist()):
            aim = None if math.isnan(azimuth) else (azimuth, elevation, int(tracks[k]))
            unplaced = aim is None and bool(tracks[k])
            move = _move(self._aims[k], aim) if unplaced == self._unplaced[k] else math.inf
            if rewired or move >= SMALLEST_MOVE:
                changed, self._aims[k], self._unplaced[k] = True, aim, unplaced
                self._steer(k, healthy)
            if rewired or move > LARGEST_MOVE:
                fresh.append(k)
        if fresh and not self._aims[0] and self._setup.array is not None:
            # Until somebody is located, stream 0 carries a microphone, and so the first word.
            self.weights[0] = 0
            self.weights[0, healthy.argmax()] = self._unplaced[0] or not any(self._aims)
            fresh = sorted({0, *fresh})
        return fresh if changed else None

    def _steer(self, k: int, healthy: np.ndarray) -> None:
        array, aim = self._setup.array, self._aims[k]
        self.steering[k] = self.weights[k] = 0
        if array is None and healthy.any():
            usable = np.flatnonzero(healthy)
            self.weights[k, usable[k * len(usable) // len(self._aims)]] = 1
        elif self._unplaced[k]:
            self.weights[k, healthy.argmax()] = 1
        elif array is not None and aim:
            self.steering[k, healthy] = array.steering(aim[:2], self._frequencies)[healthy]
            self.weights[k] = self.steering[k].conj() * (1 / max(int(healthy.sum()), 1))


def _move(old: tuple[float, float, int] | None, new: tuple[float, float, int] | None) -> float:
    """Radians between two (azimuth, elevation, track); infinite if the talker is another."""
    if old is None or new is None:
        return 0 if old is new else math.inf
    if old[2] not in (0, new[2]):  # a newcomer on trial has no track yet
        return math.inf
    return math.hypot(math.remainder(new[0] - old[0], math.tau) * math.cos(new[1]), new[1] - old[1])
