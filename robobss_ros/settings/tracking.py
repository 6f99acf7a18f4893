"""Settings of localisation and tracking."""

import math
from dataclasses import dataclass
from typing import Any

from robobss_ros.errors import InputError
from robobss_ros.settings.declaration import Group, as_items, setting
from robobss_ros.settings.engine import GEOMETRIC_METHODS


def _edges(item: Any) -> tuple[float, float]:
    start, end = map(float, item.split(":") if isinstance(item, str) else item)
    if not (abs(start) <= 360 and abs(end) <= 360 and (end - start) % 360):
        raise ValueError
    return start, end


def _sectors(value: Any) -> str:
    try:
        return ",".join(f"{start:g}:{end:g}" for start, end in map(_edges, as_items(value)))
    except (ValueError, TypeError):
        raise InputError(
            f"cannot read {value!r}. Give each sector as two different azimuths from -360 to 360 "
            "degrees, counter-clockwise, as in 150:210 or 330:30,90:120. YAML and `ros2 param set` "
            "read a lone 330:30 as a number, so quote it: \"'330:30'\"."
        ) from None


@dataclass(frozen=True)
class TrackingSettings(Group):
    ignored_sectors: str = setting(
        "",
        "Where no talker is sought, each counter-clockwise from one azimuth to another in the "
        "array's frame: 150:210 or 330:30,90:120. Quote a lone sector twice for `ros2 param set`: "
        "\"'-30:30'\".",
        live=True,
        methods=GEOMETRIC_METHODS,
        parse=_sectors,
    )
    elevation_limit: float = setting(
        90.0,
        "Sound from more degrees than this above or below the array's horizontal gets no track.",
        low=0,
        high=90,
        methods=GEOMETRIC_METHODS,
    )
    sensitivity: float = setting(
        0.5,
        "How readily a sound counts as speech. Higher misses fewer faint calls, and takes more "
        "other sounds for people.",
        low=0,
        high=1,
        live=True,
    )
    track_timeout: float = setting(
        60.0,
        "The longest pause, in seconds, through which a talker keeps their stream.",
        low=0.5,
        high=86400,
        live=True,
        methods=GEOMETRIC_METHODS,
    )

    @property
    def sectors(self) -> list[tuple[float, float]]:
        """`ignored_sectors` as (start, width) in radians."""
        edges = map(_edges, as_items(self.ignored_sectors))
        return [(math.radians(start), math.radians((end - start) % 360)) for start, end in edges]
