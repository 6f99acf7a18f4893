"""A robot's way through a room, and the sound that it hears on that way.

Full image-source responses for every centimetre would take minutes. So the early reflections
follow the motion sample by sample, with their Doppler shift, and the rest is a diffuse tail.
"""

import math
from itertools import product

import numpy as np
import soxr

from robobss_ros.dsp.jit import kernel
from robobss_ros.evaluation.scene import TRUTH_RATE
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.rooms import Room, background, heard_moving
from robobss_ros.evaluation.simulation.speech import RATE
from robobss_ros.microphones.geometry import SPEED_OF_SOUND

STEP = RATE // TRUTH_RATE  # samples between poses
REACH = 1.0  # m from its start within which a touring robot stays
_ORDER = 2  # of the reflections that are traced
_OVERSAMPLING = 4
_TAILS = 8
_METRES_PER_TAIL = 0.25


def tour(seconds: float, rng: np.random.Generator) -> list[Drive]:
    """Commands that take a robot from place to place: it waits, turns, and drives there."""
    drives: list[Drive] = []
    place, heading = 0j, 0.0
    while sum(drive.seconds for drive in drives) < seconds:
        way = REACH * np.exp(2j * np.pi * rng.random()) - place
        turn = float(np.angle(way * np.exp(-1j * heading)))
        waiting, turning, driving = (
            math.ceil(duration * TRUTH_RATE) / TRUTH_RATE
            for duration in (rng.uniform(0.5, 3), abs(turn) / 0.6, abs(way) / rng.uniform(0.2, 0.4))
        )
        drives += [
            Drive(waiting),
            Drive(turning, angular_z=turn / turning),
            Drive(driving, linear_x=float(abs(way)) / driving),
        ]
        place, heading = place + way, heading + turn
    return drives


class Journey:
    """An array that moves through `room` at `velocity` `(samples, 2)`, in m/s and rad/s.

    Attributes:
        place: `(poses,)` metres from the start as x + iy, every `STEP` samples and past the end.
        heading: `(poses,)` radians.
    """

    def __init__(self, room: Room, microphones: np.ndarray, velocity: np.ndarray) -> None:
        self._room, self._samples = room, len(velocity)
        self._layout = microphones
        forward, turn = np.pad(velocity[::STEP], ((1, 0), (0, 0))).T / TRUTH_RATE
        self.heading = np.cumsum(turn)
        self.place = np.cumsum(forward * np.exp(1j * (self.heading - turn / 2)))
        self._microphones = np.stack([self.carried(each) for each in microphones])
        room.check(self._microphones)
        # Eyring's share of the energy that a wall reflects.
        self._volume, self._area = np.prod(room.size), 2 * np.dot(room.size, np.roll(room.size, 1))
        decay = 0.161 * self._volume / self._area
        self._reflected = math.exp(-decay / room.reverberation) if room.reverberation else 0.0

    def carried(self, point: np.ndarray) -> np.ndarray:
        """Where a point of the robot is in the room, `(poses, 3)`."""
        level = self.place + complex(*point[:2]) * np.exp(1j * self.heading)
        return np.column_stack([level.real, level.imag, np.full(len(level), point[2])])

    def azimuths(self, point: np.ndarray) -> np.ndarray:
        """Degrees `(poses,)` at which a point of the room lies in the array's frame."""
        return np.degrees(np.angle(complex(*point[:2]) - self.place) - self.heading) % 360

    def direct(self, sound: np.ndarray, source: np.ndarray, start: int = 0) -> np.ndarray:
        """As `heard`, at the first microphone and with no reflection: `(samples,)`."""
        return self._paths(sound, source, start, self._microphones[:1], 0)[:, 0]

    def heard(self, sound: np.ndarray, source: np.ndarray, start: int = 0) -> np.ndarray:
        """`sound` from sample `start` on at the microphones, `(samples, microphones)`.

        `source` is a point `(3,)`, or one for each pose. A sound keeps its level at 1 m.
        """
        self._room.check(source)
        image = self._paths(sound, source, start, self._microphones, _ORDER * (self._reflected > 0))
        if self._reflected:
            tails = self._tails(source)
            stop = min(start + len(sound) + tails.shape[1], self._samples)
            moves = np.linalg.norm(np.diff(self._microphones[0], axis=0, prepend=np.nan), axis=1)
            way = np.nancumsum(moves) / _METRES_PER_TAIL
            place = np.interp(np.arange(start, stop) / STEP, np.arange(len(way)), way)
            passed = [tails[k % _TAILS] for k in range(math.ceil(way[-1]) + 1)]
            padded = np.pad(sound, (0, tails.shape[1]))[: stop - start]
            image[start:stop] += heard_moving(padded, passed, place)
        return image

    def _paths(
        self, sound: np.ndarray, source: np.ndarray, start: int, microphones: np.ndarray, order: int
    ) -> np.ndarray:
        """The sum over image sources (Allen and Berkley, 1979) up to `order` reflections."""
        fine = soxr.resample(sound.astype(np.float32), RATE, _OVERSAMPLING * RATE)
        image = np.zeros((len(microphones), self._samples), np.float32)
        poses = slice(start // STEP, (start + len(sound) + RATE // 4) // STEP + 2)
        source = np.broadcast_to(source + self._room.centre, microphones.shape[1:])[poses]
        microphones = microphones[:, poses] + self._room.centre
        for walls in map(np.array, product(range(-order, order + 1), repeat=3)):
            if (bounces := np.abs(walls).sum()) <= order:
                mirrored = (walls + walls % 2) * self._room.size + (-1.0) ** walls * source
                distances = np.linalg.norm(microphones - mirrored, axis=-1)
                gains = self._reflected ** (bounces / 2) / distances
                delays = distances * (RATE / SPEED_OF_SOUND) + start % STEP
                _add_delayed(image, poses.start * STEP, fine, delays, gains)
        return image.T

    def _tails(self, source: np.ndarray) -> np.ndarray:
        """Late reverberation `(places, taps, microphones)`, which is the same for one source."""
        seconds, reflected = self._room.reverberation, self._reflected
        time = np.arange(round(seconds * RATE))[:, None] / RATE
        free_path = 4 * self._volume / self._area / SPEED_OF_SOUND
        envelope = np.clip(time / free_path - 1, 0, _ORDER) * 10 ** (-3 * time / seconds)
        energy = 16 * np.pi * reflected ** (_ORDER + 1) / (self._area * (1 - reflected))
        envelope *= np.sqrt(energy / np.sum(envelope**2))
        key = np.frombuffer(np.ravel(source)[:3].astype(float).tobytes(), np.uint32)
        noise = background(self._layout, _TAILS * len(time), np.random.default_rng(key), slope=0)
        return (noise.reshape(_TAILS, len(time), -1) * envelope).astype(np.float32)


@kernel
def _add_delayed(
    image: np.ndarray, first: int, fine: np.ndarray, delays: np.ndarray, gains: np.ndarray
) -> None:
    """image[m, first + n] += gain(n) · sound(n − delay(n)), each interpolated between poses."""
    for m in range(len(image)):
        for n in range(min((delays.shape[1] - 1) * STEP, image.shape[1] - first)):
            pose, share = n // STEP, n % STEP / STEP
            delay = delays[m, pose] + share * (delays[m, pose + 1] - delays[m, pose])
            gain = gains[m, pose] + share * (gains[m, pose + 1] - gains[m, pose])
            at = (n - delay) * _OVERSAMPLING
            if 0 <= at < len(fine) - 1:
                k = int(at)
                image[m, first + n] += gain * (fine[k] + (at - k) * (fine[k + 1] - fine[k]))
