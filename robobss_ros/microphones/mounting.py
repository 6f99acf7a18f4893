"""How an array is mounted, from the directions of someone in front and someone on the left."""

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.microphones.geometry import unit_vectors, wrapped

_SLACK = np.radians(35)  # by which the two places may miss a right angle
_STEEPEST = np.radians(70)  # of elevation, beyond which an azimuth means little
_NARROW = 0.1  # breadth over length, under which the microphones are a line from above


def find_mounting(
    positions: np.ndarray, tilt: tuple[float, float], front: np.ndarray, left: np.ndarray
) -> tuple[float, ...]:
    """The `mounting` setting, in whole degrees, that puts `front` at 0 and `left` at 90.

    `positions` are turned by the roll and pitch in `tilt` already, and the directions with them.
    A mirror image is the same as lying upside down.
    """
    roll, pitch = tilt
    plan = positions[:, :2] - positions[:, :2].mean(axis=0)
    _, (length, breadth), (axis, _) = np.linalg.svd(plan, full_matrices=False)
    if breadth < _NARROW * length:  # it hears only how far along it each talker is
        ahead, aside = unit_vectors([front, left])[:, :2] @ axis
        if not abs(ahead**2 + aside**2 - 1) < np.sin(_SLACK):
            raise InputError(
                "the two places were not in front and on the left of a level row of microphones; "
                "try again from two metres, at the array's height"
            )
        yaw = np.arctan2(aside, ahead) - np.arctan2(axis[1], axis[0])
    elif max(abs(front[1]), abs(left[1])) > _STEEPEST:
        raise InputError(
            "a talker was heard almost straight above the array. Stand further away, or if the "
            "array stands upright, give its roll and pitch, as in --set mounting=90,0,0"
        )
    else:
        apart = wrapped(left[0] - front[0])
        if abs(abs(apart) - np.pi / 2) > _SLACK:
            raise InputError(
                f"front and left were heard {abs(np.degrees(apart)):.0f} degrees apart, not 90. "
                "Try again with nothing else sounding; if it stays so, check the positions"
            )
        yaw = -front[0]
        if apart < 0:
            roll, pitch, yaw = roll - np.copysign(180, roll or -1), -pitch, -yaw
    angles = [float(angle) + 0.0 for angle in (roll, pitch, round(np.degrees(wrapped(yaw))))]
    return tuple(angles if roll or pitch else angles[2:])
