"""Tell audio that is late from audio that is lost.

A publisher that stamps each block as it sends it may stall, and then send its backlog. The first
late block looks like a gap, and only the blocks after it show that the stamps catch up.
"""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from robobss_ros.io.timeline import Placement, StampTimeline

T = TypeVar("T")
_PATIENCE = 0.25  # s of audio in which late stamps must begin to catch up
_LONGEST = 0.5  # s of audio that are held at most


class Placed(NamedTuple):
    """A block on the timeline. A late one has the stamp that it should have had."""

    stamp: int | None
    placement: Placement
    end: int  # the sample that follows it
    end_stamp: int


class CatchUp(Generic[T]):
    """Puts blocks on `timeline`. One that seems to follow a gap waits for those after it."""

    def __init__(self, rate: int) -> None:
        self.timeline = StampTimeline(rate)
        self._held: deque[tuple[int | None, int, T]] = deque()

    def push(self, stamp: int | None, samples: int, item: T) -> list[tuple[T, Placed]]:
        """Take a block, and give those whose place is now known."""
        self._held.append((stamp, samples, item))
        return self._release(ended=stamp is None or not samples)

    def flush(self) -> list[tuple[T, Placed]]:
        """Give what is held, since no more will come."""
        return self._release(ended=True)

    def _release(self, ended: bool) -> list[tuple[T, Placed]]:
        timeline, placed = self.timeline, []
        while self._held:
            stamp, samples, item = self._held[0]
            if stamp is not None and samples and timeline.is_late(stamp, samples):
                lost = self._is_lost(stamp, samples)
                if lost is None and not ended:
                    break
                if lost is False:
                    stamp = timeline.expected
            self._held.popleft()
            placement = timeline.place(stamp, samples)
            placed.append((item, Placed(stamp, placement, timeline.position, timeline.expected)))
        return placed

    def _is_lost(self, stamp: int, samples: int) -> bool | None:
        """Whether audio is missing before the first held block; None while that cannot be told."""
        timeline, rate = self.timeline, self.timeline.rate
        margin, offset, peak, since = timeline.tolerance(samples), samples, 0.0, 0
        for later, count, _ in islice(self._held, 1, None):
            if later is None or not count:
                return True
            lead = round(offset * 1e9 / rate)
            delay = (later - lead - stamp) / 1e9  # beyond the first block's
            if delay < peak - margin or not timeline.is_late(later - lead, samples):
                return False
            if offset == samples and abs(delay) * rate < 1:  # stamps that count samples
                return True
            if delay > peak + margin:  # a second stall, perhaps
                since = offset
            if offset - since >= _PATIENCE * rate or offset >= _LONGEST * rate:
                return True
            peak, offset = max(peak, delay), offset + count
        return None
