"""Talkers around a robot that carries a rigid array. The robot turns, but drives on the spot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robobss_ros.evaluation.scene import TRUTH_RATE, Scene, timed_table
from robobss_ros.evaluation.simulation.motors import Drive, Emitter, commands, wheeled
from robobss_ros.evaluation.simulation.rooms import (
    Room,
    at_level,
    background,
    heard,
    heard_moving,
    ring,
    towards,
    turned,
)
from robobss_ros.evaluation.simulation.speech import RATE, DrySpeech, speech

DEGREES_PER_RESPONSE = 4.0
VELOCITY = ["linear_x", "angular_z"]
Body = Callable[[np.ndarray, np.random.Generator], list[Emitter]]


@dataclass(frozen=True)
class Talker:
    """A voice at an azimuth in degrees, as seen from the robot's first heading.

    It speaks from `start` to `stop` seconds, beginning with sentence `first`. With `walks_to` it
    moves along a circle to that azimuth, steadily over the whole scene.
    """

    voice: str
    azimuth: float
    distance: float = 1.5
    height: float = 0.0
    start: float = 0.0
    stop: float | None = None
    first: int = 0
    level: float = 0.0
    walks_to: float | None = None

    def says(self, seconds: float) -> DrySpeech:
        """Its dry speech over a scene of that length."""
        stop = seconds if self.stop is None else min(self.stop, seconds)
        audio, text = speech(self.voice, stop - self.start, self.first)
        samples = round(seconds * RATE)
        return DrySpeech(np.pad(audio, (round(self.start * RATE), samples))[:samples], text)

    def path(self, samples: int) -> np.ndarray:
        """Its azimuth in the room at every sample."""
        end = self.azimuth if self.walks_to is None else self.walks_to
        return np.linspace(self.azimuth, end, samples)


def _image(
    dry: np.ndarray,
    talker: Talker,
    yaw: np.ndarray,
    microphones: np.ndarray,
    room: Room,
) -> np.ndarray:
    """A talker at the microphones, through a response for every few degrees that either moves."""
    path = talker.path(len(dry))
    moved = np.cumsum(np.abs(np.diff(path, prepend=path[0])) + np.abs(np.diff(yaw, prepend=0)))
    marks = np.linspace(0, moved[-1], int(np.ceil(moved[-1] / DEGREES_PER_RESPONSE)) + 1)
    responses = [
        room.responses(
            turned(microphones, yaw[at]),
            [towards(path[at], talker.distance, talker.height)],
        )[0]
        for at in np.searchsorted(moved, marks)
    ]
    place = np.interp(moved, marks, np.arange(len(marks)))
    return at_level(heard_moving(dry, np.stack(responses), place), talker.level)


def simulate(
    talkers: Sequence[Talker],
    seconds: float,
    *,
    microphones: np.ndarray | None = None,
    room: Room | None = None,
    drives: Sequence[Drive] = (),
    snr: float | None = None,
    body: Body = wheeled,
    calibration: Sequence[Drive] = (),
    background_level: float = -25.0,
    seed: int = 0,
) -> Scene:
    """Mix a scene, on a ring of 8 microphones in the default `Room` unless told otherwise.

    Args:
        drives: the robot's commands. It turns by their `angular_z`.
        snr: a talker's power over the ego-noise's, in dB. `None` gives a silent robot.
        body: what makes the ego-noise: `motors.wheeled` or `motors.legged`.
        calibration: the commands of a second take of ego-noise, in which nobody talks.
        background_level: diffuse noise, in dB relative to a talker.
    """
    microphones = ring() if microphones is None else microphones
    room, rng, samples = (
        room or Room(),
        np.random.default_rng(seed),
        round(seconds * RATE),
    )
    velocity = commands(drives or [Drive(seconds)], samples)
    yaw = np.degrees(np.cumsum(velocity[:, 1]) / RATE)
    said = [talker.says(seconds) for talker in talkers]
    images = np.stack(
        [
            _image(dry, talker, yaw, microphones, room)
            for (dry, _), talker in zip(said, talkers, strict=True)
        ]
    )
    takes = [velocity]
    if calibration:
        takes.append(commands(calibration, round(RATE * sum(d.seconds for d in calibration))))
    noises = [at_level(background(microphones, len(t), rng), background_level) for t in takes]
    if snr is not None:
        emitters = [body(take, rng) for take in takes]
        responses = room.responses(microphones, [emitter.position for emitter in emitters[0]])
        egos = [
            np.sum(
                [heard(e.sound, h) for e, h in zip(take, responses, strict=True)],
                axis=0,
            )
            for take in emitters
        ]
        gain = float(10 ** (-snr / 20) / egos[0].std())
        noises = [noise + gain * ego for noise, ego in zip(noises, egos, strict=True)]
    rows = slice(None, None, RATE // TRUTH_RATE)
    azimuths = np.stack([(talker.path(samples) - yaw)[rows] % 360 for talker in talkers], axis=1)
    return Scene(
        rate=RATE,
        mixture=images.sum(axis=0) + noises[0],
        dry=np.stack([utterance.audio for utterance in said], axis=1),
        images=images,
        transcripts=[utterance.text for utterance in said],
        microphones=microphones,
        directions=None if np.ptp(azimuths, axis=0).any() else azimuths[0].tolist(),
        azimuths=azimuths,
        motion=timed_table(VELOCITY, velocity[rows]) if drives else None,
        calibration=noises[1] if calibration else None,
        calibration_motion=timed_table(VELOCITY, takes[1][rows]) if calibration else None,
    )
