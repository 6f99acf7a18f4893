"""Which person each utterance belongs to."""

import numpy as np

MOST_TRACKS = 64


class Persons:
    """Numbers people from 1, by their track."""

    def __init__(self, rate: int) -> None:
        self._by_track: dict[int, int] = {}
        self._count = 0

    def guess(self, track: int) -> int:
        """The person for a turn that has only begun."""
        person = self._by_track.pop(track, 0)
        if not person:
            person = self._count = self._count + 1
        self._by_track[track] = person
        if len(self._by_track) > MOST_TRACKS:
            del self._by_track[next(iter(self._by_track))]
        return person

    def identify(
        self,
        audio: np.ndarray,
        track: int,
        start: float,
        end: float,
        bearing: float,
        position: np.ndarray,
    ) -> int:
        """The person who spoke a finished utterance, from `start` to `end` in seconds.

        `bearing` is in radians in the room's frame, NaN if unknown, as seen from the robot's (2,)
        `position` in metres.
        """
        return self.guess(track)
