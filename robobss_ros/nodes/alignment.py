"""Line up audio from several topics by stamp."""

from collections import deque

import numpy as np

from robobss_ros.io.pcm import Block
from robobss_ros.io.timeline import MAX_GAP, StampTimeline

_KEPT = 40.0  # s that a topic may run ahead of the others
_PATIENCE = 3.0  # s by which a topic may trail the streams before it counts as lost


class TopicBuffer:
    """The recent blocks of one topic, each at its sample index since the clock's zero."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self._blocks: deque[tuple[int, np.ndarray]] = deque()
        self.end = 0
        self.ended = False
        self._timeline = StampTimeline(rate)

    @property
    def gaps(self) -> int:
        return self._timeline.events["gaps"]

    @property
    def start(self) -> int:
        return self._blocks[0][0] if self._blocks else self.end

    def index(self, stamp: int) -> int:
        """Where a recent stamp falls."""
        return self.end - self._timeline.position + round(self._timeline.seconds(stamp) * self.rate)

    def add(self, block: Block) -> None:
        """A block with no samples marks the end. One after a clock jump replaces what is held."""
        self.ended = not len(block.audio)
        if self.ended:
            return
        first = not self._timeline.position
        lost, jumped = self._timeline.place(block.stamp, len(block.audio))
        index = self.end + lost  # by count where possible, since stamps jitter and drift
        if first or jumped:
            index = ((block.stamp or 0) * self.rate + 500_000_000) // 1_000_000_000
            self._blocks.clear()
        self._blocks.append((index, block.audio))
        self.end = index + len(block.audio)
        self.forget(self.end - round(_KEPT * self.rate))

    def forget(self, before: int) -> None:
        while self._blocks and self._blocks[0][0] + len(self._blocks[0][1]) <= before:
            self._blocks.popleft()

    def read(self, start: int, stop: int) -> np.ndarray:
        """(stop - start, channels), with zeros where nothing arrived."""
        audio = np.zeros((stop - start, self.channels), np.float32)
        for index, block in self._blocks:
            first, last = max(index, start), min(index + len(block), stop)
            if first < last:
                audio[first - start : last - start] = block[first - index : last - index]
        return audio


class Alignment:
    """Reads `streams` and the `others` in step, from where the streams start. All share a rate."""

    def __init__(self, streams: list[TopicBuffer], others: list[TopicBuffer]) -> None:
        self._streams, self._tracks = streams, streams + others
        self._rate = streams[0].rate
        self.position = min(track.start for track in streams)

    def take(self, everything: bool = False) -> list[np.ndarray]:
        """What every track has covered since the last call, one array each, streams first."""
        newest = max(track.end for track in self._streams)
        if not -_PATIENCE <= (newest - self.position) / self._rate <= MAX_GAP:
            self.position = max(self._streams, key=lambda track: track.end).start  # a new clock
        stop = max(min(track.end for track in self._tracks), newest - round(_PATIENCE * self._rate))
        start = self.position
        self.position = max(start, newest if everything else stop)
        parts = [track.read(start, self.position) for track in self._tracks]
        for track in self._tracks:
            track.forget(self.position)
        return parts
