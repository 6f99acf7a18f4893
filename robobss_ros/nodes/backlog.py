"""The blocks that wait to be separated, and which of them an overloaded node drops."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable

from robobss_ros.io.pcm import Block
from robobss_ros.nodes.load import Load

_STALL = 0.5  # s of audio that came at once


class Backlog:
    """`blocks` wait oldest first. `events` counts stalls and dropped blocks."""

    def __init__(self, load: Load) -> None:
        self.blocks: deque[Block] = deque()
        self.events: Counter[str] = Counter()
        self._load = load
        self._heard_at = -math.inf

    @property
    def silence(self) -> float:
        """Seconds since audio last arrived."""
        return time.monotonic() - self._heard_at

    def add(self, blocks: list[Block], depth: int, running: bool) -> None:
        """Keep at most `depth`. A burst counts as a stall only while the node is `running`."""
        self._heard_at = time.monotonic()
        self.blocks.extend(blocks)
        if len(self.blocks) == 1:
            return
        if running and _seconds(blocks[:-1]) > _STALL:
            self.events["stalls"] += 1
        kept = 1 if self._load.must_drop(_seconds(list(self.blocks)[:-1])) else depth
        while len(self.blocks) > kept:
            self.blocks.popleft()
            self.events["blocks dropped when busy"] += 1


def _seconds(blocks: Iterable[Block]) -> float:
    return sum(len(block.audio) / block.format.rate for block in blocks)
