"""Push a recording through a pipeline, with its motion and the robot's voice, as a node would."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path

from robobss_ros.ego_noise.motion import Motion
from robobss_ros.ego_noise.motion_file import read_motion
from robobss_ros.io.recording import Recording
from robobss_ros.pipeline.output import Output
from robobss_ros.pipeline.streaming import Pipeline

_Event = tuple[float, Callable[[], None]]


def motion_of(recording: Recording, path: str | Path | None) -> Motion | None:
    """The motion in the file at `path`, or else the recording's own, for its selected part."""
    if not path:
        return recording.motion()
    motion, start = read_motion(path), recording.first / recording.rate
    motion.check_overlap(start + recording.duration, recording.name)
    return motion.shifted(-start)


def replay(recording: Recording, pipeline: Pipeline, motion: Motion | None) -> Iterator[Output]:
    """Every output of `pipeline` for the recording, a second at a time, then its flush."""
    rate, position = recording.rate, 0
    events = _events(recording, pipeline, motion)
    event = next(events, None)
    for piece in recording.pieces(rate):
        position += piece if isinstance(piece, int) else len(piece)
        while event and event[0] <= position / rate:
            event[1]()
            event = next(events, None)
        yield pipeline.skip(piece) if isinstance(piece, int) else pipeline.push(piece)
    yield pipeline.flush()


def _events(recording: Recording, pipeline: Pipeline, motion: Motion | None) -> Iterator[_Event]:
    readings = motion.readings() if motion else ()
    moved = ((time, partial(pipeline.move, time, reading)) for time, reading in readings)
    spoken = [
        (time, partial(pipeline.cue, max(time, 0.0), speaking=speaking))
        for time, speaking in sorted(recording.speaking(), key=itemgetter(0))
    ]
    played = ((block[0], partial(pipeline.play, *block)) for block in recording.played())
    return heapq.merge(moved, spoken, played, key=itemgetter(0))
