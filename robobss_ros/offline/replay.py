"""Push a recording through a pipeline, with its motion and the robot's voice, as a node would."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np

from robobss_ros.ego_noise.motion import Motion, implausible
from robobss_ros.ego_noise.motion_file import read_motion
from robobss_ros.errors import InputError
from robobss_ros.io.interface import Recording
from robobss_ros.pipeline.output import Output
from robobss_ros.pipeline.streaming import Pipeline

_Event = tuple[float, Callable[[], None]]


def motion_of(recording: Recording, path: str | Path | None) -> Motion | None:
    """The motion in the file at `path`, or else the recording's own, for its selected part."""
    if path:
        whole, start = read_motion(path), recording.first / recording.rate
        whole.check_overlap(start + recording.duration, recording.name)
        _check_pace(whole, recording, path)
    motion = whole.shifted(-start) if path else recording.motion()
    columns = motion.columns if motion else {}
    tops = {name: np.fmax.reduce(abs(column)) for name, column in columns.items()}
    for name in implausible(tops):
        recording.warn(
            f"{name} reaches {tops[name]:.3g} in {path or recording.name}. Speeds that no robot "
            "has are ignored. If they are not per second in metres or radians, give a motion "
            "file that names the unit, as in 'angular_z (deg/s)'."
        )
    return motion


def _check_pace(motion: Motion, recording: Recording, path: str | Path) -> None:
    """Refuse times that can only be in a smaller unit than seconds, and say if they may be."""
    last, duration = motion.time[-1], recording.whole_duration
    gaps = np.diff(np.unique(motion.time))
    if not len(gaps) or last < 2 * duration or np.median(gaps) < 1:
        return
    doubt = (
        f"The motion in {path} runs to {last:.6g} s, but {recording.name} lasts {duration:.1f} s. "
        "If its times are milliseconds, head the column 'time (ms)'."
    )
    if last > 100 * duration and np.median(gaps) >= 5:
        raise InputError(f"{doubt} Otherwise cut off the rows that follow the audio.")
    recording.warn(doubt)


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
