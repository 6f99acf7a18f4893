"""Audio on topics, in whichever of the two packages named audio_common_msgs is installed.

ros-drivers' has AudioData, AudioDataStamped and a separate AudioInfo. mgonzs13's has
AudioStamped, which carries its own format. In both, a stamped message with no samples ends a
recording.
"""

import posixpath
import time
from collections import Counter, deque
from typing import Any

import numpy as np
from audio_common_msgs import msg as audio_msgs
from rclpy.node import Node
from std_msgs.msg import Header

from robobss_ros.errors import InputError
from robobss_ros.io.messages import NO_FORMAT, PORTAUDIO_FORMATS, format_of, unpack
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.nodes import wire
from robobss_ros.nodes.topics import Inlet, publisher, time_message

MICROPHONES = "audio/audio_stamped"
SELF_DESCRIBING = hasattr(audio_msgs, "AudioStamped")
_NAMES = ("AudioStamped", "Audio") if SELF_DESCRIBING else ("AudioDataStamped", "AudioData")
_KINDS = tuple(f"audio_common_msgs/msg/{name}" for name in _NAMES)
_INFO = "audio_common_msgs/msg/AudioInfo"
_DEPTH = 100
_INFO_PATIENCE = 1.0  # s for which blocks wait for a first AudioInfo


class AudioInlet:
    """Decodes an audio topic by the `audio_info` beside it.

    Attributes:
        fallback: the format to assume when no AudioInfo comes.
        events: counts "unreadable blocks".
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        depth: int,
        fallback: AudioFormat | None = None,
    ) -> None:
        self.fallback = fallback
        self.events: Counter[str] = Counter()
        self._problem = ""
        self._info: Any = None
        self._format: AudioFormat | None = None
        self._waiting: deque[tuple[Any, str]] = deque(maxlen=depth)
        self._first_arrival = 0.0
        self._audio = Inlet(node, topic, _KINDS, depth, expected=_KINDS[0], raw=not SELF_DESCRIBING)
        self._inlets = [self._audio]
        if not SELF_DESCRIBING:
            beside = posixpath.join(posixpath.dirname(topic), "audio_info")
            self._inlets.append(Inlet(node, beside, [_INFO], 1, expected=_INFO, latched=True))

    @property
    def name(self) -> str:
        return self._audio.name

    @property
    def published(self) -> bool:
        return self._audio.published

    @property
    def problem(self) -> str:
        """Why the latest message could not be read, or ""."""
        return self._audio.problem or self._problem

    def refresh(self) -> None:
        for inlet in self._inlets:
            inlet.refresh()

    def close(self) -> None:
        for inlet in self._inlets:
            inlet.close()

    def wait(self, seconds: float) -> None:
        self._audio.wait(seconds)

    def take(self) -> list[Block]:
        """The blocks that are waiting. Those that cannot be read are counted and dropped."""
        self._waiting.extend([(message, self._audio.kind) for message in self._audio.take()])
        if not self._waiting or not self._info_settled():
            return []
        blocks = []
        while self._waiting:
            try:
                blocks.append(self._decode(*self._waiting.popleft()))
                self._problem = ""
            except InputError as error:
                self.events["unreadable blocks"] += 1
                self._problem = f"{self.name}: {error}."
        return blocks

    def _decode(self, message: Any, kind: str) -> Block:
        if SELF_DESCRIBING:
            return unpack(message, None)
        if self._info and not self._format:
            self._format = format_of(self._info)
        if (audio_format := self._format or self.fallback) is None:
            raise InputError(NO_FORMAT)
        samples, stamp = wire.read_audio(message, stamped=kind == _KINDS[0])
        return Block(audio_format.decode(samples), audio_format, stamp)

    def _info_settled(self) -> bool:
        """Take in any AudioInfo. False while the first one may just be slow to connect."""
        if SELF_DESCRIBING:
            return True
        for info in self._inlets[1].take():
            self._info, self._format = info, None
        if self._info or self.fallback:
            return True
        self._first_arrival = self._first_arrival or time.monotonic()
        self._inlets[1].refresh()
        return time.monotonic() - self._first_arrival > _INFO_PATIENCE


class AudioOutlet:
    """Publishes `prefix`/audio_stamped, /audio and /audio_info, as audio_capture names them.

    With `clips`, the stamped topic has that name and there is no bare one, for audio with gaps.
    """

    def __init__(self, node: Node, prefix: str, clips: str = "") -> None:
        self._node = node
        self._format: AudioFormat | None = None
        self._listeners = 0
        stamped, bare = (getattr(audio_msgs, name) for name in _NAMES)
        self._stamped = publisher(node, stamped, f"{prefix}/{clips or 'audio_stamped'}", _DEPTH)
        self._bare: Any = None if clips else publisher(node, bare, f"{prefix}/audio", _DEPTH)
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
