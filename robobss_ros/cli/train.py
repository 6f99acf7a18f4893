"""`robobss train`: learn the robot's own noise."""

import argparse
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
from tqdm import tqdm

from robobss_ros.cli import options
from robobss_ros.ego_noise.model import check_replaceable
from robobss_ros.ego_noise.motion import Motion, labelled
from robobss_ros.errors import InputError
from robobss_ros.io.interface import Recording
from robobss_ros.io.recordings import group_recordings, open_recording, with_recorded_frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="Sound files or bags of the robot moving. Mono files stand for one array.",
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="MODEL.npz", help="The model to write."
    )
    motion = parser.add_mutually_exclusive_group()
    motion.add_argument(
        "--motion",
        action="append",
        default=[],
        metavar="FILE",
        help="A motion CSV; repeat it, one for each recording in order. A bag brings its own.",
    )
    motion.add_argument(
        "--state",
        action="append",
        default=[],
        metavar="NAME",
        help="Name the one state that a recording holds; repeat it, one for each in order.",
    )
    options.add_span(parser)
    options.add_settings(parser, "array")


def run(args: argparse.Namespace) -> None:
    from robobss_ros.pipeline.training import train_on

    settings = options.settings_from(args)
    check_replaceable(args.output)
    groups = group_recordings(args.inputs)
    recordings = [open_recording(paths, settings, args.start, args.end) for paths in groups]
    settings = with_recorded_frames(settings, recordings[0])
    motions = _motions(args, recordings)
    seconds = sum(recording.duration for recording in recordings)
    with tqdm(total=seconds, unit="s", unit_scale=True, disable=None, leave=False) as bar:
        model, report = train_on([_Watched(each, bar) for each in recordings], motions, settings)
    model.save(args.output)
    print(report)
    print(f"Wrote {args.output} for {model.channels} microphones at {model.rate} Hz.")


def _motions(args: argparse.Namespace, recordings: list[Recording]) -> list[Motion | None]:
    from robobss_ros.offline.replay import motion_of

    given = args.motion or args.state
    if given and len(given) != len(recordings):
        option = "--motion" if args.motion else "--state"
        raise InputError(
            f"{option} is given {len(given)} times for {len(recordings)} recordings. "
            "Give it once for each, in the same order."
        )
    if args.state:
        return [labelled(name) for name in args.state]
    return [motion_of(recording, path) for recording, path in zip_longest(recordings, args.motion)]


class _Watched:
    """A recording that moves a progress bar as it is read."""

    def __init__(self, recording: Recording, bar: tqdm) -> None:
        self.name, self.duration = recording.name, recording.duration
        self.rate, self.channels = recording.rate, recording.channels
        self._recording, self._bar = recording, bar

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        for block in self._recording.blocks(size):
            yield block
            self._bar.update(len(block) / self.rate)
