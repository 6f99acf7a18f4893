"""Where each stream's talker is and whether they speak, on standard messages."""

import colorsys
import math

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, PoseArray, PoseStamped, Quaternion, Vector3
from rclpy.node import Node
from std_msgs.msg import Bool, ColorRGBA, Header, Int32
from visualization_msgs.msg import Marker, MarkerArray

from robobss_ros.nodes.topics import Latest, publisher, time_message
from robobss_ros.pipeline import Talkers

_PERIOD = 100_000_000  # ns of audio between directions
_GOLDEN_RATIO = 0.618  # steps round the colour wheel that keep successive tracks apart


class TalkerTopics:
    """Tracks and voice activity as they change, and directions ten times a second."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._streams: list[tuple[Latest, Latest]] = []
        self._source = Latest(node, Int32, "separated/active/source")
        self._direction = publisher(node, PoseStamped, "separated/active/direction", 10)
        self._directions = publisher(node, PoseArray, "separated/directions", 10)
        self._markers = publisher(node, MarkerArray, "separated/markers", 10)
        self._last = -_PERIOD

    def resize(self, streams: int) -> None:
        while len(self._streams) > streams:
            for topic in self._streams.pop():
                self._node.destroy_publisher(topic.publisher)
        for index in range(len(self._streams), streams):
            prefix = f"separated/source_{index}"
            track = Latest(self._node, Int32, f"{prefix}/track")
            self._streams.append((track, Latest(self._node, Bool, f"{prefix}/voice_activity")))

    def publish(self, talkers: Talkers, stamp: int, frame_id: str) -> None:
        """Publish the last frame of `talkers`."""
        if not len(talkers.time):
            return
        active = int(talkers.attended[-1])
        talking = active >= 0 and talkers.persons[-1, active] > 0
        self._source.set(active if talking else -1)
        tracks, speaking = talkers.tracks[-1].tolist(), talkers.active[-1].tolist()
        for index, (track, voice) in enumerate(self._streams):
            track.set(tracks[index])
            voice.set(speaking[index])
        if 0 <= stamp - self._last < _PERIOD:
            return
        self._last = stamp
        topics = (self._directions, self._direction, self._markers)
        if not any(topic.get_subscription_count() for topic in topics):
            return
        header = Header(stamp=time_message(stamp), frame_id=frame_id)
        poses = [_pose(*direction) for direction in talkers.directions[-1].tolist()]
        known = np.isfinite(talkers.directions[-1, :, 0]).tolist()
        self._directions.publish(PoseArray(header=header, poses=poses))
        if talking and known[active]:
            self._direction.publish(PoseStamped(header=header, pose=poses[active]))
        if self._markers.get_subscription_count():
            markers = [
                marker
                for stream in np.flatnonzero(known).tolist()
                for marker in _markers(
                    header, stream, poses[stream], tracks[stream], speaking[stream]
                )
            ]
            self._markers.publish(MarkerArray(markers=markers))

    def hush(self) -> None:
        """Say that nobody is speaking."""
        self._source.set(-1)
        for _, voice in self._streams:
            voice.set(False)

    def clear(self) -> None:
        """Say that nobody is tracked."""
        self.hush()
        for track, _ in self._streams:
            track.set(0)

    def close(self) -> None:
        self.resize(0)
        for topic in (self._source.publisher, self._direction, self._directions, self._markers):
            self._node.destroy_publisher(topic)


def _pose(azimuth: float, elevation: float) -> Pose:
    """One metre towards the talker, with the x axis pointing at them; the origin if unknown."""
    if math.isnan(azimuth):
        return Pose()
    level = math.cos(elevation)
    point = Point(x=level * math.cos(azimuth), y=level * math.sin(azimuth), z=math.sin(elevation))
    # A yaw by the azimuth, then a pitch, which in REP 103 is positive downwards.
    cos_yaw, sin_yaw = math.cos(azimuth / 2), math.sin(azimuth / 2)
    cos_pitch, sin_pitch = math.cos(-elevation / 2), math.sin(-elevation / 2)
    turn = Quaternion(
        x=-sin_yaw * sin_pitch, y=cos_yaw * sin_pitch, z=sin_yaw * cos_pitch, w=cos_yaw * cos_pitch
    )
    return Pose(position=point, orientation=turn)


def _markers(header: Header, stream: int, pose: Pose, track: int, speaking: bool) -> list[Marker]:
    """An arrow and a label in the track's colour, faint in a pause. They expire by themselves."""
    red, green, blue = colorsys.hsv_to_rgb(track * _GOLDEN_RATIO % 1, 0.8, 1.0)
    shared = {
        "header": header,
        "id": stream,
        "color": ColorRGBA(r=red, g=green, b=blue, a=1.0 if speaking else 0.3),
        "lifetime": Duration(sec=1),
    }
    arrow = Marker(
        ns="direction", type=Marker.ARROW, scale=Vector3(x=0.9, y=0.04, z=0.04), **shared
    )
    arrow.pose.orientation = pose.orientation
    label = Marker(ns="label", type=Marker.TEXT_VIEW_FACING, scale=Vector3(z=0.1), **shared)
    label.pose.position, label.text = pose.position, f"source_{stream}#{track}"
    return [arrow, label]
