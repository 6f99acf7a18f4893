"""Streams as consumers want them: in fixed blocks, or following one talker."""

from collections.abc import Iterator

import numpy as np

_FADE = 0.008  # s


class Rechunker:
    """Cuts stamped (samples, streams) audio into blocks of one size."""

    def __init__(self, rate: int, streams: int) -> None:
        self._rate = rate
        self._held = np.zeros((0, streams), np.float32)
        self._held_stamp = 0

    def push(self, audio: np.ndarray, stamp: int, size: int) -> Iterator[tuple[np.ndarray, int]]:
        """Each block that `audio` completes, with its stamp. A `size` of 0 holds nothing back."""
        carried = len(self._held)
        if not size and not carried:
            return iter([(audio, stamp)] if len(audio) else [])
        audio = np.concatenate([self._held, audio]) if carried else audio
        size = size or len(audio)
        whole = len(audio) - len(audio) % size
        stamps = [
            stamp + round((start - carried) * 1e9 / self._rate)
            if start >= carried
            else self._held_stamp
            for start in range(0, whole + 1, size)
        ]
        self._held, self._held_stamp = audio[whole:], stamps[-1]
        return zip((audio[n : n + size] for n in range(0, whole, size)), stamps, strict=False)

    def flush(self, size: int) -> Iterator[tuple[np.ndarray, int]]:
        """What is held, filled up with silence to a whole block."""
        missing = -len(self._held) % size if size else 0
        return self.push(np.zeros((missing, self._held.shape[1]), np.float32), 0, size)


class Follower:
    """Plays one stream at a time, a little late, and fades from one to the next."""

    def __init__(self, rate: int, streams: int) -> None:
        self._rate = rate
        self._delayed = np.zeros((0, streams), np.float32)
        self._heard = 0

    def follow(
        self, audio: np.ndarray, stamp: int, stream: int, delay: float
    ) -> tuple[np.ndarray, int]:
        """`stream`, or silence for -1, as (samples, 1) with its stamp, `delay` seconds late."""
        stamp -= round(len(self._delayed) * 1e9 / self._rate)
        joined = np.concatenate([self._delayed, audio])
        ready, self._delayed = np.split(joined, [max(len(joined) - round(delay * self._rate), 0)])
        mono = ready[:, stream] * (stream >= 0)
        if self._heard != stream and len(mono):
            fade = np.linspace(1, 0, min(len(mono), round(_FADE * self._rate)))
            before = ready[: len(fade), self._heard] * (self._heard >= 0)
            mono[: len(fade)] += fade * (before - mono[: len(fade)])
            self._heard = stream
        return mono[:, None], stamp
