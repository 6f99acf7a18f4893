"""A recording as a schedule of things to publish: audio, references and motion."""

import heapq
import math
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from robobss_ros.ego_noise.motion import Motion, Reading, Source
from robobss_ros.io.interface import Recording
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.io.recordings import open_recording
from robobss_ros.offline.replay import motion_of
from robobss_ros.settings.nodes import AcquisitionParameters

MOTION_LEAD = 0.3
"""Seconds by which stamped motion goes out before its audio, to get through basis_manager."""
_REPEAT = 0.05  # s; a file's speeds hold until its next row, but a topic's go stale


class Event(NamedTuple):
    """Something to publish at `due`, which happened at `time`; both in seconds from the start."""

    due: float
    time: float
    topic: str
    content: Block | Reading


class Replay:
    """Opens the files that the settings name, or refuses them."""

    def __init__(self, settings: AcquisitionParameters) -> None:
        self.recording = open_recording(settings.file, settings)
        self._block_duration = settings.block_duration
        self._sounds = {"audio": self.recording}
        if settings.reference_file:
            self._sounds["reference"] = open_recording(settings.reference_file, settings)
        self.motion = motion_of(self.recording, settings.motion_file)

    @property
    def formats(self) -> dict[str, AudioFormat]:
        """The format of "audio", and of "reference" if there is one."""
        return {
            topic: AudioFormat(sound.rate, sound.channels, sound.sample_format)
            for topic, sound in self._sounds.items()
        }

    def events(self) -> Iterator[Event]:
        """One pass through the recording, in the order in which things are due."""
        schedules = [self._blocks(topic, sound) for topic, sound in self._sounds.items()]
        if self.motion:
            schedules += [self._speeds(self.motion), self._labels(self.motion)]
        within = (takewhile(lambda e: e.time < self.recording.duration, s) for s in schedules)
        return heapq.merge(*within, key=lambda event: event.due)

    def _blocks(self, topic: str, sound: Recording) -> Iterator[Event]:
        """A block is due once its last sample would have been captured. A bag's gaps stay gaps."""
        position, audio_format = 0, self.formats[topic]
        for piece in sound.pieces(max(round(self._block_duration * sound.rate), 1)):
            start = position / sound.rate
            position += piece if isinstance(piece, int) else len(piece)
            if not isinstance(piece, int):
                yield Event(position / sound.rate, start, topic, Block(piece, audio_format, None))

    def _speeds(self, motion: Motion) -> Iterator[Event]:
        ends = [*motion.time[1:].tolist(), math.inf]
        held: dict[str, float] = {}
        for (time, reading), end in zip(motion.readings(), ends, strict=True):
            if not reading.source.holds:
                if time > -MOTION_LEAD:
                    yield Event(time - MOTION_LEAD, time, "motion", reading)
                continue
            held |= reading.speeds
            time = max(time, 0.0)
            while held and time < min(end - 1e-6, self.recording.duration):
                yield Event(time - MOTION_LEAD, time, "motion", Reading(reading.source, dict(held)))
                time += _REPEAT

    def _labels(self, motion: Motion) -> Iterator[Event]:
        """A label's message has no stamp, so it is due at its own time."""
        for time, label in zip(motion.time.tolist(), motion.labels, strict=True):
            if label is not None:
                yield Event(time, time, "motion", Reading(Source.HELD, label=label))
