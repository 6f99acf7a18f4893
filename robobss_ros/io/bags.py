"""A bag as a recording: its audio on the timeline that the nodes would give it, and its motion."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from robobss_ros.ego_noise.motion import LOG_PERIOD, Motion, MotionLog, TopicReader
from robobss_ros.errors import InputError
from robobss_ros.io import bag_topics, bag_types
from robobss_ros.io.bag_reader import BagReader
from robobss_ros.io.catch_up import CatchUp, Placed
from robobss_ros.io.interface import Audio, Recording
from robobss_ros.io.messages import configured_format, format_of, payload, stamp_of
from robobss_ros.io.pcm import AudioFormat
from robobss_ros.io.timeline import StampTimeline
from robobss_ros.settings.inputs import InputSettings

_SAME_CLOCK = 2.0  # s; a stamp further than this from its time of recording is on another clock
_MARK_SPACING = 100_000_000  # ns
# Seconds of audio per second of recording. Beyond the second, a program wrote the bag at once.
_SURPLUS, _MOST_SURPLUS = 1.3, 16


class _Marks:
    """Ties the recorder's clock and the audio's stamps to the timeline, a few times a second."""

    def __init__(self) -> None:
        self._recorded, self._stamps = array("q"), array("q")
        self._ends = array("d")

    def add(self, recorded: int, end: float, stamp: int, urgent: bool) -> None:
        """Note that the audio up to `end` seconds, or `stamp`, was recorded at `recorded`."""
        if urgent or not self._ends or recorded - self._recorded[-1] >= _MARK_SPACING:
            self._ends.append(end)
            self._stamps.append(stamp)
            self._recorded.append(recorded)

    def seconds(self, recorded: int, message: Any) -> float:
        """When a message applies: at its stamp, or else when it was recorded."""
        mark = max(bisect_right(self._recorded, recorded) - 1, 0)
        on_arrival = self._ends[mark] + (recorded - self._recorded[mark]) / 1e9
        by_stamp = self._ends[mark] + ((stamp_of(message) or recorded) - self._stamps[mark]) / 1e9
        return round(by_stamp if abs(by_stamp - on_arrival) < _SAME_CLOCK else on_arrival, 9)


class Bag(Recording):
    """The audio on one topic of a bag. Opening reads it through once, to learn its length."""

    def __init__(self, paths: list[Path], settings: InputSettings) -> None:
        self.paths, self._settings = paths, settings
        self._reader = BagReader(paths)
        self._topics = self._reader.topics
        self._marks = _Marks()
        self._gaps: dict[int, int] = {}  # the samples lost before a message, by its number
        self.topic = bag_topics.audio_topic(self._topics, settings, self.name)
        audio_format, timeline, notes = self._survey()
        if audio_format.channels == 1 and (settings.array or settings.microphones):
            bag_topics.check_interleaved(self._topics, self.topic, self.name)
        super().__init__(paths, audio_format.rate, audio_format.channels, timeline.position)
        self.sample_format = audio_format.sample_format
        for note in notes:
            self.warn(f"{self.name}: {note}")
        self._warn_of_undecodable()

    def motion(self) -> Motion | None:
        log = MotionLog()
        latest: dict[str, float] = {}
        topics = bag_topics.motion_topics(self._topics, self._settings, self.warn)
        readers = {topic: TopicReader() for topic in topics}
        for topic, time, message in self._timed(topics):
            dense = any(hasattr(message, part) for part in ("velocity", "pose", "orientation"))
            if not (dense and 0 <= time - latest.get(topic, -math.inf) < LOG_PERIOD - 1e-6):
                latest[topic] = time
                log.add(time, readers[topic].read(time, message))
        return log.motion()

    def speaking(self) -> list[tuple[float, bool]]:
        topics = bag_topics.named(
            self._topics, self._settings.speaking_topic, ("std_msgs/msg/Bool",), self.warn
        )
        return [(time, bool(message.data)) for _, time, message in self._timed(topics)]

    def played(self) -> Iterator[tuple[float, Audio, int]]:
        for topic in bag_topics.named(
            self._topics, self._settings.loudspeaker_topic, bag_types.AUDIO, self.warn
        ):
            known = self._first_format(topic)
            for _, time, message in self._timed([topic]):
                data, audio_format = payload(message, known)
                yield time, audio_format.decode(data), audio_format.rate

    def transforms(self) -> list[Any]:
        topics = [name for name in self._topics if name.endswith("tf_static")]
        return [
            each for _, _, message in self._reader.messages(topics) for each in message.transforms
        ]

    def _stored(self, size: int) -> Iterator[Audio | int]:
        """Each message's audio and each gap's length, within the selected part."""
        first, last, start, samples = self.first, self.first + self.samples, 0, 0
        for number, (_, _, data, audio_format) in enumerate(self._payloads(self.topic)):
            before, samples = start + samples, len(data) // audio_format.frame_bytes
            start = before + self._gaps.get(number, 0)
            if (lost := min(start, last) - max(before, first)) > 0:
                yield lost
            if start + samples > first and start < last:
                yield audio_format.decode(data)[max(first - start, 0) : last - start]
            if start + samples >= last:
                return

    def _timed(self, topics: list[str]) -> Iterator[tuple[str, float, Any]]:
        for topic, recorded, message in self._reader.messages(topics) if topics else ():
            yield topic, self._marks.seconds(recorded, message) - self.first / self.rate, message
        self._warn_of_undecodable()

    def _warn_of_undecodable(self) -> None:
        for topic in sorted(self._reader.undecodable):
            kind = self._topics[topic].kind
            self.warn(f"{self.name}: messages on {topic} are left out, since they are no {kind}")

    def _first_format(self, topic: str) -> AudioFormat | None:
        """The first AudioInfo, which also holds for the audio before it; else the settings'."""
        for _, _, info in self._reader.messages(bag_topics.info_topics(self._topics, topic)):
            return format_of(info)
        return configured_format(self._settings)

    def _payloads(self, topic: str) -> Iterator[tuple[int, int | None, memoryview, AudioFormat]]:
        """Each audio message's time of recording, stamp, bytes and format."""
        known = self._first_format(topic)
        topics = [topic, *bag_topics.info_topics(self._topics, topic)]
        for name, recorded, message in self._reader.messages(topics):
            if name == topic:
                yield recorded, stamp_of(message), *payload(message, known)
            else:
                known = format_of(message)

    def _survey(self) -> tuple[AudioFormat, StampTimeline, list[str]]:
        """Place all of the audio, and list what is amiss with it."""
        first, count, notes = None, 0, []
        blocks: CatchUp[tuple[int, int]] = CatchUp(1)
        earliest, latest = math.inf, -math.inf
        for recorded, stamp, data, audio_format in self._payloads(self.topic):
            if first is None:
                first, blocks = audio_format, CatchUp(audio_format.rate)
                self.start_stamp = stamp or recorded
            if (audio_format.rate, audio_format.channels) != (first.rate, first.channels):
                notes.append(f"the audio changes from {first} to {audio_format}")
                break
            for item, placed in blocks.push(
                stamp, audio_format.count(len(data)), (count, recorded)
            ):
                self._note(*item, placed, first.rate)
            earliest, latest = min(earliest, recorded), max(latest, recorded)
            count += 1
        if first is None:
            raise InputError(f"{self.name} holds no audio that can be read on {self.topic}")
        for item, placed in blocks.flush():
            self._note(*item, placed, first.rate)
        timeline = blocks.timeline
        stated = self._reader.stated.get(self.topic, 0)
        if self._reader.damaged:
            notes.append(f"{', '.join(sorted(self._reader.damaged))} is cut short or damaged")
        elif count < stated and not notes:
            notes.append("a part is missing")
        share = f"{count} of {stated}" if stated else str(count)
        held = f"reading {timeline.position / first.rate:.2f} s of audio, in {share} messages"
        notes = [f"{note}; {held}" for note in notes]
        if gaps := timeline.events["gaps"]:
            lost = timeline.events["lost samples"] / first.rate
            notes.append(f"{lost:.2f} s of audio is missing in {gaps} gaps, which are left silent")
        if jumps := timeline.events["time jumps"]:
            notes.append(f"the stamps jump {jumps} times; the audio is joined end to end there")
        heard = (timeline.position - timeline.events["lost samples"]) / first.rate
        span = (latest - earliest) / 1e9
        if _SURPLUS * span + 0.5 < heard < _MOST_SURPLUS * span:
            notes.append(
                f"{heard:.1f} s of audio were recorded in {span:.1f} s. Unless it was played that "
                f"fast, several nodes published {self.topic} and their blocks are interleaved, or "
                f"it is not {first}"
            )
        return first, timeline, notes

    def _note(self, number: int, recorded: int, placed: Placed, rate: int) -> None:
        if placed.placement.lost:
            self._gaps[number] = placed.placement.lost
        self._marks.add(recorded, placed.end / rate, placed.end_stamp, any(placed.placement))
