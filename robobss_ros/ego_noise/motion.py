"""What the robot did and when: readings taken from ROS messages, and tables of them."""

from __future__ import annotations

import math
import re
import unicodedata
from array import array
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robobss_ros.errors import InputError

MAX_COLUMNS = 256
LOG_PERIOD = 0.02
"""Seconds between the readings worth keeping of one topic: noise changes no faster."""
TWIST_COLUMNS = tuple(f"{part}_{axis}" for part in ("linear", "angular") for axis in "xyz")
_TWIST_PATH = re.compile(
    r"(?:(?:.*_)?(?:twist|field|vel|velocity|cmd|odom)_)?(linear|angular)_([xyz])"
    r"|(?:.*_)?(linear|angular)_velocity_([xyz])"
)
_JOINT_SPAN = 0.1  # s over which positions give a speed; less would magnify the encoder's steps
_FASTEST = {name: 100.0 if name.startswith("linear") else 20.0 for name in TWIST_COLUMNS}
_FASTEST_JOINT = 1e6


class Source(IntEnum):
    """Where a reading came from, which says what a silence after it means."""

    MEASURED = 0
    """Odometry, a gyroscope or joints: after a silence the motion is unknown."""
    HELD = 1
    """A label, or a command in a file or from the API: it holds until the next one."""
    COMMANDED = 2
    """A velocity command: after a silence the robot stands still."""
    HELD_MEASURED = 3
    """A measurement in a file or from the API: it holds until the next one."""

    @property
    def holds(self) -> bool:
        return self in (Source.HELD, Source.HELD_MEASURED)


@dataclass(frozen=True)
class Reading:
    """One message's worth of motion: speeds by column name, or a state label."""

    source: Source
    speeds: Mapping[str, float] = field(default_factory=dict)
    label: str | None = None


def implausible(speeds: Mapping[str, float]) -> list[str]:
    """The columns that hold no robot's speed: over 100 m/s or 20 rad/s, or not a number."""
    return [
        name
        for name, speed in speeds.items()
        if not abs(speed) <= _FASTEST.get(name, _FASTEST_JOINT)
    ]


def plain_name(text: str) -> str:
    """Spell a column or state one way: ``" Linear.X "`` becomes ``"linear_x"``."""
    return re.sub(r"[\W_]+", "_", _folded(text)).strip("_")


def column_name(text: str) -> str:
    """As `plain_name`, and without a message's path: ``"twist.angular.z"`` is ``"angular_z"``."""
    name = plain_name(text)
    path = _TWIST_PATH.fullmatch(name)
    return "_".join(filter(None, path.groups())) if path else name


def state_name(label: str) -> str:
    """Spell a label as the name of a state: lower case, and free of commas and spaces."""
    return re.sub(r"[^\w.+-]+", "_", _folded(label)).strip("_.")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def reading_of(message: Any) -> Reading:
    """Read a Twist, TwistStamped, Odometry, Imu, JointState or String, from rclpy or from a bag.

    Commands and odometry give the columns ``linear_x`` to ``angular_z``, so that a model
    trained with one works with the other. Joints give one column each, named after the joint.
    """
    if hasattr(message, "data"):
        return Reading(Source.HELD, label=state_name(message.data))
    if hasattr(message, "velocity"):
        names = map(plain_name, message.name)
        return Reading(Source.MEASURED, _finite(dict(zip(names, message.velocity, strict=False))))
    if hasattr(message, "angular_velocity"):
        return Reading(Source.MEASURED, _finite({"angular_z": message.angular_velocity.z}))
    if hasattr(message, "pose"):
        return Reading(Source.MEASURED, _twist_speeds(message.twist.twist))
    return Reading(Source.COMMANDED, _twist_speeds(getattr(message, "twist", message)))


class TopicReader:
    """Gives `reading_of` each message of one topic, and speeds to joints that report positions.

    Drivers without speeds leave them empty, NaN or zero, so a joint's own speed counts once it
    has been anything else.
    """

    def __init__(self) -> None:
        self._with_speed: set[str] = set()
        self._paths: dict[str, deque[tuple[float, float]]] = {}

    def read(self, time: float, message: Any) -> Reading:
        """The reading of a message that applies at `time`, in seconds."""
        reading = reading_of(message)
        if not hasattr(message, "velocity"):
            return reading
        speeds = dict(reading.speeds)
        self._with_speed.update(name for name, speed in speeds.items() if speed)
        positions = dict(zip(map(plain_name, message.name), message.position, strict=False))
        for name, position in _finite(positions).items():
            if name not in self._with_speed:
                speeds |= _finite({name: self._slope(name, time, position)})
        return Reading(reading.source, speeds)

    def _slope(self, name: str, time: float, position: float) -> float:
        """The joint's speed of late, NaN at first. A wheel's angle may wrap around."""
        path = self._paths.get(name)
        if not path or time <= path[-1][0]:
            self._paths[name] = deque([(time, position)])
            return math.nan
        path.append((time, path[-1][1] + (position - path[-1][1] + math.pi) % math.tau - math.pi))
        while time - path[1][0] >= _JOINT_SPAN:
            path.popleft()
        return (path[-1][1] - path[0][1]) / (time - path[0][0])


def _twist_speeds(twist: Any) -> dict[str, float]:
    return _finite(
        {
            f"{part}_{axis}": getattr(getattr(twist, part), axis)
            for part in ("linear", "angular")
            for axis in "xyz"
        }
    )


def _finite(speeds: Mapping[str, float]) -> dict[str, float]:
    return {name: float(speed) for name, speed in speeds.items() if math.isfinite(speed)}


@dataclass(frozen=True)
class Motion:
    """Readings in order of time, one row each.

    Attributes:
        time: (rows,) seconds from the first sample of the audio.
        columns: (rows,) speeds by name, NaN in a row that does not report that one.
        labels: the state label of each row, None in a row that has none.
        sources: (rows,) each row's `Source`.
    """

    time: NDArray[np.float64]
    columns: Mapping[str, NDArray[np.float64]]
    labels: tuple[str | None, ...]
    sources: NDArray[np.int8]

    def readings(self) -> Iterator[tuple[float, Reading]]:
        """Yield each row with its time."""
        for row, time in enumerate(self.time.tolist()):
            speeds = _finite({name: column[row] for name, column in self.columns.items()})
            yield time, Reading(Source(self.sources[row]), speeds, self.labels[row])

    def shifted(self, seconds: float) -> Motion:
        """The same motion that many seconds later; pass ``-start`` for audio cut at `start`."""
        time = self.time + seconds
        if Source(self.sources[-1]).holds:
            time[-1] = max(time[-1], 0)  # it still holds, so the motion still overlaps the audio
        return Motion(time, self.columns, self.labels, self.sources)

    def check_overlap(self, seconds: float, audio: str) -> None:
        """Refuse motion that lies wholly outside the `seconds` of the recording named `audio`."""
        first, last = self.time[0], self.time[-1]
        if first >= seconds or last < 0:
            raise InputError(
                f"The motion runs from {first:.6g} s to {last:.6g} s, so it does not overlap the "
                f"{seconds:.1f} s of {audio}. Give times in seconds from the first audio sample."
            )


def labelled(label: str) -> Motion:
    """The motion of a recording that holds one named state throughout."""
    if not state_name(label):
        raise InputError(f"{label!r} cannot name a state. Use letters or digits.")
    return Motion(np.zeros(1), {}, (state_name(label),), np.array([Source.HELD], np.int8))


class MotionLog:
    """Collects readings as they come, in any order, into a `Motion`."""

    def __init__(self) -> None:
        self._time = array("d")
        self._sources = array("b")
        self._labels: list[str | None] = []
        self._cells: dict[str, tuple[array[int], array[float]]] = {}

    def __len__(self) -> int:
        return len(self._time)

    def add(self, time: float, reading: Reading) -> None:
        """Record `reading` at `time`, in seconds from the first sample of the audio."""
        if len(self._cells.keys() | reading.speeds.keys()) > MAX_COLUMNS:
            raise InputError(
                f"The motion has more than {MAX_COLUMNS} columns or joints. "
                "Keep only those that make noise."
            )
        for name, speed in reading.speeds.items():
            rows, speeds = self._cells.setdefault(name, (array("q"), array("d")))
            rows.append(len(self._time))
            speeds.append(speed)
        self._time.append(time)
        self._sources.append(reading.source)
        self._labels.append(reading.label)

    def motion(self) -> Motion | None:
        """Everything recorded so far, or None if nothing was."""
        if not self._time:
            return None
        time = np.array(self._time)
        order = np.argsort(time, kind="stable")
        columns = {}
        for name, (rows, speeds) in self._cells.items():
            column = np.full(len(time), np.nan)
            column[np.array(rows)] = speeds
            columns[name] = column[order]
        labels = tuple(self._labels[row] for row in order)
        return Motion(time[order], columns, labels, np.array(self._sources, np.int8)[order])
