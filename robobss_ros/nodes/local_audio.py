"""The microphones' audio from acquisition to separation in one process, without DDS.

To serialise, send and receive a block costs more than most methods take to separate it.
"""

import threading
from collections import Counter, deque

from rclpy.node import Node

from robobss_ros.io.pcm import Block
from robobss_ros.nodes.audio_topics import MICROPHONES, AudioOutlet


class LocalInlet:
    """Stands in for an `AudioInlet`. It keeps the latest `depth` blocks, as a subscription does."""

    problem, waited = "", 0

    def __init__(self, outlet: "LocalOutlet", depth: int) -> None:
        self.events: Counter[str] = Counter()
        self._outlet = outlet
        self._blocks: deque[Block] = deque(maxlen=depth)
        self._arrived = threading.Event()
        outlet.inlet = self

    def put(self, block: Block) -> None:
        """Any thread may call it."""
        self._blocks.append(block)
        self._arrived.set()

    def wait(self, seconds: float) -> None:
        self._arrived.wait(seconds)

    def take(self, last: bool = False) -> list[Block]:
        self._arrived.clear()
        return [self._blocks.popleft() for _ in range(len(self._blocks))]

    def why_silent(self) -> str:
        return "No audio from acquisition. Its own diagnostics say why."

    def refresh(self) -> None:
        """There is no publisher to look for."""

    def close(self) -> None:
        self._outlet.inlet = None


class LocalOutlet(AudioOutlet):
    """Publishes the microphones to whoever subscribes, and hands each block to its `inlet`."""

    def __init__(self, node: Node, depth: int) -> None:
        super().__init__(node, "audio", depth=depth)
        self.inlet: LocalInlet | None = None

    @property
    def subscribers(self) -> int:
        return super().subscribers + bool(self.inlet)

    def publish(self, block: Block, frame_id: str) -> None:
        if inlet := self.inlet:
            inlet.put(block)
        super().publish(block, frame_id)

    def is_all_of(self, topic: str) -> bool:
        """Whether the resolved name `topic` carries this audio, and no other node's."""
        node = self._node
        publishers = {each.node_name for each in node.get_publishers_info_by_topic(MICROPHONES)}
        return topic == node.resolve_topic_name(MICROPHONES) and publishers <= {node.get_name()}
