"""Whom the robot attends to, and who is only background.

Of those who are speaking, the one who has talked least of late is attended to. So a newcomer
interrupts, and a television gives way to anyone and cannot take their turn back.
"""

import cmath
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from robobss_ros.errors import InputError
from robobss_ros.pipeline.turns import Frame, Turn
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import as_items
from robobss_ros.settings.dialogue import person_in, person_name

_PERSISTENT, _MOST_TALK = 15.0, 30.0  # s of talk, less the pauses since
_HEAD_START = 0.25  # s by which a talker must have talked less, to interrupt
_NEAR = math.radians(18)
_DISTANCE = 2.0  # m at which a place is taken to lie, since an array hears no distance
_STEP, _TURN = 0.05, math.radians(3)  # m and radians that count as the robot having moved


class Place:
    """A spot in the room. While the robot moves, a source there corrects where it is.

    Points in the room's plane are complex numbers.
    """

    def __init__(self, azimuth: float, frame: Frame) -> None:
        self._put(azimuth, frame)

    def find(self, frame: Frame, streams: Collection[int]) -> int | None:
        """The one of `streams` whose talker is there, if any."""
        position = complex(*frame.position)
        azimuth = cmath.phase(self._point - position) - frame.yaw
        misses = (
            (abs(math.remainder(frame.directions[k][0] - azimuth, math.tau)), k) for k in streams
        )
        _, stream = min((each for each in misses if each[0] < _NEAR), default=(0, None))
        moved = abs(position - self._seen_from) > _STEP or abs(frame.yaw - self._yaw) > _TURN
        if stream is not None and moved:
            self._put(frame.directions[stream][0], frame)
        return stream

    def _put(self, azimuth: float, frame: Frame) -> None:
        self._seen_from, self._yaw = complex(*frame.position), frame.yaw
        self._point = self._seen_from + cmath.rect(_DISTANCE, azimuth + frame.yaw)


@dataclass
class Standing:
    """In how many of a turn's frames each thing was so."""

    frames: int = 0
    in_background_place: int = 0
    in_locked_place: int = 0
    overruled: int = 0
    """It went on and on, while somebody else was attended to."""


class Attention:
    """Follows `attend` and `background`, frame by frame."""

    def __init__(self, settings: Settings) -> None:
        self.stream = 0
        """The stream attended to, which stays so through silence. -1 is none."""
        self._frame = Frame(0, [], [], [], 0.0, [0.0, 0.0])
        self._rate = settings.rate
        self._talk: dict[tuple[int, int], float] = {}  # by stream and track
        self._lock: dict[str, int | Place] = {}
        self._background: dict[str, int | Place] = {}
        self.configure(settings)

    def configure(self, settings: Settings, relock: bool = False) -> None:
        """Marks that were there stay where they are in the room, but for the lock if `relock`."""
        self._lock = self._marks(settings.attend, {} if relock else self._lock)
        self._background = self._marks(settings.background, self._background)

    def rename(self, persons: Mapping[int, int]) -> None:
        """Move each mark on a newcomer's number to the known person that they proved to be."""
        for marks in self._lock, self._background:
            for text, mark in marks.items():
                marks[text] = mark if isinstance(mark, Place) else persons.get(mark, mark)

    @property
    def silenced(self) -> set[int]:
        """The persons who are marked as background."""
        return {mark for mark in self._background.values() if not isinstance(mark, Place)}

    def persistent(self) -> list[float]:
        """The azimuth in radians, or NaN, of each source that goes on and on and is unmarked."""
        directions = self._frame.directions
        return [directions[k][0] for (k, _), talk in self._talk.items() if talk >= _PERSISTENT]

    def step(self, frame: Frame, turns: Mapping[Turn, tuple[int, Standing]]) -> dict[int, int]:
        """Attend to one of the `turns` under way, each given with its person and its standing.

        Returns the person in each stream that has a turn and is not background.
        """
        seconds, self._frame = (frame.now - self._frame.now) / self._rate, frame
        marked = _streams_at(self._background, frame, range(len(frame.tracks)))
        locked = _streams_at(self._lock, frame, [turn.stream for turn in turns])
        persons = {
            turn.stream: person
            for turn, (person, _) in turns.items()
            if turn.stream not in marked and person not in self._background.values()
        }
        talk = self._count_talk(frame, persons, seconds)
        eligible = [
            k for k in persons if not self._lock or k in locked or persons[k] in self._lock.values()
        ]
        if eligible:
            self.stream = min(eligible, key=lambda k: talk[k] - _HEAD_START * (k == self.stream))
        elif self.stream >= len(talk) or any(turn.stream == self.stream for turn in turns):
            self.stream = -1
        for turn, (_, standing) in turns.items():
            standing.frames += 1
            standing.in_background_place += turn.stream in marked
            standing.in_locked_place += turn.stream in locked
            standing.overruled += turn.stream != self.stream and talk[turn.stream] >= _PERSISTENT
        return persons

    def is_background(self, person: int, standing: Standing) -> bool:
        """Whether a finished turn gives no utterance. Passing a marked place is not enough."""
        placed = 2 * standing.in_background_place > standing.frames
        return placed or person in self._background.values()

    def attended(self, person: int, standing: Standing) -> bool:
        """Whether a finished turn was the active talker's. An interrupted one still is."""
        if self._lock:
            return person in self._lock.values() or 3 * standing.in_locked_place > standing.frames
        return 2 * standing.overruled <= standing.frames

    def _marks(self, text: str, kept: Mapping[str, int | Place]) -> dict[str, int | Place]:
        return {
            mark: kept.get(mark) or person_in(mark) or Place(math.radians(float(mark)), self._frame)
            for mark in as_items(text)
        }

    def _count_talk(self, frame: Frame, speaking: Collection[int], seconds: float) -> list[float]:
        """Each stream's seconds of talk, less the pauses since."""
        talk = {}
        for k, track in enumerate(frame.tracks):
            change = seconds if k in speaking else -seconds
            talk[k, track] = min(max(self._talk.get((k, track), 0) + change, 0), _MOST_TALK)
        self._talk = talk
        return list(talk.values())


def check_persons(old: Settings, new: Settings, known: Collection[int]) -> None:
    """Refuse a mark that is added on a person who is not `known`."""
    before = as_items(f"{old.attend},{old.background}")
    for mark in as_items(f"{new.attend},{new.background}"):
        if mark not in before and person_in(mark) not in (0, *known):
            names = ", ".join(map(person_name, sorted(known)[-5:]))
            remedy = f"The newest are {names}" if known else "Nobody has spoken yet"
            raise InputError(
                f"{mark} has not been heard, or has been forgotten. {remedy}; or give an azimuth."
            )


def check_marks(settings: Settings, located: bool) -> None:
    """Refuse marks that could have no effect, or that would leave nobody to attend to."""
    if settings.attend and settings.attend in as_items(settings.background):
        raise InputError(f"{settings.attend} is in both attend and background. Take it out of one.")
    marks = as_items(f"{settings.attend},{settings.background}")
    if not located and not all(map(person_in, marks)):
        raise InputError(
            "attend and background can take an azimuth only where talkers are located. Set array "
            "and a method that uses it, such as auto, or name a person."
        )


def _streams_at(
    marks: Mapping[str, int | Place], frame: Frame, streams: Collection[int]
) -> list[int | None]:
    return [mark.find(frame, streams) for mark in marks.values() if isinstance(mark, Place)]
