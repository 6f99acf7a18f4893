"""Everything that the separation node publishes."""

from array import array

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Float32MultiArray

from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.nodes.audio_topics import AudioOutlet
from robobss_ros.nodes.session import Separated
from robobss_ros.nodes.shaping import Follower, Rechunker
from robobss_ros.nodes.talker_topics import TalkerTopics
from robobss_ros.nodes.topics import publisher
from robobss_ros.nodes.voice_topics import VoiceTopics
from robobss_ros.pipeline import Utterance
from robobss_ros.settings.dialogue import voice_frame
from robobss_ros.settings.nodes import SeparationParameters


class _Stream:
    """One mono stream, as running audio and as utterances."""

    def __init__(self, node: Node, prefix: str, rate: int) -> None:
        self.audio = AudioOutlet(node, prefix)
        self._node = node
        self._blocks = Rechunker(rate, 1)
        self.utterance = publisher(node, Float32MultiArray, f"{prefix}/utterance", 10)
        self.heard = False

    def publish(self, block: Block, settings: SeparationParameters) -> None:
        for audio, start in self._blocks.push(block.audio, block.stamp or 0, settings.output_block):
            self.audio.publish(Block(audio, block.format, start), settings.frame_id)

    def say(self, utterance: Utterance) -> None:
        if self.utterance.get_subscription_count():
            self.utterance.publish(Float32MultiArray(data=array("f", utterance.audio.tobytes())))

    def finish(self, audio_format: AudioFormat, end: int, settings: SeparationParameters) -> None:
        for audio, start in self._blocks.flush(settings.output_block):
            self.audio.publish(Block(audio, audio_format, start), settings.frame_id)
        if not settings.output_block:  # a consumer of fixed blocks takes no empty one
            self.audio.end(end, settings.frame_id)

    def close(self) -> None:
        self.audio.close()
        self._node.destroy_publisher(self.utterance)


class StreamTopics:
    """The topics of each stream, of the active talker, of utterances and of voices.

    Attributes:
        wants_utterances: whether, at the last count, anyone took utterances or voices.
    """

    def __init__(self, node: Node, settings: SeparationParameters) -> None:
        self._node, self._rate = node, settings.rate
        self._streams: list[_Stream] = []
        self._active = _Stream(node, "separated/active", settings.rate)
        self._utterances = AudioOutlet(node, "separated", clips="utterances")
        self._talkers = TalkerTopics(node)
        self._voices = VoiceTopics(node, settings.voices_namespace)
        self.configure(settings)
        self.resize(len(settings.bearings) or settings.sources or 1)

    def announce(self) -> None:
        for stream in (*self._streams, self._active):
            stream.audio.announce(self._format)
        self._utterances.announce(self._format)
        self._voices.announce()

    def count_subscribers(self) -> None:
        """Nothing is prepared for a topic that had no subscriber at the last count."""
        takers = self._utterances.subscribers + self._voices.subscribers
        for stream in (*self._streams, self._active):
            stream.heard = bool(stream.audio.subscribers)
            takers += stream.utterance.get_subscription_count()
        self.wants_utterances = takers > 0

    def configure(self, settings: SeparationParameters) -> None:
        self._settings = settings
        self._format = AudioFormat(self._rate, 1, settings.output_format)

    def resize(self, streams: int) -> None:
        while len(self._streams) > streams:
            self._streams.pop().close()
        for index in range(len(self._streams), streams):
            self._streams.append(_Stream(self._node, f"separated/source_{index}", self._rate))
        self.count_subscribers()
        self._talkers.resize(streams)
        self._follower = Follower(self._rate, streams)
        self._attended = self._end = 0

    def publish(self, separated: Separated) -> None:
        if len(separated.audio):
            self._publish_streams(separated)
        self._say(separated.utterances)

    def hush(self, utterances: list[tuple[Utterance, int]]) -> None:
        """Publish the `utterances` that were under way when the audio stopped."""
        self._say(utterances)
        self._talkers.hush()
        self._voices.hush()

    def finish(self) -> None:
        """Publish what is still held, and mark the end of the recording."""
        self._follow(np.zeros((0, len(self._streams)), np.float32), self._end, 0)
        for stream in (*self._streams, self._active):
            stream.finish(self._format, self._end, self._settings)
        self._talkers.clear()
        self._voices.clear()
        self.resize(len(self._streams))

    def close(self) -> None:
        for stream in (*self._streams, self._active):
            stream.close()
        self._utterances.close()
        self._talkers.close()
        self._voices.close()

    def _publish_streams(self, separated: Separated) -> None:
        audio, stamp, talkers, _ = separated
        settings = self._settings
        if audio.shape[1] != len(self._streams):
            self.resize(audio.shape[1])
        for index, stream in enumerate(self._streams):
            if stream.heard:
                stream.publish(Block(audio[:, index : index + 1], self._format, stamp), settings)
        if len(talkers.time):
            self._attended = int(talkers.attended[-1])
        self._end = stamp + round(len(audio) * 1e9 / self._rate)
        if self._active.heard:
            self._follow(audio, stamp, settings.active_delay)
        self._talkers.publish(talkers, self._end, settings.frame_id)
        self._voices.publish(separated, self._format, self._end, settings.frame_id)

    def _follow(self, audio: np.ndarray, stamp: int, delay: float) -> None:
        mono, stamp = self._follower.follow(audio, stamp, self._attended, delay)
        self._active.publish(Block(mono, self._format, stamp), self._settings)

    def _say(self, utterances: list[tuple[Utterance, int]]) -> None:
        for utterance, stamp in utterances:
            self._voices.introduce(utterance, stamp, self._settings.frame_id)
            block = Block(utterance.audio[:, None], self._format, stamp)
            self._utterances.publish(block, voice_frame(utterance.person))
            if utterance.stream < len(self._streams):
                self._streams[utterance.stream].say(utterance)
            if utterance.attended:
                self._active.say(utterance)
