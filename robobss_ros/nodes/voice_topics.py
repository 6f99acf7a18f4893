"""Each person's voice as ROS4HRI lays it out (REP 155): a list, two topics and a TF frame."""

import math
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import Bool, Header

from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.microphones.geometry import unit_vectors
from robobss_ros.nodes.audio_topics import AudioOutlet
from robobss_ros.nodes.session import Separated
from robobss_ros.nodes.topics import Latest, message_class, publisher, time_message
from robobss_ros.pipeline import Utterance
from robobss_ros.settings.dialogue import person_name, voice_frame

MOST_VOICES = 8  # unless more than these speak at once
_KEPT = 60 * 10**9  # ns of silence after which a voice is no longer tracked
_PERIOD = 10**8  # ns of audio between transforms
_TF_CACHE = 9 * 10**9  # ns; tf2 warns of a transform that is 10 s older than its newest


@dataclass
class _Voice:
    audio: AudioOutlet
    is_speaking: Latest
    heard: int = 0
    """The stamp of its latest speech."""


class VoiceTopics:
    """A voice's `audio` is the stream that it last spoke in, until that holds somebody else."""

    def __init__(self, node: Node, namespace: str) -> None:
        self._node, self._namespace = node, namespace
        self._voices: dict[int, _Voice] = {}
        self._owners: dict[int, tuple[int, int]] = {}  # the person and track in each stream
        self._tracked = _optional(node, "hri_msgs/msg/IdsList", f"{namespace}/tracked", True)
        self._tf = _optional(node, "tf2_msgs/msg/TFMessage", "/tf", False)
        self._now = self._last = 0

    @property
    def subscribers(self) -> int:
        """Of the topics that name persons, but for /tf, which nearly every robot reads."""
        count = self._tracked.get_subscription_count() if self._tracked else 0
        for voice in self._voices.values():
            count += voice.audio.subscribers + voice.is_speaking.publisher.get_subscription_count()
        return count

    def announce(self) -> None:
        """Repeat the list, since libhri takes no latched messages."""
        if self._tracked:
            header = Header(stamp=time_message(self._now))
            ids = [person_name(person) for person in sorted(self._voices)]
            self._tracked.publish(self._tracked.msg_type(header=header, ids=ids))

    def publish(self, separated: Separated, mono: AudioFormat, end: int, frame_id: str) -> None:
        """Publish audio that ends at the stamp `end`, and what its last frame says."""
        self._now, talkers = end, separated.talkers
        if len(talkers.time):
            persons = talkers.persons[-1].tolist()
            self._follow(persons, talkers.tracks[-1].tolist(), talkers.active[-1].tolist())
            if not 0 <= end - self._last < _PERIOD:
                self._last = end
                self._forget(persons)
                directions = talkers.directions[-1].tolist()
                places = {person: directions[k] for k, (person, _) in self._owners.items()}
                self._locate(places, end, frame_id)
        for k, (person, _) in self._owners.items():
            if k < separated.audio.shape[1]:
                block = Block(separated.audio[:, k : k + 1], mono, separated.stamp)
                self._voices[person].audio.publish(block, voice_frame(person))

    def introduce(self, utterance: Utterance, stamp: int, frame_id: str) -> None:
        """Make sure that an utterance's frame can be looked up, now and at its `stamp`."""
        self._hear(utterance.person)
        if self._owners.get(utterance.stream, (0, 0))[1] == utterance.track:
            self._own(utterance.stream, utterance.person, utterance.track)
        azimuth, elevation = utterance.direction.tolist()
        if self._now - stamp < _TF_CACHE:
            place = [azimuth + utterance.turned, elevation]
            self._locate({utterance.person: place}, stamp, frame_id)

    def hush(self) -> None:
        """Say that nobody is speaking."""
        for voice in self._voices.values():
            voice.is_speaking.set(False)

    def clear(self) -> None:
        """Say that nobody is tracked."""
        self.hush()
        for person in list(self._voices):
            self._drop(person)

    def close(self) -> None:
        self.clear()
        for each in filter(None, (self._tracked, self._tf)):
            self._node.destroy_publisher(each)

    def _follow(self, persons: list[int], tracks: list[int], active: list[bool]) -> None:
        self._owners = {
            k: (person, track)
            for k, (person, track) in self._owners.items()
            if k < len(tracks) and track == tracks[k] and (persons[k] or not active[k])
        }
        for k, person in enumerate(persons):
            if person:
                self._hear(person)
                if persons.index(person) == k:
                    self._own(k, person, tracks[k])
        for person, voice in self._voices.items():
            voice.is_speaking.set(person in persons)

    def _own(self, stream: int, person: int, track: int) -> None:
        self._owners = {k: owner for k, owner in self._owners.items() if owner[0] != person}
        self._owners[stream] = person, track

    def _hear(self, person: int) -> None:
        if person not in self._voices:
            prefix = f"{self._namespace}/{person_name(person)}"
            speaking = Latest(self._node, Bool, f"{prefix}/is_speaking")
            self._voices[person] = _Voice(AudioOutlet(self._node, prefix), speaking)
            self.announce()
        self._voices[person].heard = self._now

    def _forget(self, speaking: list[int]) -> None:
        for person, voice in sorted(self._voices.items(), key=lambda each: each[1].heard):
            stale = abs(self._now - voice.heard) > _KEPT or len(self._voices) > MOST_VOICES
            if stale and person not in speaking:
                self._drop(person)

    def _drop(self, person: int) -> None:
        voice = self._voices.pop(person)
        self._owners = {k: owner for k, owner in self._owners.items() if owner[0] != person}
        voice.audio.close()
        self._node.destroy_publisher(voice.is_speaking.publisher)
        self.announce()

    def _locate(self, directions: dict[int, list[float]], stamp: int, frame_id: str) -> None:
        """Put each person's frame 1 m from the array, which hears no distance."""
        if not (self._tf and self._tf.get_subscription_count()):
            return
        header, transforms = Header(stamp=time_message(stamp), frame_id=frame_id), []
        for person, direction in directions.items():
            if not math.isnan(direction[0]):
                x, y, z = unit_vectors(direction).tolist()
                transforms.append(
                    TransformStamped(header=header, child_frame_id=voice_frame(person))
                )
                transforms[-1].transform.translation = Vector3(x=x, y=y, z=z)
        if transforms:
            self._tf.publish(self._tf.msg_type(transforms=transforms))


def _optional(node: Node, kind: str, topic: str, latched: bool) -> Any:
    """A publisher, or None where the message's package is not installed."""
    try:
        return publisher(node, message_class(kind), topic, 1 if latched else 100, latched)
    except ImportError:
        return None
