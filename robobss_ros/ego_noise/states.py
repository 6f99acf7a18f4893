"""The rules from stamped motion to the robot's velocity and to the noise model's states.

Files, bags, nodes and the API share them. A choice of states is text: their names joined by commas,
or ``""`` for all of them. Changes carry the time at which they take effect, which does not depend
on how often a rule is asked.
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import Motion, Reading, Source, column_name, implausible

# A state joins the choice when it is at most JOIN times as far as the nearest, and stays until
# it is LEAVE times as far. Distances are in units of each column's top speed in training.
JOIN = 1.5
LEAVE = 2.5
SLACK = 0.05

VELOCITY_COLUMNS = ("angular_z", "linear_x", "linear_y")

Value = TypeVar("Value")


class CurrentMotion:
    """What the robot is doing now, from the latest reading of each source.

    Measurements outrank commands while they are fresh. After `timeout` seconds of silence a
    command reads as zero, and a measurement as unknown. Implausible speeds are left out.
    """

    def __init__(self, timeout: float) -> None:
        self.label: str | None = None
        self._timeout = timeout
        self._speeds: dict[Source, dict[str, float]] = {source: {} for source in Source}
        self._held_from: dict[str, Source] = {}
        self._expiries: dict[tuple[Source, str], float] = {}

    @property
    def speeds(self) -> dict[str, float]:
        """The speeds that are known, by column."""
        by_source = self._speeds
        return by_source[Source.COMMANDED] | by_source[Source.HELD] | by_source[Source.MEASURED]

    def is_measured(self, name: str) -> bool:
        """Whether the speed in this column is a measurement."""
        held = self._held_from.get(name) is Source.HELD_MEASURED
        return held or name in self._speeds[Source.MEASURED]

    @property
    def deadline(self) -> float:
        """When the next speed goes stale, unless a reading renews it."""
        return min(self._expiries.values(), default=math.inf)

    def observe(self, time: float, reading: Reading) -> None:
        """Take in a reading stamped `time`."""
        if reading.label is not None:
            self.label = reading.label
        speeds, source = dict(reading.speeds), reading.source
        for name in implausible(speeds):
            del speeds[name]
        if source.holds:
            self._speeds[Source.HELD].update(speeds)
            self._held_from.update(dict.fromkeys(speeds, source))
        if source is not Source.HELD:
            source = Source.MEASURED if source.holds else source
            self._speeds[source].update(speeds)
            self._expiries.update({(source, name): time + self._timeout for name in speeds})

    def expire(self, time: float) -> None:
        """Let whatever has been silent for too long at `time` go stale."""
        for source, name in [key for key, expiry in self._expiries.items() if expiry <= time]:
            del self._expiries[source, name]
            if source is Source.COMMANDED:
                self._speeds[source][name] = 0.0
            else:
                del self._speeds[source][name]


class _Rule(ABC, Generic[Value]):
    """Turns readings and the passing of time into stamped changes of one value."""

    def __init__(self, initial: Value, timeout: float) -> None:
        self._value = initial
        self._motion = CurrentMotion(timeout)
        self._time = -math.inf

    @property
    def deadline(self) -> float:
        """The next time at which the value may change without a reading; can be infinite."""
        return self._motion.deadline

    def observe(self, time: float, reading: Reading) -> list[tuple[float, Value]]:
        """Take in a reading, and return the (time, value) changes up to and including it.

        A reading stamped before what has been decided already takes effect at once.
        """
        changes = self.advance(time)
        self._motion.observe(self._time, reading)
        return changes + self._change()

    def advance(self, time: float) -> list[tuple[float, Value]]:
        """Let the clock run to `time`, and return the (time, value) changes on the way."""
        changes = []
        while (deadline := self.deadline) <= time and deadline < math.inf:
            self._time = deadline
            self._motion.expire(deadline)
            changes += self._change()
        self._time = max(self._time, time)
        return changes

    def follow(
        self, readings: Iterable[tuple[float, Reading]], until: float = math.inf
    ) -> list[tuple[float, Value]]:
        """Take in `readings` in order of time, and return every change up to `until`."""
        changes = [change for row in readings for change in self.observe(*row)]
        return changes + self.advance(until)

    def resume(self, other: _Rule[Any]) -> None:
        """Start from the motion that `other` has seen."""
        self._motion, self._time = copy.deepcopy(other._motion), other._time
        self._change()

    def _change(self) -> list[tuple[float, Value]]:
        before, self._value = self._value, self._decide()
        return [] if self._value == before else [(self._time, self._value)]

    @abstractmethod
    def _decide(self) -> Value:
        """The value at the present time."""


class Velocity(NamedTuple):
    """The robot's velocity in its own frame."""

    yaw_rate: float = 0.0
    """Radians per second, counter-clockwise."""
    speed: complex = 0j
    """Metres per second: the real part is forward, and the imaginary part is to the left."""
    commanded: bool = False
    """Whether some of the motion is only commanded. Standing still is, if nothing is measured."""


class VelocityRule(_Rule[Velocity]):
    """Follows ``angular_z``, ``linear_x`` and ``linear_y``, which read as zero while unknown."""

    def __init__(self, timeout: float) -> None:
        super().__init__(Velocity(), timeout)

    def _decide(self) -> Velocity:
        speeds, columns = self._motion.speeds, VELOCITY_COLUMNS
        yaw_rate, forward, left = (speeds.get(name, 0.0) for name in columns)
        measured = [name for name in columns if self._motion.is_measured(name)]
        commands = [speeds[name] for name in columns if name in speeds and name not in measured]
        commanded = any(commands) if measured else bool(commands)
        return Velocity(yaw_rate, complex(forward, left), commanded)


class StateRule(_Rule[str]):
    """Follows the motion, and says which of a model's states may be sounding.

    A label that names a state selects it. Otherwise the nearest states in speed are chosen,
    several for a speed between them, and all when no speed is known. A state is added at once,
    and dropped only after `lag` seconds out of favour, since motors lag their command.
    """

    def __init__(self, model: NoiseModel, lag: float, timeout: float) -> None:
        super().__init__("", timeout)
        self._names = model.states
        columns = {column_name(name): speeds for name, speeds in model.speeds.items()}
        self._tops = {name: float(speeds.max()) for name, speeds in columns.items()}
        self._centres = {name: speeds / self._tops[name] for name, speeds in columns.items()}
        self._lag = lag
        self._favoured: set[str] = set()
        self._leaving: dict[str, float] = {}

    @property
    def state(self) -> str:
        """The present choice."""
        return self._value

    @property
    def deadline(self) -> float:
        return min([super().deadline, *self._leaving.values()])

    def _decide(self) -> str:
        favoured = self._nearest()
        self._leaving.update(dict.fromkeys(self._favoured - favoured, self._time + self._lag))
        self._leaving = {
            name: until
            for name, until in self._leaving.items()
            if until > self._time and name not in favoured
        }
        self._favoured = favoured
        chosen = [name for name in self._names if name in favoured or name in self._leaving]
        return ",".join(chosen) if favoured and len(chosen) < len(self._names) else ""

    def _nearest(self) -> set[str]:
        """The states that fit the motion, or none if it says nothing about them."""
        if self._motion.label in self._names:
            return {self._motion.label}
        offsets = [
            self._centres[name] - min(abs(speed) / self._tops[name], 1.0)
            for name, speed in self._motion.speeds.items()
            if name in self._tops
        ]
        if not offsets:
            return set()
        distances = np.linalg.norm(offsets, axis=0).tolist()
        nearest = min(distances) + SLACK
        return {
            name
            for name, distance in zip(self._names, distances, strict=True)
            if distance <= nearest * (LEAVE if name in self._favoured else JOIN)
        }


def state_changes(
    motion: Motion, model: NoiseModel, lag: float, timeout: float
) -> list[tuple[float, str]]:
    """Every (time, state) change that `StateRule` makes over a whole recording."""
    return StateRule(model, lag, timeout).follow(motion.readings())
