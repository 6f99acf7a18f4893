"""What is known about each frame besides its spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass
class Cues:
    """One row per frame: T frames, M microphones, K streams and S states of the noise model."""

    time: np.ndarray
    """(T,) seconds from the first sample to the middle of the frame's output."""
    states: np.ndarray
    """(T, S) bool: the states that may be sounding. S is 0 without a noise model."""
    yaw: np.ndarray
    """(T,) radians that the robot has turned counter-clockwise since the first sample."""
    position: np.ndarray
    """(T, 2) metres that it has travelled, x forward and y left as it stood at the first sample."""
    commanded: np.ndarray
    """(T,) bool: `yaw` or `position` follows a command, which the robot may not have obeyed."""
    healthy: np.ndarray
    """(T, M) bool. The other channels arrive as zeros."""
    learning: np.ndarray
    """(T,) bool: false while audio is lost or the robot speaks."""
    directions: np.ndarray
    """(T, K, 2) azimuth and elevation in the array's frame, in radians. NaN for nobody."""
    tracks: np.ndarray
    """(T, K) a number that changes when the stream's talker does. 0 for nobody.

    A stream may have a direction and no track yet, while a newcomer is on trial. It may have a
    track and no direction, for speech that cannot be placed.
    """
    speech: np.ndarray
    """(T, K) the probability that the stream's talker speaks, where a tracker says. Otherwise 0."""
    stuck: np.ndarray
    """(T,) bool: the sound contradicts the command, so the robot is taken to stand still."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | np.ndarray) -> "Cues":
        return Cues(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def join(parts: "Sequence[Cues]") -> "Cues":
        """The rows of all `parts`, in order."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Cues(*map(np.concatenate, columns))

    @staticmethod
    def blank(time: np.ndarray, channels: int, streams: int = 0, states: int = 0) -> "Cues":
        """A sound array on a robot that does not move, in any state, with nobody located."""
        frames = len(time)
        return Cues(
            time=time,
            states=np.ones((frames, states), bool),
            yaw=np.zeros(frames),
            position=np.zeros((frames, 2)),
            commanded=np.zeros(frames, bool),
            healthy=np.ones((frames, channels), bool),
            learning=np.ones(frames, bool),
            directions=np.full((frames, streams, 2), np.nan),
            tracks=np.zeros((frames, streams), np.int64),
            speech=np.zeros((frames, streams)),
            stuck=np.zeros(frames, bool),
        )
