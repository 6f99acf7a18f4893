"""Test scenes from a robot's recorded ego-noise, with speech added at a chosen level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robobss_ros.ego_noise.motion import Motion
from robobss_ros.errors import InputError
from robobss_ros.evaluation.scene import Scene
from robobss_ros.evaluation.simulation.dialogue import repertoire, take_turns
from robobss_ros.evaluation.simulation.rooms import LEAD, Room, at_level, heard, towards
from robobss_ros.evaluation.simulation.speech import RATE, VOICES, DrySpeech, speech
from robobss_ros.evaluation.turns import LONGEST, TrueTurn, find_turns

SHORTEST = 2.0  # seconds of a scene, and of its calibration


@dataclass(frozen=True)
class Noise:
    """Ego-noise `(samples, microphones)` at `RATE`, with its motion if that is known."""

    audio: np.ndarray
    motion: Motion | None = None

    def part(self, start: int, stop: int) -> "Noise":
        """The samples from `start` to `stop`, with motion timed from the first of them."""
        return Noise(self.audio[start:stop], self.motion and self.motion.shifted(-start / RATE))

    def halves(self) -> tuple["Noise", "Noise"]:
        """One half to calibrate on and the other to test on, so that they share no sample."""
        middle = len(self.audio) // 2
        return self.part(0, middle), self.part(middle, len(self.audio))


@dataclass(frozen=True)
class TalkerInput:
    """One talker, as one of three kinds.

    With `response` `(taps, microphones)` alone, the project's speech passes through it. With
    `audio` `(samples, 1)` too, that speech does. With no response, `audio` is `(samples,
    microphones)` as the robot recorded it, and its `reference` microphone stands for dry speech.
    """

    response: np.ndarray | None = None
    audio: np.ndarray | None = None
    reference: int = 0

    def take(self, samples: int, number: int, seed: int) -> tuple[np.ndarray, np.ndarray, str]:
        """The reference `(samples,)`, the sound at the microphones and the words, if known."""
        text = ""
        if self.audio is None:
            name = VOICES[(number + seed) % len(VOICES)]
            dry, text = speech(name, samples / RATE, first=seed + number // len(VOICES))
            audio = dry[:, None]
        else:
            start = _start(len(self.audio), samples, seed)
            audio = self.audio[start : start + samples]
            audio = np.pad(audio, ((0, samples - len(audio)), (0, 0)))
        if not np.ptp(audio[:, self.reference]):
            raise InputError(f"Talker {number} is silent for all of a scene. Cut the silence out.")
        if self.response is None:
            return np.pad(audio[LEAD:, self.reference], (0, LEAD)), audio, text
        return audio[:, 0], heard(audio[:, 0], self.response), text

    def utterances(self, number: int, seed: int, rng: np.random.Generator) -> list[DrySpeech]:
        """What it can say in a dialogue, each `(samples, channels)`. Its own audio is cut up."""
        if self.audio is None:
            own = repertoire(VOICES[(number + seed) % len(VOICES)], rng)
            return [DrySpeech(audio[:, None], text) for audio, text in own]
        turns = find_turns(self.audio[:, [self.reference]], RATE)
        if not turns or max(turn.end - turn.start for turn in turns) > LONGEST:
            raise InputError(
                f"Talker {number} must pause for 0.5 s at least every {LONGEST:g} s, and be 30 dB "
                "quieter then, to be cut into turns. Give other speech."
            )
        return [DrySpeech(self.audio[turns[k].span(RATE)], "") for k in rng.permutation(len(turns))]


def _in_turns(
    voices: Sequence[TalkerInput], samples: int, seed: int
) -> tuple[list[TalkerInput], list[TrueTurn]]:
    """The voices with their speech laid out as a dialogue of `samples`."""
    rng, turns = np.random.default_rng(seed), []
    said = [voice.utterances(number, seed, rng) for number, voice in enumerate(voices)]
    tracks = [np.zeros((samples, own[0].audio.shape[1]), np.float32) for own in said]
    for talker, (audio, text), start in take_turns(said, samples / RATE, rng):
        tracks[talker][round(start * RATE) :][: len(audio)] = audio
        turns.append(
            TrueTurn(talker, round(start, 3), round(start + len(audio) / RATE, 3), text=text)
        )
    return [replace(v, audio=track) for v, track in zip(voices, tracks, strict=True)], turns


def placed(
    microphones: np.ndarray,
    bearings: Sequence[tuple[float, float]],
    distance: float,
    reverberation: float,
) -> list[np.ndarray]:
    """A response from each (azimuth, elevation) in radians, in a room that is large enough."""
    mouths = [
        towards(math.degrees(azimuth), distance * math.cos(up), distance * math.sin(up))
        for azimuth, up in bearings
    ]
    microphones = microphones - microphones.mean(axis=0)
    points, room = np.array([*mouths, *microphones]), Room(reverberation=reverberation)
    centre = np.maximum(room.centre, 0.5 - points.min(axis=0))
    size = np.maximum(room.size, centre + points.max(axis=0) + 0.6)
    room = replace(room, size=tuple(size), centre=tuple(centre))
    return [timed(response) for response in room.responses(microphones, mouths)]


def timed(response: np.ndarray) -> np.ndarray:
    """A response whose first strong path lies at `LEAD`, free of any measuring latency."""
    size = np.abs(response).max(axis=1)
    arrival = int(np.argmax(size >= 0.5 * size.max()))
    return np.pad(response, ((LEAD, 0), (0, 0)))[arrival:]


def mix(
    voices: Sequence[TalkerInput],
    noise: Noise,
    calibration: Noise,
    snr: float,
    seconds: float,
    seed: int,
    dialogue: bool = False,
) -> Scene:
    """A scene in which each talker is `snr` dB above the noise, over all microphones.

    Seed 0 starts the noise and the speech at their beginnings, and others at random. In a
    `dialogue` the talkers take turns, and their level is that while they speak.
    """
    shortest = min(len(noise.audio), len(calibration.audio)) / RATE
    if shortest < SHORTEST:
        raise InputError(
            f"That leaves {shortest:.1f} s of noise for a scene or its calibration, and each needs "
            f"{SHORTEST:g} s. Record more."
        )
    samples = min(round(seconds * RATE), len(noise.audio))
    start = _start(len(noise.audio), samples, seed)
    noise = noise.part(start, start + samples)
    power = noise.audio.var(axis=0).mean()
    if not power:
        raise InputError("The noise is silent. Record the robot with its motors running.")
    voices, turns = _in_turns(voices, samples, seed) if dialogue else (voices, [])
    dry, sounds, texts = zip(
        *(voice.take(samples, number, seed) for number, voice in enumerate(voices)), strict=True
    )
    level = snr + 10 * math.log10(power)
    images = np.stack([at_level(sound - sound.mean(axis=0), level) for sound in sounds])
    for talker, image in enumerate(images if dialogue else ()):
        image *= math.sqrt(
            sum(t.end - t.start for t in turns if t.talker == talker) * RATE / samples
        )
    return Scene(
        rate=RATE,
        mixture=images.sum(axis=0) + noise.audio,
        dry=np.stack([0.5 * signal / np.abs(signal).max() for signal in dry], axis=1),
        images=images,
        transcripts=list(texts) if all(texts) else [],
        turns=turns,
        motion=_without_yaw(noise.motion),
        calibration=calibration.audio,
        calibration_motion=_without_yaw(calibration.motion),
    )


def _without_yaw(motion: Motion | None) -> Motion | None:
    """Motion whose turns choose noise states but move no talker, as added talkers stay put."""
    if motion is None:
        return None
    renamed = {"turning" if n == "angular_z" else n: column for n, column in motion.columns.items()}
    return replace(motion, columns=renamed)


def _start(available: int, samples: int, seed: int) -> int:
    spare = max(available - samples, 0)
    return int(np.random.default_rng(seed).integers(spare + 1)) if seed else 0
