"""Where each turn begins and ends. Positions are sample indices at the processing rate."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_LEAD_IN = 0.4  # s; voice activity rises up to 0.25 s after speech starts
_LONG, _LONGEST = 8.0, 11.8  # s; a long turn ends at its next pause, and the longest regardless
_SEARCH_PERIOD = 0.2  # s between searches of a long turn for a pause
_SEARCHED = (0.9, 0.4)
"""Seconds back. `Separator.hindsight` reaches back 1 s, and speech must follow the pause."""
_DIP_SECONDS = 0.06
_DIP_DB = (-28.0, -12.0)
"""How far under a turn's mean power a pause lies, when the turn is long and when longest."""


class Frame(NamedTuple):
    """A row of `Talkers`. `now` is where the streams ended when it came."""

    now: int
    directions: list[list[float]]
    tracks: list[int]
    active: list[bool]
    yaw: float
    position: list[float]


@dataclass(eq=False)
class Turn:
    """One talker's speech in one stream. `end` follows the present while they are `speaking`."""

    stream: int
    track: int
    start: int
    end: int
    speaking: bool = True
    frames: list[Frame] = field(default_factory=list)
    """Those with voice activity."""

    def middle(self) -> Frame:
        """The frame nearest its middle, of those with a direction if there are any."""
        middle = (self.start + self.end) / 2
        return min(
            self.frames,
            key=lambda frame: (
                math.isnan(frame.directions[self.stream][0]),
                abs(frame.now - middle),
            ),
        )


class Turns:
    """Cuts the streams into turns, and keeps the audio that those under way need.

    Turns in one stream never overlap, and the pieces of a long one meet exactly.
    """

    def __init__(self, rate: int) -> None:
        self.open: dict[int, Turn] = {}
        """The turn under way in each stream that has one."""
        self.received = 0
        self._rate = rate
        self._blocks: deque[tuple[int, np.ndarray]] = deque()
        self._ends: dict[int, int] = {}  # of each stream's last turn
        self._searched: dict[int, int] = {}

    def hear(self, audio: np.ndarray) -> None:
        """Take the next (samples, streams)."""
        if len(audio):
            self._blocks.append((self.received, audio.copy()))
            self.received += len(audio)

    def forget(self, now: int) -> None:
        """Drop the audio that no turn under way at `now`, or starting later, can need."""
        needed = min([now - self._samples(_LEAD_IN), *(turn.start for turn in self.open.values())])
        while len(self._blocks) > 1 and self._blocks[1][0] <= needed:
            self._blocks.popleft()

    def audio(self, stream: int, start: int, end: int) -> np.ndarray:
        """A recent stretch of one stream. It is silent where the stream did not exist."""
        audio = np.zeros(end - start, np.float32)
        for first, block in self._blocks:
            low, high = max(first, start), min(first + len(block), end)
            if low < high and stream < block.shape[1]:
                audio[low - start : high - start] = block[low - first : high - first, stream]
        return audio

    def step(self, frame: Frame, pause: float) -> list[Turn]:
        """The turns that `frame` ends, given that `pause` seconds without voice activity do."""
        ended = [self._close(k) for k in list(self.open) if k >= len(frame.active)]
        for k, (speaking, track) in enumerate(zip(frame.active, frame.tracks, strict=True)):
            turn = self.open.get(k)
            if turn and track and turn.track not in (0, track):
                ended.append(self._close(k))
                turn = None
            if speaking:
                if turn is None:
                    start = max(frame.now - self._samples(_LEAD_IN), self._ends.get(k, 0))
                    turn = self.open[k] = Turn(k, track, start, frame.now)
                turn.track, turn.end, turn.speaking = track or turn.track, frame.now, True
                turn.frames.append(frame)
                if cut := self._pause_in(turn):
                    ended.append(self._split(turn, cut))
            elif turn:
                turn.speaking = False
                waited, length = frame.now - turn.end, frame.now - turn.start
                if waited >= self._samples(pause) or length >= self._samples(_LONG):
                    ended.append(self._close(k))
        return ended

    def end_all(self) -> list[Turn]:
        """End every turn with what has been heard."""
        for turn in self.open.values():
            if turn.speaking:
                turn.end = min(self.received, turn.start + self._samples(_LONGEST))
        return [self._close(k) for k in list(self.open)]

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._rate)

    def _close(self, stream: int) -> Turn:
        turn = self.open.pop(stream)
        turn.speaking, self._ends[stream] = False, turn.end
        return turn

    def _split(self, turn: Turn, cut: int) -> Turn:
        """Take what lies before `cut` off a turn, which goes on."""
        count = max(sum(frame.now <= cut for frame in turn.frames), 1)
        piece = Turn(turn.stream, turn.track, turn.start, cut, False, turn.frames[:count])
        turn.start, turn.frames = cut, turn.frames[count - 1 :]
        return piece

    def _pause_in(self, turn: Turn) -> int:
        """Where a long turn had a pause just now, or 0. The longer it is, the less will do."""
        lateness = ((turn.end - turn.start) / self._rate - _LONG) / (_LONGEST - _LONG)
        due = turn.end - self._searched.get(turn.stream, 0) >= self._samples(_SEARCH_PERIOD)
        if lateness < 0 or not (due or lateness >= 1):
            return 0
        self._searched[turn.stream] = turn.end
        power = np.square(self.audio(turn.stream, turn.start, turn.end), dtype=float)
        first, last = (len(power) - self._samples(back) for back in _SEARCHED)
        width, sums = self._samples(_DIP_SECONDS), np.cumsum(power[first:last])
        dips = (sums[width:] - sums[:-width]) / width
        depth = 10 ** (np.interp(lateness, (0, 1), _DIP_DB) / 10)
        if lateness < 1 and dips.min() > depth * power.mean():
            return 0
        return turn.start + first + int(dips.argmin()) + width // 2
