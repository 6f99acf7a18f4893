"""Stamped side information, kept by sample index so that it meets the right frames."""

import bisect
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.stft import Framing


class Steps:
    """A value that changes at given sample indices."""

    def __init__(self, initial: Any) -> None:
        self._starts = [-np.inf]
        self._values = [initial]
        self._repeated, self._rows = initial, np.array([initial])

    @property
    def latest(self) -> Any:
        return self._values[-1]

    def set(self, start: float, value: Any) -> None:
        """Hold `value` from `start` on, in place of anything set for that time."""
        kept = bisect.bisect_left(self._starts, start)
        self._starts[kept:], self._values[kept:] = [start], [value]

    def insert(self, start: float, value: Any) -> None:
        """Hold `value` from `start` until the next change."""
        at = bisect.bisect_right(self._starts, start)
        self._starts.insert(at, start)
        self._values.insert(at, value)

    def extend(self, starts: np.ndarray, values: np.ndarray) -> None:
        """Append changes that follow all others."""
        self._starts.extend(starts.tolist())
        self._values.extend(values)

    def span(self, indices: range) -> tuple[list[Any], np.ndarray | None]:
        """The values in force over `indices`, and which holds at each if there are several."""
        first = bisect.bisect_right(self._starts, indices[0]) - 1
        last = bisect.bisect_right(self._starts, indices[-1])
        if last == first + 1:
            return [self._values[first]], None
        changes = self._starts[first + 1 : last]
        positions = np.arange(indices.start, indices.stop, indices.step)
        return self._values[first:last], np.searchsorted(changes, positions, "right")

    def at(self, indices: range) -> np.ndarray:
        """One row for each index. Do not change it: while nothing changes, calls share it."""
        values, which = self.span(indices)
        if which is not None:
            return np.array(values).take(which, 0)
        if values[0] is not self._repeated or len(indices) != len(self._rows):
            self._repeated, self._rows = values[0], np.array(values).repeat(len(indices), 0)
        return self._rows

    def forget(self, before: int) -> None:
        """Drop what ended before `before`. The value in force then stands for all earlier time."""
        stale = bisect.bisect_right(self._starts, before) - 1
        if stale:
            del self._starts[1 : stale + 1], self._values[:stale]


class _Arc(NamedTuple):
    """Motion at a constant velocity, per sample, from a pose. Places are complex: x + iy."""

    start: Any = 0
    yaw: Any = 0.0
    place: Any = 0j
    yaw_rate: Any = 0.0
    speed: Any = 0j

    def pose(self, index: Any) -> tuple[Any, Any]:
        """The yaw and place at `index`. The chord of an arc points along its middle."""
        elapsed = index - self.start
        turn, chord = self.yaw_rate * elapsed, self.speed * elapsed
        if np.count_nonzero(chord):
            chord = chord * np.sinc(turn / (2 * np.pi)) * np.exp(1j * (self.yaw + turn / 2))
        return self.yaw + turn, self.place + chord


class Timeline:
    """Everything that becomes `Cues`. Indices count samples at the processing rate."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate = rate
        self.state = Steps("")
        self.speaking = Steps(False)
        self.lost = Steps(False)
        self.healthy = Steps(np.ones(channels, bool))
        self.usable = Steps(np.ones(channels, bool))  # as calibration finds them
        self.directions = Steps(np.zeros((0, 2)))
        self.tracks = Steps(np.zeros(0, np.int64))
        self.speech, self.stuck = Steps(np.zeros(0)), Steps(False)
        self._commanded = Steps(False)
        self._arcs = Steps(_Arc())

    def move(self, start: int, yaw_rate: float, speed: complex, commanded: bool) -> None:
        """The robot has this `ego_noise.states.Velocity` from `start` on, which is the latest."""
        arc, rates = self._arcs.latest, (yaw_rate / self.rate, speed / self.rate)
        if rates != (arc.yaw_rate, arc.speed):
            yaw, place = arc.pose(start)
            self._arcs.set(start, _Arc(start, yaw, place, *rates))
        if commanded != self._commanded.latest:
            self._commanded.set(start, commanded)

    def place(self, directions: np.ndarray, tracks: np.ndarray) -> None:
        """Start afresh with these (streams, 2) directions and (streams,) track numbers."""
        self.directions, self.tracks = Steps(directions), Steps(tracks)
        self.speech, self.stuck = Steps(np.zeros(len(tracks))), Steps(False)

    def cues(self, first_end: int, frames: int, framing: Framing, states: Sequence[str]) -> Cues:
        """The cues of `frames` frames, of which the first ends before sample `first_end`."""
        hop, back = framing.hop, framing.delay // 2 - 1
        lasts = range(first_end - 1, first_end - 1 + frames * hop, hop)
        middles = range(lasts.start - back, lasts.stop - back, hop)
        names, which = self.state.span(middles)
        admitted = _admitted(tuple(names), tuple(states))
        positions = np.arange(middles.start, middles.stop, hop, dtype=float)
        arcs, arc = self._arcs.span(middles)
        if arc is not None:
            arcs = [_Arc(*(np.take(field, arc) for field in zip(*arcs, strict=True)))]
        yaw, place = arcs[0].pose(positions)
        return Cues(
            time=positions / self.rate,
            states=admitted.repeat(frames, 0) if which is None else admitted.take(which, 0),
            yaw=yaw,
            position=place.view(float).reshape(frames, 2),
            commanded=self._commanded.at(middles),
            healthy=self.healthy.at(lasts) & self.usable.at(lasts),
            learning=~(self.speaking.at(lasts) | self.lost.at(lasts)),
            directions=self.directions.at(lasts),
            tracks=self.tracks.at(lasts),
            speech=self.speech.at(lasts),
            stuck=self.stuck.at(lasts),
        )

    def is_learning(self, index: int) -> bool:
        """As `Cues.learning`, for one sample."""
        sample = range(index, index + 1)
        return not (self.speaking.span(sample)[0][0] or self.lost.span(sample)[0][0])

    def forget(self, before: int) -> None:
        for steps in vars(self).values():
            if isinstance(steps, Steps):
                steps.forget(before)


@functools.lru_cache(maxsize=16)
def _admitted(choices: tuple[str, ...], states: tuple[str, ...]) -> np.ndarray:
    """Which `states` each choice of comma-joined names picks. All of them, if it picks none."""
    picked = np.array([[state in names.split(",") for state in states] for names in choices], bool)
    return picked | ~picked.any(1, keepdims=True)
