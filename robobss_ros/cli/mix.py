"""`robobss mix`: make test scenes from a robot's own noise, or simulate them whole."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from robobss_ros.cli import options
from robobss_ros.cli.evaluate import count
from robobss_ros.errors import InputError

if TYPE_CHECKING:
    from robobss_ros.evaluation.scene import Scene

Recipes = dict[str, Callable[[], "Scene"]]
MAX_SCENES = 1000


def _number(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}.")
        return float(text)

    return number


def _levels(text: str) -> list[float]:
    return [_number(-60, 60)(level) for level in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, type=Path, metavar="DIR", help="Gets a folder per scene.")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--noise", nargs="+", metavar="FILE", help="The robot with nobody talking: a file or a bag."
    )
    source.add_argument(
        "--simulated",
        nargs="+",
        metavar="NAME",
        help="Simulate the robot too: clean, three, walking, footfalls, wheels or bending; "
        "or people who take turns: dialogue, driving or television.",
    )
    add("--dialogue", action="store_true", help="The talkers over --noise take turns.")
    add(
        "--seconds",
        type=_number(2, 600),
        metavar="S",
        help="The length of a scene (default: 15, or 60 for a dialogue).",
    )
    add("--motion", metavar="CSV", help="The robot's motion during --noise.")
    add("--calibration", nargs="+", metavar="FILE", help="Noise to train on (default: half of it).")
    add("--calibration-motion", metavar="CSV", help="The robot's motion during --calibration.")
    for name, meaning in {
        "--speech": "Mono dry speech, a file per talker (default: the project's own).",
        "--responses": "Measured impulse responses: a file per talker, a channel per microphone.",
        "--recorded": "Speech that the robot recorded with its motors off, a file per talker.",
    }.items():
        add(name, nargs="+", default=[], metavar="FILE", help=meaning)
    for name, kind, default, unit, meaning in (
        ("--snr", _levels, "0,-5,-10", "DB,...", "Each talker's level over the noise"),
        ("--seeds", count, "1", "N", "Scenes per level, with other noise and speech"),
        ("--distance", _number(0.2, 10), "1.5", "METRES", "To talkers placed by direction"),
        ("--reverberation", _number(0, 1), "0.3", "RT60", "Of their simulated room, in seconds"),
    ):
        add(name, type=kind, default=default, metavar=unit, help=f"{meaning} (default: {default}).")
    options.add_span(parser)
    options.add_settings(parser, "array", "directions")


def _simulated(args: argparse.Namespace) -> Recipes:
    from robobss_ros.evaluation.simulation.catalogue import CATALOGUE, DIALOGUES
    from robobss_ros.microphones.arrays import load_array

    names, array = [*CATALOGUE, *DIALOGUES], load_array(options.settings_from(args))
    if unknown := sorted(set(args.simulated) - set(names)):
        raise InputError(f"No scene is called {unknown[0]!r}. Choose from {', '.join(names)}.")
    if (array or args.seconds or args.dialogue) and set(args.simulated) & set(CATALOGUE):
        options.note(f"Only {', '.join(DIALOGUES)} follow --array, --seconds and --dialogue.")
    shape = args.seconds or 60.0, array.positions if array else None
    return {
        f"{name}-{seed}": partial(CATALOGUE[name], seed)
        if name in CATALOGUE
        else partial(DIALOGUES[name], seed, *shape)
        for name in args.simulated
        for seed in range(args.seeds)
    }


def _mixed(args: argparse.Namespace) -> Recipes:
    import numpy as np

    from robobss_ros.evaluation.material import Material
    from robobss_ros.evaluation.mixing import mix
    from robobss_ros.evaluation.simulation.speech import RATE

    material = Material(options.settings_from(args), args.noise, args.start, args.end)
    voices = material.voices(
        args.speech, args.responses, args.recorded, args.distance, args.reverberation
    )
    noise = material.noise(args.motion)
    if args.calibration:
        calibration = material.noise(args.calibration_motion, args.calibration)
    elif args.calibration_motion:
        raise InputError("--calibration-motion belongs to a recording. Give --calibration too.")
    else:
        calibration, noise = noise.halves()
        options.note("The noise's first half calibrates, and its second half goes in the scenes.")
    seconds = args.seconds or (60.0 if args.dialogue else 15.0)
    if len(noise.audio) < seconds * RATE:
        options.note(f"There is noise for scenes of only {len(noise.audio) / RATE:.1f} s.")

    def scene(snr: float, seed: int) -> "Scene":
        made = mix(voices, noise, calibration, snr, seconds, seed, args.dialogue)
        azimuths = [float(np.ravel(direction)[0]) % 360 for direction in material.directions]
        turns = [replace(t, azimuth=azimuths[t.talker]) if azimuths else t for t in made.turns]
        directions = None if args.dialogue else material.directions
        return replace(made, microphones=material.positions, directions=directions, turns=turns)

    return {
        f"mix-snr{snr:g}-seed{seed}": partial(scene, snr, seed)
        for snr in args.snr
        for seed in range(args.seeds)
    }


def run(args: argparse.Namespace) -> None:
    if args.seeds * len(args.simulated or args.snr) > MAX_SCENES:
        raise InputError(f"That makes over {MAX_SCENES} scenes. Ask for fewer --seeds.")
    recipes = _simulated(args) if args.simulated else _mixed(args)
    for name in recipes:
        if (args.output / name).exists():
            raise InputError(f"{args.output / name} exists. Remove it, or choose another -o.")
    for name, make in recipes.items():
        scene = make()
        args.output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=args.output) as staging:
            print(scene.write(Path(staging, name)).rename(args.output / name))
