"""What every kind of recording offers."""

from __future__ import annotations

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from robobss_ros.errors import InputError
from robobss_ros.io.pcm import check_limits
from robobss_ros.microphones.rotation import ChannelRotation

if TYPE_CHECKING:
    from robobss_ros.ego_noise.motion import Motion

Audio = NDArray[np.float32]


def reblocked(parts: Iterable[Audio], size: int) -> Iterator[Audio]:
    """The same audio in blocks of `size` samples, then what remains."""
    held: list[Audio] = []
    count = 0
    for part in parts:
        held.append(part)
        count += len(part)
        if count >= size:
            joined = np.concatenate(held) if len(held) > 1 else part
            count %= size
            whole = len(joined) - count
            yield from (joined[done : done + size] for done in range(0, whole, size))
            held = [joined[whole:]] if count else []
    if count:
        yield np.concatenate(held)


class Recording(ABC):
    """Multichannel audio on disk. It holds no file open between reads."""

    start_stamp = 0  # ns; the capture time of sample 0, where the recording tells it
    rotates = False  # whether its device may have started the stream at any channel

    def __init__(self, paths: list[Path], rate: int, channels: int, samples: int) -> None:
        self.paths = paths
        check_limits(rate, channels, self.name)
        if not samples:
            raise InputError(f"{self.name} holds no audio that can be read")
        self.rate, self.channels, self.samples = rate, channels, samples
        self.whole_duration = samples / rate  # whatever part is selected
        self.first = 0  # the sample at which the selected part starts
        self.sample_format = "F32LE"  # a PCM format that holds the samples exactly
        self.warnings: list[str] = []

    @property
    def name(self) -> str:
        """The recording as messages name it."""
        return ", ".join(map(str, self.paths))

    @property
    def duration(self) -> float:
        """Seconds in the selected part."""
        return self.samples / self.rate

    def select(self, start: float | None, end: float | None) -> None:
        """Keep the part from `start` to `end` seconds; an `end` of None or 0 is the last sample."""
        start, end = start or 0.0, min(end or math.inf, self.duration)
        if not 0 <= start < end or round(start * self.rate) == round(end * self.rate):
            raise InputError(
                f"{self.name} lasts {self.duration:.2f} s, so nothing lies between {start:g} s and "
                f"{end:g} s; change --start or --end"
            )
        self.first = round(start * self.rate)
        self.samples = round(end * self.rate) - self.first

    def warn(self, message: str) -> None:
        """Log and keep a warning about the recording, once."""
        if message not in self.warnings:
            self.warnings.append(message)
            logging.getLogger(__name__).warning(message)

    def pieces(self, size: int) -> Iterator[Audio | int]:
        """Audio of at most `size` samples at a time, and the length of each gap in its place."""
        for gap, run in groupby(self._stored(size), lambda piece: isinstance(piece, int)):
            if gap:
                yield from run
            else:
                audio = cast(Iterator[Audio], run)
                yield from reblocked(self._restored(audio) if self.rotates else audio, size)

    def blocks(self, size: int) -> Iterator[Audio]:
        """(size, channels) at a time, then what remains. Gaps are silent."""
        return reblocked(self._filled(size), size)

    def read(self) -> Audio:
        """All of the selected part, as (samples, channels)."""
        audio = np.empty((self.samples, self.channels), np.float32)
        filled = 0
        for block in self.blocks(1 << 16):
            audio[filled : filled + len(block)] = block
            filled += len(block)
        return audio[:filled]

    def motion(self) -> Motion | None:
        """The motion recorded with the audio, in seconds from the start of the selected part."""
        return None

    def speaking(self) -> list[tuple[float, bool]]:
        """When the robot's `speaking` flag was set and cleared."""
        return []

    def played(self) -> Iterator[tuple[float, Audio, int]]:
        """What the loudspeaker played: each block's time, its samples and their rate."""
        return iter(())

    def transforms(self) -> list[Any]:
        """The static TF transforms recorded with the audio."""
        return []

    @abstractmethod
    def _stored(self, size: int) -> Iterator[Audio | int]:
        """The selected part's audio, in pieces of any length, and each gap's length."""

    def _restored(self, blocks: Iterator[Audio]) -> Iterator[Audio]:
        rotation = ChannelRotation(self.rate, self.channels)
        yield from map(rotation.push, blocks)
        yield rotation.push(np.zeros((0, self.channels), np.float32), last=True)

    def _filled(self, size: int) -> Iterator[Audio]:
        for piece in self.pieces(size):
            if isinstance(piece, int):
                for done in range(0, piece, size):
                    yield np.zeros((min(size, piece - done), self.channels), np.float32)
            else:
                yield piece
