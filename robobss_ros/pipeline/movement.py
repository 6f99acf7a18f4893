"""Turns the robot's speeds into its pose and the noise model's state, as the audio gets there."""

import heapq
import itertools
import math

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import TWIST_COLUMNS, Reading, column_name, implausible
from robobss_ros.ego_noise.states import StateRule, VelocityRule
from robobss_ros.pipeline.timeline import Timeline
from robobss_ros.settings import Settings


class Movement:
    """Writes to `timeline` what the rules make of stamped readings. Times are in seconds.

    Attributes:
        ignored: how many speeds were left out as impossible.
    """

    def __init__(self, timeline: Timeline, settings: Settings, model: NoiseModel | None) -> None:
        self.ignored = 0
        self._timeline, self._settings = timeline, settings
        self._waiting: list[tuple[float, int, Reading]] = []
        self._order = itertools.count()
        self._velocity = VelocityRule(settings.motion_timeout)
        self._named_from = math.inf  # the sample from which the caller names the state
        self._time = -math.inf
        self._given: set[str] = set()  # the columns of files and the API that ever moved
        self._labels: set[str] = set()
        self.use(model)

    def use(self, model: NoiseModel | None) -> None:
        """Choose among the states of `model` from now on."""
        self._model, self._states = model, None
        if model:
            self._states = StateRule(
                model, self._settings.motion_lag, self._settings.motion_timeout
            )
            self._states.resume(self._velocity)
            self._choose([(self._time, self._states.state)])

    def add(self, time: float, reading: Reading) -> None:
        self.ignored += len(implausible(reading.speeds))
        if reading.source.holds:
            self._given.update(name for name, speed in reading.speeds.items() if speed)
            self._labels.update([reading.label] if reading.label else [])
        heapq.heappush(self._waiting, (time, next(self._order), reading))

    def warnings(self) -> list[str]:
        """What a file or the API gave that has no effect."""
        model, warnings = self._model, []
        known = {*TWIST_COLUMNS, *map(column_name, model.speeds if model else ())}
        if unused := sorted(self._given - known):
            warnings.append(
                f"The motion's {', '.join(unused)} has no effect. Only angular_z, linear_x, "
                "linear_y and the columns that a noise model was trained on do."
            )
        if model and (unknown := sorted(self._labels - set(model.states))):
            warnings.append(
                f"The noise model has no state {', '.join(unknown[:8])}, so that label has no "
                f"effect. It has {', '.join(model.states)}."
            )
        return warnings

    def name_state(self, start: int, state: str) -> None:
        """Hold `state` from the sample `start` on. The speeds then choose it no longer."""
        self._named_from = min(self._named_from, start)
        self._timeline.state.set(start, state)

    def advance(self, time: float) -> None:
        """Settle everything up to `time`. A reading that comes later counts from then."""
        due = []
        while self._waiting and self._waiting[0][0] <= time:
            stamp, _, reading = heapq.heappop(self._waiting)
            due.append((stamp, reading))
        for stamp, velocity in self._velocity.follow(due, time):
            self._timeline.move(self._index(stamp), *velocity)
        if self._states and self._index(self._time) < self._named_from:
            self._choose(self._states.follow(due, time))
        self._time = time

    def _choose(self, changes: list[tuple[float, str]]) -> None:
        for time, state in changes:
            if (start := self._index(time)) < self._named_from:
                self._timeline.state.insert(start, state)

    def _index(self, time: float) -> int:
        return round(max(time, 0) * self._timeline.rate)
