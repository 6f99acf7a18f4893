"""The robot's motion as stamped readings, from whichever topics carry it."""

import math
from collections.abc import Collection, Sequence

from rclpy.node import Node
from rclpy.serialization import deserialize_message

from robobss_ros.ego_noise.motion import LOG_PERIOD, TWIST_COLUMNS, Reading, Source, TopicReader
from robobss_ros.nodes.topics import Inlet, message_class, publisher, time_message
from robobss_ros.nodes.wire import header_stamp

TWIST, TWIST_STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
ODOMETRY, IMU = "nav_msgs/msg/Odometry", "sensor_msgs/msg/Imu"
JOINTS, LABEL = "sensor_msgs/msg/JointState", "std_msgs/msg/String"
TURNING = (TWIST, TWIST_STAMPED, ODOMETRY, IMU)
ANY_MOTION = (*TURNING, JOINTS, LABEL)
USUAL_TOPICS = ("cmd_vel", "odom", "joint_states")

# Where acquisition replays a recording's motion. On cmd_vel it would drive the robot.
RECORDED = {"recorded/command": TWIST_STAMPED, "recorded/speeds": JOINTS, "recorded/state": LABEL}

_DEPTH = 200
_SAME_CLOCK = 2_000_000_000  # ns; a stamp further than this from the present is on another clock
_RECORDED_SLACK = 10_000_000_000  # ns; these share the clock of the audio, which may be queued
_THINNING = round(LOG_PERIOD * 1e9) - 1000


class MotionInlet:
    """Reads the `topics` that have one of `kinds`, and what acquisition replays.

    Messages stay serialised until their stamp shows that they are needed, so that a 500 Hz topic
    costs little more than a 50 Hz one.
    """

    def __init__(self, node: Node, topics: Sequence[str], kinds: Collection[str]) -> None:
        names = [name for name in topics or USUAL_TOPICS if name != "none"]
        self._live = [Inlet(node, name, kinds, _DEPTH, latched=True, raw=True) for name in names]
        self._inlets = self._live + [
            Inlet(node, name, [kind], _DEPTH, expected=kind, raw=True)
            for name, kind in RECORDED.items()
        ]
        self._kept: dict[Inlet, int] = {}
        self._readers = {inlet: TopicReader() for inlet in self._inlets}

    @property
    def published(self) -> dict[str, str]:
        """The type of each topic that has a publisher."""
        return {inlet.name: inlet.kind for inlet in self._inlets if inlet.published}

    @property
    def commanded(self) -> bool:
        """Whether a live velocity command has a publisher, be it silent."""
        return any(inlet.published and inlet.kind in (TWIST, TWIST_STAMPED) for inlet in self._live)

    @property
    def problems(self) -> list[str]:
        return [inlet.problem for inlet in self._inlets]

    def refresh(self) -> None:
        for inlet in self._inlets:
            inlet.refresh()

    def close(self) -> None:
        for inlet in self._inlets:
            inlet.close()

    def take(self, now: int) -> list[tuple[int, Reading]]:
        """The readings that are waiting, each with its stamp, or with `now` if it has none."""
        readings = []
        for inlet in (inlet for inlet in self._inlets if inlet.published):
            messages = inlet.take()
            live = inlet in self._live
            dense = live and inlet.kind in (ODOMETRY, IMU, JOINTS)
            slack = _SAME_CLOCK if live else _RECORDED_SLACK
            for data in messages[-1:] if inlet.kind == TWIST else messages:
                stamp = 0 if inlet.kind in (TWIST, LABEL) else header_stamp(data)
                stamp = stamp if abs(stamp - now) < slack and stamp else now
                if dense and 0 <= stamp - self._kept.get(inlet, -_THINNING) < _THINNING:
                    continue
                self._kept[inlet] = stamp
                message = deserialize_message(data, message_class(inlet.kind))
                readings.append((stamp, self._readers[inlet].read(stamp / 1e9, message)))
        return sorted(readings, key=lambda stamped: stamped[0])


class MotionOutlet:
    """Publishes recorded readings so that a `MotionInlet` reads them back the same."""

    def __init__(self, node: Node) -> None:
        self._publishers = {
            kind: publisher(node, message_class(kind), topic, _DEPTH)
            for topic, kind in RECORDED.items()
        }

    def publish(self, stamp: int, reading: Reading) -> None:
        if reading.label is not None:
            self._publishers[LABEL].publish(message_class(LABEL)(data=reading.label))
            return
        speeds, messages = dict(reading.speeds), {}
        if reading.source in (Source.COMMANDED, Source.HELD) and speeds.keys() & TWIST_COLUMNS:
            messages[TWIST_STAMPED] = command = message_class(TWIST_STAMPED)()
            for name in TWIST_COLUMNS:
                part, axis = name.split("_")
                setattr(getattr(command.twist, part), axis, speeds.pop(name, math.nan))
        if speeds:
            messages[JOINTS] = message_class(JOINTS)(name=[*speeds], velocity=[*speeds.values()])
        for kind, message in messages.items():
            message.header.stamp = time_message(stamp)
            self._publishers[kind].publish(message)
