"""People who take turns in a home, heard by a robot that may travel."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.evaluation.scene import Scene, timed_table
from robobss_ros.evaluation.simulation.household import SOUNDS
from robobss_ros.evaluation.simulation.motors import Drive, commands, wheeled
from robobss_ros.evaluation.simulation.robot import VELOCITY
from robobss_ros.evaluation.simulation.rooms import LEAD, Room, at_level, background, ring, towards
from robobss_ros.evaluation.simulation.speech import (
    RATE,
    VOICES,
    DrySpeech,
    calls,
    sentences,
    speech,
)
from robobss_ros.evaluation.simulation.travel import REACH, STEP, Journey, tour
from robobss_ros.evaluation.turns import TrueTurn

HOME = Room((6.6, 5.8, 2.7), (3.2, 2.8, 0.6), 0.3)
INTERRUPTIONS = 0.2  # the share of turns that begin before the last has ended
_CALIBRATION = (Drive(3.5), Drive(3.5, 0.2), Drive(3.5, 0.4), Drive(3.5, 0, 0.6))
_SECTOR = 15  # degrees either side of a television
_SPOKEN = 0.07  # the RMS of the project's speech


class Sound(NamedTuple):
    """Audio that begins at `start` seconds, from a `place` `(3,)` in the room.

    `place` is in metres from where the array starts, and `level` is a gain in dB.
    """

    audio: np.ndarray
    start: float
    place: np.ndarray
    level: float = 0.0


class ScriptLine(NamedTuple):
    """What a talker says. Talkers count from 0."""

    talker: int
    sound: Sound
    text: str = ""


def say(
    talker: int, said: DrySpeech, start: float, place: np.ndarray, level: float = 0.0
) -> ScriptLine:
    """A line, such as `say(0, sentences("john")[2], 1.5, towards(45, 2))`."""
    return ScriptLine(talker, Sound(said.audio, start, place, level), said.text)


def repertoire(voice: str, rng: np.random.Generator) -> list[DrySpeech]:
    """A voice's sentences and two of its calls, shuffled."""
    said = sentences(voice) + calls(voice)[rng.integers(2) :][:2]
    return [said[k] for k in rng.permutation(len(said))]


def take_turns(
    repertoires: Sequence[Sequence[DrySpeech]], seconds: float, rng: np.random.Generator
) -> Iterator[tuple[int, DrySpeech, float]]:
    """Who says what, from which second. Everyone speaks once before anyone speaks again."""
    remaining, turns = [cycle(each) for each in repertoires], 0
    start, end, finished = 0.0, 0.0, np.full(len(repertoires), -np.inf)
    while True:
        order = rng.permutation(len(repertoires))
        for talker in np.roll(order, order[0] == finished.argmax()).tolist():
            said = next(remaining[talker])
            if turns and rng.random() < INTERRUPTIONS:
                start += rng.uniform(0.3, 0.8) * (end - start)
            else:
                start = finished.max(initial=0) + rng.uniform(0.5, 1.8)
            start = max(start, finished[talker] + 1)
            finished[talker] = end = start + len(said.audio) / RATE
            if end > seconds - 0.3:
                if turns < len(repertoires):
                    raise InputError(
                        f"Not everyone gets a turn in {seconds:g} s. Give more --seconds."
                    )
                return
            turns += 1
            yield talker, said, start


def stage(
    lines: Sequence[ScriptLine],
    seconds: float,
    *,
    microphones: np.ndarray | None = None,
    room: Room = HOME,
    others: Sequence[Sound] = (),
    drives: Sequence[Drive] = (),
    snr: float | None = None,
    mismatch: float = 0.0,
    seed: int = 0,
) -> Scene:
    """Mix a scripted scene, on a ring of 4 microphones 64 mm wide unless told otherwise.

    The references are the direct sound at the first microphone, since no fixed filter could turn
    dry speech into what a travelling robot hears.

    Args:
        others: sounds that are nobody's turn.
        drives: the commands by which the robot travels.
        snr: the talkers' power while they speak over the ego-noise's, in dB. It also brings a
            calibration. `None` gives a silent robot.
        mismatch: the most by which a microphone's gain is off, in dB.
    """
    microphones = ring(4, 0.032) if microphones is None else microphones
    centred = microphones - microphones.mean(axis=0)
    rng, samples = np.random.default_rng(seed), round(seconds * RATE)
    velocity = commands(drives or [Drive(seconds)], samples)
    journey = Journey(room, centred, velocity)
    talkers = 1 + max(line.talker for line in lines)
    images = np.zeros((talkers, samples, len(microphones)), np.float32)
    dry = np.zeros((samples, talkers), np.float32)
    turns: list[TrueTurn] = []
    azimuths = np.zeros((len(journey.heading), talkers))
    for talker, sound, text in sorted(lines, key=lambda line: line.sound.start):
        images[talker] += journey.heard(*_played(sound))
        dry[:-LEAD, talker] += journey.direct(*_played(sound))[LEAD:]
        end, seen = (
            min(sound.start + len(sound.audio) / RATE, seconds),
            journey.azimuths(sound.place),
        )
        since = int(sound.start * RATE) // STEP if any(t.talker == talker for t in turns) else 0
        azimuths[since:, talker] = seen[since:]
        middle = float(seen[round((sound.start + end) / 2 * RATE / STEP)])
        turns.append(TrueTurn(talker, round(sound.start, 3), round(end, 3), round(middle, 1), text))
    loudness = np.mean([images[turn.talker, turn.span(RATE)].std() for turn in turns])
    takes = [(journey, velocity)]
    if snr is not None:
        rehearsed = commands(_CALIBRATION, round(RATE * sum(d.seconds for d in _CALIBRATION)))
        takes.append((Journey(room, centred, rehearsed), rehearsed))
    noises = [at_level(background(centred, len(v), rng), -30) * loudness for _, v in takes]
    if snr is not None:
        egos = [
            np.sum([way.heard(e.sound, way.carried(e.position)) for e in wheeled(v, rng)], axis=0)
            for way, v in takes
        ]
        gain = loudness * 10 ** (-snr / 20) / egos[0].std()
        noises = [noise + gain * ego for noise, ego in zip(noises, egos, strict=True)]
    mixture = sum((journey.heard(*_played(sound)) for sound in others), images.sum(0) + noises[0])
    gains = np.float32(10) ** (rng.uniform(-mismatch, mismatch, len(microphones)) / 20).astype("f4")
    return Scene(
        rate=RATE,
        mixture=mixture * gains,
        dry=dry * (0.5 / np.abs(dry).max()),
        images=images * gains,
        transcripts=[" ".join(t.text for t in turns if t.talker == k) for k in range(talkers)],
        turns=turns,
        microphones=microphones,
        azimuths=azimuths[:-1],
        motion=timed_table(VELOCITY, velocity[::STEP]) if drives else None,
        calibration=None if snr is None else noises[1] * gains,
        calibration_motion=None if snr is None else timed_table(VELOCITY, rehearsed[::STEP]),
    )


def _played(sound: Sound) -> tuple[np.ndarray, np.ndarray, int]:
    return sound.audio * 10 ** (sound.level / 20), sound.place, round(sound.start * RATE)


def dialogue(
    take: int,
    seconds: float = 60.0,
    microphones: np.ndarray | None = None,
    *,
    driving: bool = False,
    television: bool = False,
) -> Scene:
    """Three people give commands and short calls, at levels up to 6 dB apart.

    One changes place half-way. Household sounds come every 8 s or so, as loud as the people.
    """
    rng = np.random.default_rng([take, driving, television])
    voices, announcer = np.roll(VOICES[:-1], take).tolist(), VOICES[-1]
    bearings = rng.uniform(0, 360) + 72 * rng.permutation(5) + rng.uniform(-12, 12, 5)

    def place(azimuth: float) -> np.ndarray:
        nearest = REACH + 0.8 if driving else 1.2
        return towards(azimuth, rng.uniform(nearest, 2.4), rng.uniform(0.5, 1.1))

    *places, moved_to, screen = map(place, bearings)
    levels, lines, last = rng.permutation([-3.0, 0.0, 3.0]), [], 0.0
    for talker, said, start in take_turns([repertoire(v, rng) for v in voices], seconds, rng):
        if talker == 0 and start > seconds / 2 and start - last > 3:  # time enough to walk there
            places[0] = moved_to
        last = start + len(said.audio) / RATE if talker == 0 else last
        lines.append(say(talker, said, start, places[talker], levels[talker]))
    others = [
        Sound(
            _SPOKEN * SOUNDS[(take + k) % len(SOUNDS)](rng), start, place(rng.uniform(0, 360)), -3
        )
        for k, start in enumerate(np.sort(rng.uniform(0, seconds - 1, round(seconds / 8))))
    ]
    if television:
        others.append(Sound(speech(announcer, seconds, take).audio, 0.0, screen, -7))
    scene = stage(
        lines,
        seconds,
        microphones=microphones,
        room=Room(HOME.size, HOME.centre, (0.3, 0.45)[take % 2]),
        others=others,
        drives=tour(seconds, rng) if driving else (),
        snr=5 if driving else None,
        mismatch=1.5,
        seed=take,
    )
    if television:
        scene.ignored_sectors = ":".join(
            f"{(bearings[4] + e) % 360:.0f}" for e in (-_SECTOR, _SECTOR)
        )
    return scene
