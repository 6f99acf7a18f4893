"""Where one talker is: an extended Kalman filter in modified polar coordinates.

The state is the talker's bearing in the room, its rate as they walk, and one over their
distance (Aidala and Hammel, IEEE TAC 1983). The robot's own travel shifts the bearing by the
sideways step over the distance, which is how the distance becomes known. Angles are radians.
"""

import math

import numpy as np

_SIGHTING = (
    math.radians(5.0) ** 2
)  # the variance of a sure sighting; neighbours in time share errors
_SWAY = math.radians(1.5) ** 2  # variance that a standing talker's bearing gains a second
_ACCELERATION = math.radians(7.0) ** 2  # the same for their angular speed
_COASTING_SECONDS, _PAUSE_SECONDS = 1.5, 0.6  # a walk fades over the first, and ends after a pause
_NEARNESS, _NEARNESS_SPREAD, _NEAREST, _FURTHEST = 0.55, 0.3, 2.5, 0.1  # per metre
_ODOMETRY = math.radians(3) ** 2  # variance gained with each radian turned or metre driven
_GATE, _WIDEST_GATE = math.radians(16.0), math.radians(32)


def angle_between(a: float, b: float) -> float:
    return abs(math.remainder(a - b, math.tau))


class Track:
    """A `bearing` of NaN stands for speech whose direction is unknown.

    Attributes:
        number: 0 until there is enough `evidence`, in seconds of sure speech.
        speaks: the probability that they speak now.
        silent: seconds since they last did.
        stream: the one that they had last, or −1.
    """

    def __init__(self, bearing: float) -> None:
        self.number, self.stream = 0, -1
        self.speaks = self.silent = self.evidence = self.elevation = 0.0
        self.heights: np.ndarray | float = 0.0
        self.bearing, self._speed, self._nearness = bearing, 0.0, _NEARNESS
        self._covariance = np.diag([4 * _SIGHTING, _ACCELERATION / 2, _NEARNESS_SPREAD**2])

    @property
    def gate(self) -> float:
        """How far from `bearing` they are sought."""
        return min(_GATE + 1.5 * math.sqrt(self._covariance[0, 0]), _WIDEST_GATE)

    def shift(self, step: complex) -> float:
        """How far the bearing turns when the robot makes this `step`, as x + iy in the room."""
        return -self._nearness * self._seen(step).imag

    def predict(self, seconds: float, turn: float, step: complex) -> None:
        """Move on by `seconds`, in which the robot has turned and made a `step`."""
        self.silent += seconds
        covariance, walking = self._covariance, self.silent < _PAUSE_SECONDS
        if walking or step or self._speed:
            keep, seen = math.exp(-seconds / _COASTING_SECONDS) * walking, self._seen(step)
            closing = 1 + self._nearness * seen.real
            change = np.array([[closing, seconds, -seen.imag], [0, keep, 0], [0, 0, closing**2]])
            self._covariance = covariance = change @ covariance @ change.T
            self.bearing += seconds * self._speed + self.shift(step)
            self._nearness = min(self._nearness * closing, _NEAREST)
            self._speed *= keep
            covariance[1, 1] += walking * seconds * _ACCELERATION
            covariance[2, 2] += 0.003 * abs(step)
        covariance[0, 0] += seconds * _SWAY * (1 if walking else 0.3) + _ODOMETRY * (
            abs(turn) + abs(step)
        )

    def observe(self, bearing: float, certainty: float) -> None:
        covariance = self._covariance
        gain = covariance[0] / (covariance[0, 0] + _SIGHTING / certainty**2)
        change = (gain * math.remainder(bearing - self.bearing, math.tau)).tolist()
        self.bearing += change[0]
        self._speed += change[1]
        self._nearness = min(max(self._nearness + change[2], _FURTHEST), _NEAREST)
        covariance -= gain[:, None] * covariance[0]

    def _seen(self, step: complex) -> complex:
        """A `step` as its part towards the talker, plus i times its part to their left."""
        return step * complex(math.cos(self.bearing), -math.sin(self.bearing)) if step else 0j
