"""What a pipeline returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from robobss_ros.cues import Cues


@dataclass
class Talkers:
    """Who is in each of K streams, with one row for each of T frames."""

    time: np.ndarray
    """(T,) seconds from the input's first sample."""
    directions: np.ndarray
    """(T, K, 2) azimuth and elevation in the array's frame, in radians. NaN where unknown."""
    tracks: np.ndarray
    """(T, K) a number that changes when the stream's talker does. 0 where unknown."""
    active: np.ndarray
    """(T, K) bool: the stream holds speech."""
    yaw: np.ndarray
    """(T,) radians that the robot has turned counter-clockwise since the first sample."""
    position: np.ndarray
    """(T, 2) metres that it has travelled, x forward and y left as it stood at the first sample."""
    persons: np.ndarray
    """(T, K) the likely person of the turn under way. 0 between turns, and for background."""
    attended: np.ndarray
    """(T,) the active talker's stream, which stays so through silence. -1 is none."""

    @staticmethod
    def of(cues: Cues, active: np.ndarray) -> "Talkers":
        """With nobody recognised or attended to yet."""
        persons, attended = np.zeros(active.shape, np.int64), np.full(len(active), -1)
        known = cues.time, cues.directions, cues.tracks, active, cues.yaw, cues.position
        return Talkers(*known, persons, attended)

    def __getitem__(self, rows: slice | np.ndarray) -> "Talkers":
        return Talkers(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Utterance:
    """One person's turn, or up to 12 s of it, from just before the speech to just after."""

    start: int
    """The index of its first sample at the processing rate, on the input's own timeline."""
    audio: np.ndarray
    """(samples,) float32."""
    stream: int
    track: int
    person: int
    """Counted from 1."""
    direction: np.ndarray
    """(2,) azimuth and elevation in the array's frame at its middle, in radians. NaN if unknown."""
    attended: bool = True
    """Whether it is the active talker's."""
    turned: float = 0.0
    """Radians that the robot turned counter-clockwise between its start and its middle."""


@dataclass
class Output:
    """The next stretch of every stream. It may be empty."""

    start: int
    """The index of its first sample at the processing rate, on the input's own timeline."""
    audio: np.ndarray
    """(samples, streams) float32."""
    talkers: Talkers
    utterances: list[Utterance] = field(default_factory=list)
    """Those that were finished meanwhile, if the pipeline was asked for them."""

    @staticmethod
    def empty(start: int, streams: int) -> "Output":
        talkers = Talkers.of(Cues.blank(np.zeros(0), 0, streams), np.zeros((0, streams), bool))
        return Output(start, np.zeros((0, streams), np.float32), talkers)

    @staticmethod
    def join(parts: "Sequence[Output]") -> "Output":
        """Consecutive outputs as one."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part.talkers).values() for part in parts), strict=True)
        audio = np.concatenate([part.audio for part in parts])
        utterances = [each for part in parts for each in part.utterances]
        return Output(parts[0].start, audio, Talkers(*map(np.concatenate, columns)), utterances)
