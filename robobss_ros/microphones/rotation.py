"""Undo a driver that starts its stream at any channel, by where its two silent channels lie."""

from __future__ import annotations

import numpy as np

from robobss_ros.microphones.geometry import Array

_SPARE = 2
_WINDOW = 0.016  # s
_PERIOD = 16  # windows between looks once the pair is found, since a device may be opened again


def rotates(array: Array | None, channels: int) -> bool:
    """Whether a stream needs `ChannelRotation`. A map that names a spare channel allows for it."""
    if array is None or not array.rotates:
        return False
    microphones = len(array.positions)
    return channels == microphones + _SPARE and max(array.channel_map, default=0) < microphones


def find_rotation(audio: np.ndarray) -> int | None:
    """The roll that puts the silent pair last; None if `audio` shows no such pair."""
    with np.errstate(all="ignore"):
        levels = audio.std(axis=0, dtype=np.float64)
    rolled = np.array([np.roll(levels, rotation) for rotation in range(len(levels))])
    pair, rest = rolled[:, -_SPARE:].max(axis=1), np.sort(rolled[:, :-_SPARE])
    # One microphone may be dead, provided that it leaves only one way to read the stream.
    for quietest in rest.T[:2]:
        if len(fitting := np.flatnonzero(10 * pair < quietest)) == 1:
            return int(fitting[0])
    return None


class ChannelRotation:
    """Puts the microphones first. It holds back less than a window, and only while it looks."""

    def __init__(self, rate: int, channels: int) -> None:
        self._window = round(_WINDOW * rate)
        self._held = np.zeros((0, channels), np.float32)
        self._roll = 0
        self._settled = 0  # samples until the next look

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Take (samples, channels), and give what is ready."""
        audio, parts = np.concatenate([self._held, block]), [self._held[:0]]
        while len(audio) >= (1 if self._settled or last else self._window):
            if not self._settled:
                found = find_rotation(audio[: self._window])
                self._roll = self._roll if found is None else found
                self._settled = self._window * (1 if found is None else _PERIOD)
            part, audio = audio[: self._settled], audio[self._settled :]
            self._settled -= len(part)
            parts.append(np.roll(part, self._roll, axis=1))
        self._held = audio
        return np.concatenate(parts)
