"""Tell from the sound whether the robot obeys a motion command, or is stuck or switched off."""

import math
from dataclasses import dataclass

_TELLING_ANGLE = math.radians(10)  # well over the error of two sightings
_TELLING_SECONDS = 0.5  # well over the detector's lag
_STALE_SECONDS = 0.4  # without a sighting, after which the next may be somebody else's
_STILL, _MOVING_AGAIN = 0.25, 0.7  # of the commanded shift: either verdict needs clear evidence
_MEMORY, _CONTRADICTED = 0.6, 1.2  # two verdicts in a row drop a command


@dataclass
class _Anchor:
    """A sighting, and what has happened since."""

    azimuth: float
    shift: float = 0.0
    age: float = 0.0
    unseen: float = 0.0


class Obedience:
    """Compares how far talkers' azimuths should have moved with how far they were heard to."""

    def __init__(self) -> None:
        self._doubt = 0.0
        self._anchors: dict[object, _Anchor] = {}

    @property
    def stuck(self) -> bool:
        return self._doubt > _CONTRADICTED

    def reset(self) -> None:
        """The command has ended, and the next is believed again."""
        self._doubt = 0.0
        self._anchors.clear()

    def expect(self, shifts: dict[object, float], seconds: float) -> None:
        """The command would have shifted each track's azimuth so far in the last `seconds`."""
        for track, anchor in list(self._anchors.items()):
            anchor.shift += shifts.get(track, 0.0)
            anchor.age += seconds
            anchor.unseen += seconds
            if anchor.unseen > _STALE_SECONDS:
                del self._anchors[track]

    def hear(self, track: object, azimuth: float) -> None:
        """A track was surely heard at `azimuth`, in the array's frame."""
        anchor = self._anchors.setdefault(track, _Anchor(azimuth))
        anchor.unseen = 0.0
        if abs(anchor.shift) > _TELLING_ANGLE and anchor.age > _TELLING_SECONDS:
            share = math.remainder(azimuth - anchor.azimuth, math.tau) / anchor.shift
            still = share < _MOVING_AGAIN if self.stuck else abs(share) < _STILL
            self._doubt = _MEMORY * max(self._doubt, 0) + (1 if still else -1)
            self._anchors[track] = _Anchor(azimuth)
