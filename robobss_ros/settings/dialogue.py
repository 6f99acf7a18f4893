"""Settings of utterances and of whom the robot attends to."""

import math
import re
from dataclasses import dataclass
from typing import Any

from robobss_ros.errors import InputError
from robobss_ros.settings.declaration import Group, as_items, setting

MOST_MARKS = 32
_PERSON = re.compile(r"(?:voice_)?person_([1-9][0-9]{0,8})")


def person_name(person: int) -> str:
    """What a person is called in settings and on topics."""
    return f"person_{person}"


def voice_frame(person: int) -> str:
    """The TF frame of a person's voice (REP 155), which is also the frame of their utterances."""
    return f"voice_{person_name(person)}"


def person_in(mark: str) -> int:
    """The person that a mark names, or 0 if it is an azimuth."""
    return int(match[1]) if (match := _PERSON.fullmatch(mark)) else 0


def _mark(item: Any) -> str:
    if person := person_in(str(item)):
        return person_name(person)
    try:
        azimuth = float(str(item))
    except ValueError:
        azimuth = math.nan
    if not abs(azimuth) <= 360:
        raise InputError(
            f"cannot read {item!r}. Give a person, as in person_2, or an azimuth from -360 to 360 "
            "degrees."
        )
    return f"{azimuth:g}"


def _marks(value: Any) -> str:
    if len(items := as_items(value)) > MOST_MARKS:
        raise InputError(f"{len(items)} marks are too many. Give at most {MOST_MARKS}.")
    return ",".join(map(_mark, items))


def _one_mark(value: Any) -> str:
    if "," in (marks := _marks(value)):
        raise InputError(f"{value!r} names several. Give one person or one azimuth.")
    return marks


@dataclass(frozen=True)
class DialogueSettings(Group):
    utterance_pause: float = setting(
        0.12,
        "Seconds without voice activity that end an utterance. Voice activity itself outlasts "
        "speech by about 0.3 s.",
        low=0,
        high=10,
        live=True,
    )
    attend: str = setting(
        "",
        "Lock the active talker to a person, as in person_2, or to the place that now lies at an "
        "azimuth in degrees. Empty releases the lock.",
        live=True,
        parse=_one_mark,
    )
    background: str = setting(
        "",
        "Persons and places that give no utterance and are never the active talker, as in "
        "person_2,120. A place lies at its azimuth when it is added, and then stays in the room.",
        live=True,
        parse=_marks,
    )
