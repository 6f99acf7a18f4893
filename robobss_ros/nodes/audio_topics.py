"""Audio on topics, in whichever of the two packages named audio_common_msgs is installed.

ros-drivers' has AudioData, AudioDataStamped and a separate AudioInfo. mgonzs13's has
AudioStamped, which carries its own format. In both, a stamped message with no samples ends a
recording.
"""

import posixpath
import re
import time
from collections import Counter, deque
from typing import Any

import numpy as np
from audio_common_msgs import msg as audio_msgs
from rclpy.node import Node
from std_msgs.msg import Header

from robobss_ros.errors import InputError
from robobss_ros.io.catch_up import CatchUp, Placed
from robobss_ros.io.messages import NO_FORMAT, PORTAUDIO_FORMATS, format_of, split_channels, unpack
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.nodes import wire
from robobss_ros.nodes.topics import Inlet, publisher, time_message

MICROPHONES = "audio/audio_stamped"
SELF_DESCRIBING = hasattr(audio_msgs, "AudioStamped")
_NAMES = ("AudioStamped", "Audio") if SELF_DESCRIBING else ("AudioDataStamped", "AudioData")
_KINDS = tuple(f"audio_common_msgs/msg/{name}" for name in _NAMES)
STAMPED = _KINDS[0]
INFO = "audio_common_msgs/msg/AudioInfo"
DEPTH = 400  # messages; more than the 3 s for which DDS may leave a subscriber unconnected
_INFO_PATIENCE = 6.0  # s for which blocks wait for an AudioInfo; audio_capture's come every 5 s
_MOST_WAITING = 10_000
_SEPARATED = re.compile(r"separated/|/person_\d+/")  # streams and ROS4HRI voices are no input
_STOPPED = 1.0  # s without a message, after which no block waits for the next
_SURPLUS = 1.5  # times real time, which takes more than one publisher
_REORDERED = (
    "audio_capture delivers 6 or 8 channels in the order 0 1 4 5 2 3 6 7 if the device has no "
    "channel map. If directions are wrong, allow for that in channel_map, or use `acquisition`."
)


class AudioInlet:
    """Decodes an audio topic by the `audio_info` beside it, and mends stamps that are only late.

    Args:
        clips: whether the topic may carry separate clips from several nodes, as a loudspeaker's.

    Attributes:
        fallback: the format to assume when no AudioInfo comes.
        events: counts "unreadable blocks".
        waited: how many blocks came at once because they had waited for their AudioInfo.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        depth: int,
        fallback: AudioFormat | None = None,
        clips: bool = False,
    ) -> None:
        self.fallback, self.waited = fallback, 0
        self.events: Counter[str] = Counter()
        self._node, self._clips = node, clips
        self._problem = self._misuse = ""
        self._info: Any = None
        self._format: AudioFormat | None = None
        self._latest: AudioFormat | None = None  # of the last block
        self._waiting: deque[tuple[float, Any, str]] = deque()  # with arrival time and type
        self._catch_up: CatchUp[Block] = CatchUp(1)
        self._heard = 0.0  # s of audio since the last refresh
        self._heard_at = self._refreshed_at = time.monotonic()
        self._audio = Inlet(node, topic, _KINDS, depth, expected=_KINDS[0], raw=not SELF_DESCRIBING)
        self._inlets = [self._audio]
        if not SELF_DESCRIBING:
            beside = posixpath.join(posixpath.dirname(topic), "audio_info")
            self._inlets.append(Inlet(node, beside, [INFO], 1, expected=INFO, latched=True))

    @property
    def name(self) -> str:
        return self._audio.name

    @property
    def published(self) -> bool:
        return self._audio.published

    @property
    def problem(self) -> str:
        """What is wrong with the topic or its latest message, or ""."""
        return self._audio.problem or self._misuse or self._problem

    def why_silent(self) -> str:
        """What the graph shows of why no block comes."""
        if self._waiting:
            return f"The audio on {self.name} waits for an AudioInfo on {self._inlets[1].name}."
        if self.published:
            return f"No audio on {self.name}, though {self._audio.publishers[0]} is running."
        if others := [name for name in self._audio_topics() if not _SEPARATED.search(name)]:
            return (
                f"No audio on {self.name}, but there is on {', '.join(others)}. "
                "Set input_topic, or start acquisition."
            )
        return f"No audio on {self.name}. Is acquisition running?"

    def refresh(self) -> None:
        for inlet in self._inlets:
            inlet.refresh()
        elapsed = time.monotonic() - self._refreshed_at
        if not self._clips and elapsed > 0.5:
            self._misuse = self._find_misuse(self._heard / elapsed)
            self._heard, self._refreshed_at = 0.0, time.monotonic()

    def close(self) -> None:
        for inlet in self._inlets:
            inlet.close()

    def wait(self, seconds: float) -> None:
        self._audio.wait(seconds)

    def take(self, last: bool = False) -> list[Block]:
        """The blocks that are ready, or with `last` all. Unreadable ones are only counted."""
        now, blocks, earlier = time.monotonic(), [], len(self._waiting)
        self._waiting.extend([(now, each, self._audio.kind) for each in self._audio.take()])
        if self._waiting and self._format_is_known(now):
            self.waited, self._heard_at = max(self.waited, earlier), now
            while self._waiting:
                try:
                    blocks += self._steadied(self._decode(*self._waiting.popleft()[1:]))
                    self._problem = ""
                except InputError as error:
                    self._drop(str(error))
        if last or now - self._heard_at > _STOPPED:
            blocks += _restamped(self._catch_up.flush())
        return blocks

    def _drop(self, reason: str) -> None:
        self.events["unreadable blocks"] += 1
        self._problem = f"{self.name}: {reason}."

    def _decode(self, message: Any, kind: str) -> Block:
        if SELF_DESCRIBING:
            return unpack(message, None)
        audio_format = self._format = self._format or (
            format_of(self._info) if self._info else self.fallback
        )
        assert audio_format
        samples, stamp = wire.read_audio(message, stamped=kind == _KINDS[0])
        return Block(audio_format.decode(samples), audio_format, stamp)

    def _steadied(self, block: Block) -> list[Block]:
        if self._clips:
            return [block]
        placed, samples = [], len(block.audio)
        if block.format is not self._latest and block.format != self._latest:
            placed, self._catch_up = self._catch_up.flush(), CatchUp(block.format.rate)
            self._notice_reordering(block.format)
        self._latest = block.format
        self._heard += samples / block.format.rate
        placed += self._catch_up.push(block.stamp, samples, block)
        if not samples:  # the next recording has a timeline of its own
            self._catch_up = CatchUp(block.format.rate)
        return _restamped(placed)

    def _format_is_known(self, now: float) -> bool:
        """Take in any AudioInfo. Until one comes, only the latest few seconds are kept."""
        if SELF_DESCRIBING:
            return True
        for info in self._inlets[1].take():
            if info != self._info:
                self._info, self._format = info, None
        if self._info or self.fallback:
            return True
        self._inlets[1].refresh()
        waiting = self._waiting
        while waiting and (now - waiting[0][0] > _INFO_PATIENCE or len(waiting) > _MOST_WAITING):
            waiting.popleft()
            self._drop(NO_FORMAT)
        return False

    def _find_misuse(self, speed: float) -> str:
        # A node that was killed stays in the graph for a while, beside its successor.
        names = self._audio.publishers
        if len(set(names)) > 1 or (len(names) > 1 and speed > _SURPLUS):
            return (
                f"{self.name} is published by {' and '.join(names)}, so their blocks are "
                "interleaved. Stop one, or give it another topic."
            )
        if self._latest and self._latest.channels == 1 and "separated/" not in self.name:
            cause = split_channels(self.name, self._audio_topics())
            return cause and f"{self.name} is mono: {cause}."
        return ""

    def _notice_reordering(self, audio_format: AudioFormat) -> None:
        if audio_format.channels in (6, 8) and not SELF_DESCRIBING:
            names = (each.node_name for each in self._node.get_publishers_info_by_topic(self.name))
            if any("audio_capture" in name for name in names):
                self._node.get_logger().warning(_REORDERED)

    def _audio_topics(self) -> list[str]:
        return [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if set(kinds) & set(_KINDS) and self._node.count_publishers(name)
        ]


def _restamped(placed: list[tuple[Block, Placed]]) -> list[Block]:
    return [Block(block.audio, block.format, place.stamp) for block, place in placed]


class AudioOutlet:
    """Publishes `prefix`/audio_stamped, /audio and /audio_info, as audio_capture names them.

    With `clips`, the stamped topic has that name and there is no bare one, for audio with gaps.
    """

    def __init__(self, node: Node, prefix: str, clips: str = "", depth: int = DEPTH) -> None:
        self._node = node
        self._format: AudioFormat | None = None
        self._listeners = 0
        stamped, bare = (getattr(audio_msgs, name) for name in _NAMES)
        self._stamped = publisher(node, stamped, f"{prefix}/{clips or 'audio_stamped'}", depth)
        self._bare: Any = None if clips else publisher(node, bare, f"{prefix}/audio", depth)
        self._info = publisher(node, audio_msgs.AudioInfo, f"{prefix}/audio_info", 1, latched=True)

    @property
    def subscribers(self) -> int:
        return sum(self._counts())

    def announce(self, audio_format: AudioFormat | None = None) -> None:
        """Publish the format, or repeat it for subscribers that take no latched messages."""
        self._format = audio_format or self._format
        if self._format is None:
            return
        rate, channels = self._format.rate, self._format.channels
        if SELF_DESCRIBING:
            code = _portaudio_code(self._format)
            info = audio_msgs.AudioInfo(format=code, channels=channels, rate=rate)
        else:
            info = audio_msgs.AudioInfo(
                channels=channels,
                sample_rate=rate,
                sample_format=self._format.sample_format,
                bitrate=8 * self._format.frame_bytes * rate,
                coding_format="wave",
            )
        self._info.publish(info)

    def publish(self, block: Block, frame_id: str) -> None:
        """Send a block to whoever listens."""
        stamped, bare = self._counts()
        if stamped + bare > self._listeners or block.format != self._format:
            self.announce(block.format)
        self._listeners = stamped + bare
        if not self._listeners:
            return
        audio = _self_describing(block) if SELF_DESCRIBING else block.format.encode(block.audio)
        if stamped:
            add_header = _with_header if SELF_DESCRIBING else wire.audio_data_stamped
            self._stamped.publish(add_header(audio, block.stamp or 0, frame_id))
        if bare and len(block.audio):
            self._bare.publish(audio if SELF_DESCRIBING else wire.audio_data(audio))

    def end(self, stamp: int, frame_id: str) -> None:
        """Say that the recording is over, so that subscribers finish what they hold."""
        if self._format:
            nothing = np.zeros((0, self._format.channels), np.float32)
            self.publish(Block(nothing, self._format, stamp), frame_id)

    def close(self) -> None:
        for each in filter(None, (self._stamped, self._bare, self._info)):
            self._node.destroy_publisher(each)

    def _counts(self) -> tuple[int, int]:
        bare = self._bare.get_subscription_count() if self._bare else 0
        return self._stamped.get_subscription_count(), bare


def _portaudio_code(audio_format: AudioFormat) -> int:
    """PortAudio's code for a format; float for those that AudioStamped has no field for."""
    codes = {name: code for code, (name, _) in PORTAUDIO_FORMATS.items()}
    return codes.get(audio_format.sample_format, codes["F32LE"])


def _with_header(audio: Any, stamp: int, frame_id: str) -> Any:
    header = Header(stamp=time_message(stamp), frame_id=frame_id)
    return audio_msgs.AudioStamped(header=header, audio=audio)


def _self_describing(block: Block) -> Any:
    code = _portaudio_code(block.format)
    sample_format, field = PORTAUDIO_FORMATS[code]
    rate, channels = block.format.rate, block.format.channels
    audio = audio_msgs.Audio(
        info=audio_msgs.AudioInfo(format=code, channels=channels, rate=rate, chunk=len(block.audio))
    )
    encoded = AudioFormat(rate, channels, sample_format).encode(block.audio)
    getattr(audio.audio_data, field).frombytes(encoded)
    return audio
