"""`robobss check`: faulty channels, their order, the array's mounting, and the parameter file."""

import argparse
import itertools
import math
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from robobss_ros.atomic import check_not_input
from robobss_ros.cli import options
from robobss_ros.errors import InputError
from robobss_ros.settings import Settings

if TYPE_CHECKING:
    import numpy as np

    from robobss_ros.io.pcm import Block
    from robobss_ros.microphones.inspection import Inspection

    Take = tuple[int, int, Iterator[np.ndarray]]
    """The rate, the channels, and the blocks."""

_LISTENING = 10.0  # s from a device, unless --end says otherwise
_PATIENCE = 3.0  # s for a device's next block
_PLACES = ("in front of the robot", "on the robot's left")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="A sound file, a bag, or one mono file per microphone. With none, it listens to the "
        f"device until --end, or for {_LISTENING:.0f} s.",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="YAML",
        help="Set up a robot: hear someone in front and on the left, and write its parameters.",
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace that file.")
    for name, place in zip(("--front", "--left"), _PLACES, strict=True):
        help_text = f"A recording of someone {place}, in place of listening."
        parser.add_argument(name, type=Path, metavar="INPUT", help=help_text)
    options.add_settings(parser, "array", "device")
    options.add_span(parser)


def run(args: argparse.Namespace) -> None:
    settings = options.settings_from(args)
    if args.output or args.front or args.left:
        _set_up(settings, args)
    elif args.inputs:
        from robobss_ros.io.recordings import group_recordings

        recordings = group_recordings(args.inputs)
        for paths in recordings:
            if len(recordings) > 1:
                print(f"\n{paths[0]}")
            located, take = _read(paths, settings, args)
            print(_inspect(located, iter([take])))
    else:
        settings = _with_device(settings)
        print(_inspect(settings, iter([_listen(settings, args, "talk from several sides")])))


def _set_up(settings: Settings, args: argparse.Namespace) -> None:
    from robobss_ros.cli.robot_file import write_robot_file
    from robobss_ros.microphones.arrays import load_array
    from robobss_ros.microphones.mounting import find_mounting

    if args.inputs or bool(args.front) != bool(args.left):
        raise InputError("to set up from recordings, give one with --front and one with --left")
    if args.output:
        check_not_input(args.output)
        if args.output.is_dir() or (args.output.exists() and not args.overwrite):
            raise InputError(f"{args.output} exists; choose another -o, or add --overwrite")
    roll, pitch, _ = (0.0, 0.0, 0.0, *settings.mounting)[-3:]
    if args.front:
        located, take = _read([args.front], settings, args)
        takes = iter([take, _read([args.left], settings, args)[1]])
    else:
        located = settings = _with_device(settings)
        takes = (_listen(settings, args, f"talk {place}", ask=True) for place in _PLACES)
    if load_array(located) is None:
        raise InputError("setting up needs the microphones' positions; give --array")
    located = located.updated({"mounting": (roll, pitch, 0.0)})
    inspection = _inspect(located, takes)
    print(inspection.table())
    front, left = inspection.direction(0), inspection.direction(1)
    if inspection.fits is False:
        raise InputError("no order fits: check the positions and units")
    if front is None or left is None:
        place = _PLACES[front is not None]
        raise InputError(f"nobody was heard {place}; talk louder, with nothing else sounding")
    if len(inspection.positions) < min(3, len(inspection.channels)):
        raise InputError("too few microphones work to tell left from right; mend the faulty ones")
    mounting = find_mounting(inspection.positions, (roll, pitch), front, left)
    changes: dict[str, object] = {"mounting": mounting}
    if inspection.channel_map != inspection.channels:
        changes["channel_map"] = inspection.channel_map
        print(f"The channels are in another order: channel_map is {inspection.channel_map}.")
    if len(mounting) == 3 and mounting[0] != roll:
        print("Left and right were swapped: the array is upside down, or its channels mirrored.")
    print(f"The array's mounting is {','.join(f'{angle:g}' for angle in mounting)}.")
    if args.output:
        write_robot_file(args.output, settings.updated(changes))
        print(f"Now run: ros2 launch robobss_ros robot.launch.py params_file:={args.output}")


def _inspect(settings: Settings, takes: "Iterator[Take]") -> "Inspection":
    from robobss_ros.microphones.arrays import load_array
    from robobss_ros.microphones.channels import microphone_channels
    from robobss_ros.microphones.inspection import Inspection

    array, (rate, channels, first) = load_array(settings), next(takes)

    def blocks() -> "Iterator[Iterator[np.ndarray]]":
        yield first
        for take in takes:
            if take[:2] != (rate, channels):
                raise InputError("front and left differ in rate or channels; record both alike")
            yield take[2]

    return Inspection(blocks(), rate, microphone_channels(settings, array, channels), array)


def _read(
    paths: list[Path], settings: Settings, args: argparse.Namespace
) -> "tuple[Settings, Take]":
    from robobss_ros.io.recordings import open_recording, with_recorded_frames
    from robobss_ros.microphones.health import WINDOW

    recording = open_recording(paths, settings, args.start, args.end)
    blocks = recording.blocks(round(WINDOW * recording.rate))
    return with_recorded_frames(settings, recording), (recording.rate, recording.channels, blocks)


def _with_device(settings: Settings) -> Settings:
    """The settings with the device and the preset that are plugged in, where they name none."""
    from robobss_ros.io.device_list import find_device, list_devices
    from robobss_ros.microphones.presets import PRESETS, presets_for

    if settings.device in PRESETS:
        return settings.updated({"array": settings.array or settings.device})
    if settings.device:
        devices = [find_device(settings.device)]
        if settings.device.isdigit():  # numbers change when other devices come and go
            settings = settings.updated({"device": devices[0].lasting_name})
    if settings.array or settings.microphones or settings.microphone_frames:
        return settings
    if not settings.device:
        devices = list_devices()
    found = [(preset, device.name) for device in devices for preset in presets_for(device.name)]
    if len(found) == 1:
        options.note(f"{found[0][1]} is taken for the preset {found[0][0]}")
        return settings.updated({"array": found[0][0]})
    if settings.device:
        return settings
    if found:
        choices = "; ".join(f"{preset} for {name}" for preset, name in found)
        raise InputError(f"several presets fit ({choices}); choose with --array and --device")
    raise InputError(
        "no known array is plugged in and free; give a recording, or --device and --array. "
        f"The devices are: {'; '.join(device.name for device in devices) or 'none'}"
    )


def _listen(
    settings: Settings, args: argparse.Namespace, request: str, ask: bool = False
) -> "Take":
    """All of the device's channels, from --start to --end."""
    from robobss_ros.io.devices import Capture
    from robobss_ros.microphones.health import WINDOW

    start, end = args.start, args.end or args.start + _LISTENING
    if end <= start:
        raise InputError("give an --end after --start")
    if ask and sys.stdin.isatty():
        options.note(f"{request}, a metre or two away, for {end:g} s. Press Enter to begin")
        sys.stdin.readline()

    def blocks() -> "Iterator[Block]":
        with closing(Capture(settings.updated({"channel_map": ()}), WINDOW)) as capture:
            for index in range(math.ceil(end / WINDOW)):
                block = capture.read(_PATIENCE)
                if block is None or capture.events["reopens"]:
                    raise InputError(capture.problem or f"{capture.name} stopped delivering audio")
                if not index:  # no sooner: sounddevice discards stderr while it looks for devices
                    options.note(f"listening to {capture.name} for {end:g} s; {request}")
                if (index + 1) * WINDOW > start:
                    yield block
            if capture.events["overruns"]:
                options.note(f"the device overran {capture.events['overruns']} times")

    heard = blocks()
    first = next(heard)
    audio = (block.audio for block in itertools.chain([first], heard))
    return first.format.rate, first.format.channels, audio
