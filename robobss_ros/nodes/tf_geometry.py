"""The microphones' positions from /tf_static."""

from dataclasses import replace
from typing import Any

from rclpy.node import Node

from robobss_ros.microphones.frames import positions_from_transforms
from robobss_ros.nodes.topics import Inlet
from robobss_ros.settings import Settings

_TF = "tf2_msgs/msg/TFMessage"


class TfGeometry:
    """It subscribes only once settings name `microphone_frames`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._inlet: Inlet | None = None
        self._transforms: dict[str, Any] = {}

    def placed(self, settings: Settings, running: Settings | None) -> Settings:
        """`settings` with any positions that come from TF. They do not change while `running`."""
        if not settings.microphone_frames or settings.array.lower().endswith(".urdf"):
            return settings
        if running:
            return replace(settings, microphones=running.microphones)
        self._inlet = self._inlet or Inlet(self._node, "/tf_static", [_TF], 100, latched=True)
        self._inlet.refresh()
        for message in self._inlet.take():
            self._transforms |= {each.child_frame_id: each for each in message.transforms}
        positions = positions_from_transforms(
            self._transforms.values(), settings.microphone_frames, settings.frame_id
        )
        return replace(settings, microphones=positions)
