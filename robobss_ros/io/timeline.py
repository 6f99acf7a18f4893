"""Place stamped blocks on one unbroken count of samples.

Audio messages have no sequence number, so a loss shows only in the stamps, and some publishers'
stamps jitter by more than a block. The timeline learns how much they do.
"""

from __future__ import annotations

from collections import Counter, deque
from typing import NamedTuple

MAX_GAP = 60.0  # s; a longer step forward is a change of clock, not lost audio
_SETTLING_BLOCKS = 25  # until then the jitter is unknown
_EARLY_TOLERANCE = 0.1  # s, while the jitter is unknown
_JITTER_MEMORY = 30.0  # s
_SLEW_TIME = 1.0  # s in which the timeline follows a clock that drifts


class Placement(NamedTuple):
    """What came between a block and the one before."""

    lost: int  # samples that never arrived
    restarted: bool  # the clock jumped: the count goes on, and stamps follow the new clock


class StampTimeline:
    """Maps between stamps in nanoseconds and seconds from the first sample."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.position = 0  # samples placed so far, lost ones included
        self.events: Counter[str] = Counter()
        self._anchors: deque[tuple[int, int]] = deque(maxlen=1024)  # each block's position, stamp
        self._blocks = 0
        self._jitter = 0.0
        self._error = 0.0
        self._latest = 0  # the last block's own stamp

    @property
    def expected(self) -> int:
        """The stamp that the next block should have."""
        position, anchor = self._anchors[-1] if self._anchors else (0, 0)
        return anchor + round((self.position - position) * 1e9 / self.rate)

    def tolerance(self, samples: int) -> float:
        """Seconds by which the stamp of a block of `samples` may be off through jitter."""
        return max(samples / self.rate / 2, 3 * self._jitter)

    def is_late(self, stamp: int, samples: int) -> bool:
        """Whether a next block with `stamp` would be later than jitter explains."""
        return bool(self._anchors) and stamp - self.expected > 1e9 * self.tolerance(samples)

    def place(self, stamp: int | None, samples: int) -> Placement:
        """Append a block whose first sample has `stamp`. Without one it follows the last block."""
        placement = Placement(0, False)
        if not samples:
            return placement
        if stamp is not None:
            # Publishers that fill in no stamp repeat the same one, mostly zero.
            if not self._anchors:
                self._anchors.append((self.position, stamp))
            elif stamp != self._latest:
                placement, steady = self._follow(stamp, samples)
                self.position += placement.lost
                self._anchors.append((self.position, steady))
            self._latest = stamp
        self.position += samples
        return placement

    def stamp(self, seconds: float) -> int:
        """The capture time of the recent sample at `seconds`; the first block's is 0 if unknown."""
        position, stamp = 0, 0
        for position, stamp in reversed(self._anchors):  # noqa: B007
            if position <= seconds * self.rate + 0.5:
                break
        return stamp + round((seconds - position / self.rate) * 1e9)

    def seconds(self, stamp: int) -> float:
        """Where `stamp` falls, in seconds from the first sample, by the present clock."""
        position, anchor = self._anchors[-1] if self._anchors else (0, 0)
        return round(position / self.rate + (stamp - anchor) / 1e9, 9)

    def _follow(self, stamp: int, samples: int) -> tuple[Placement, int]:
        """Judge a stamp against the expected one, and return the stamp without its jitter."""
        expected = self.expected
        error = (stamp - expected) / 1e9
        length = samples / self.rate
        blocks = round(error / length)
        tolerance = self.tolerance(samples)
        self._blocks += 1
        exact = abs(error - blocks * length) * self.rate < 1
        if self._blocks < _SETTLING_BLOCKS and not exact:
            tolerance = max(tolerance, _EARLY_TOLERANCE)
        if abs(error) <= tolerance:
            remembered = self._jitter * max(0.0, 1 - length / _JITTER_MEMORY)
            self._jitter, self._error = max(remembered, abs(error - self._error)), error
            if abs(error) * self.rate >= 1:
                stamp = expected + round(1e9 * error * min(1.0, length / _SLEW_TIME))
            return Placement(0, False), stamp
        self._error = 0.0
        if not 0 < error <= MAX_GAP:
            if -_EARLY_TOLERANCE < error < 0 and not exact:  # an earlier stamp was late
                self._jitter = max(self._jitter, -error)
                return Placement(0, False), stamp
            if error < 0 and stamp > self._latest:  # the publisher began with a backlog
                return Placement(0, False), stamp
            self.events["time jumps"] += 1
            return Placement(0, True), stamp
        whole = abs(error - blocks * length) <= 2 * self._jitter + 1 / self.rate
        lost = blocks * samples if whole else round(error * self.rate)
        self.events["gaps"] += 1
        self.events["lost blocks"] += max(blocks, 1)
        self.events["lost samples"] += lost
        return Placement(lost, False), stamp
