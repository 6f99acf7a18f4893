"""Stretches of speech that live `auto` lists when nobody is there.

    python -m benchmarks.phantoms SOUND... [--minutes N] [--sensitivity S]...

The sounds are files of anything but speech that the model was not trained on.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.measure import table, write_results
from robobss_ros.evaluation.simulation import motors
from robobss_ros.evaluation.simulation.rooms import Room, at_level, background, heard, ring, towards
from robobss_ros.evaluation.simulation.speech import RATE
from robobss_ros.offline.tables import SpeechList
from robobss_ros.pipeline import Pipeline
from robobss_ros.settings import Settings

SCENE_SECONDS, LONGEST_SOUND = 120, 15
OWN_NOISE = "the robot's own noise"


def scene(take: int, clips: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The microphones' positions, what they hear, and the name of the sound in each second."""
    rng, samples = np.random.default_rng(take), SCENE_SECONDS * RATE
    microphones = ring(8, 0.1) if take % 3 == 2 else ring(4, 0.032)
    drives = [
        motors.Drive(rng.uniform(2, 8), *rng.permutation([0, rng.uniform(0.2, 0.6) * (k % 2)]))
        for k in range(40)
    ]
    body = (motors.wheeled, motors.legged)[take % 2](motors.commands(drives, samples), rng)
    places = [
        towards(rng.uniform(0, 360), rng.uniform(1, 2), rng.uniform(-0.8, 0.6)) for _ in "abc"
    ]
    room = Room(reverberation=rng.uniform(0.25, 0.5))
    responses = room.responses(microphones, [*places, *(part.position for part in body)])
    audio = at_level(sum(map(heard, (part.sound for part in body), responses[3:])), -8)
    audio += 0.02 * background(microphones, samples, rng)
    names, second = [OWN_NOISE] * SCENE_SECONDS, 1
    while second < SCENE_SECONDS - LONGEST_SOUND:
        name = str(rng.choice(list(clips)))
        start = rng.integers(max(len(clips[name]) - LONGEST_SOUND * RATE, 1))
        clip = clips[name][start : start + LONGEST_SOUND * RATE]
        sound = at_level(heard(clip, responses[rng.integers(3)]), rng.uniform(-8, 2))
        audio[second * RATE :][: len(sound)] += sound
        lasting = len(sound) // RATE + 1
        names[second : second + lasting] = [name] * lasting
        second += lasting + int(rng.integers(6))
    return microphones, 0.03 * audio, names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", type=Path, nargs="+")
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--sensitivity", type=float, action="append")
    args = parser.parse_args()
    clips = {}
    for path in args.sounds:
        audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
        clips[f"{path.parent.name}/{path.stem}"] = soxr.resample(audio[:, 0], rate, RATE)
    counts = {each: Counter[str]() for each in args.sensitivity or [Settings().sensitivity]}
    for take in range(args.minutes * 60 // SCENE_SECONDS):
        microphones, audio, names = scene(take, clips)
        for sensitivity, count in counts.items():
            changes = {"microphones": microphones.ravel(), "sensitivity": sensitivity}
            pipeline = Pipeline(Settings().updated(changes), RATE, len(microphones))
            listed = SpeechList(pipeline.setup.framing.hop / RATE)
            listed.add(pipeline.push(audio).talkers)
            count.update(names[int(stretch.start)] for stretch in listed.stretches)
    write_results(
        "phantoms",
        "Phantoms",
        f"Stretches of speech that live `auto` lists in {args.minutes} minutes with nobody there, "
        "and with no noise model or motion. A simulated robot on wheels or legs starts and stops "
        f"every few seconds. Meanwhile {len(clips)} recorded sounds play in turn, each many times "
        "over, up to 10 dB above its noise. Two thirds of the time is on 4 microphones 64 mm "
        "apart, and the rest on a ring of 8.",
        table(
            ["`sensitivity`", "Phantoms", "During"],
            [
                [each, count.total(), ", ".join(f"{name} {n}" for name, n in count.most_common())]
                for each, count in counts.items()
            ],
        ),
        arguments="SOUND...",
    )


if __name__ == "__main__":
    main()
