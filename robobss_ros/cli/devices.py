"""`robobss devices`: the capture devices, and what each supports."""

import argparse

from robobss_ros.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--presets", action="store_true", help="List the array presets instead.")


def _towards(channels: tuple[int, ...], coordinates: list[float]) -> str:
    """Where an axis points, by the microphones that lie furthest along it."""
    edge = max(coordinates) - 0.005
    furthest = [str(c) for c, value in zip(channels, coordinates, strict=True) if value > edge]
    if len(furthest) == len(channels):
        return "across the row"
    return f"{'towards channel' if len(furthest) == 1 else 'between channels'} {','.join(furthest)}"


def run(args: argparse.Namespace) -> None:
    from robobss_ros.io.device_list import list_devices
    from robobss_ros.microphones.presets import PRESETS, presets_for

    if args.presets:
        for name, array in PRESETS.items():
            mapped = array.channel_map or tuple(range(len(array.positions)))
            channels, width = ",".join(map(str, mapped)), 1000 * array.aperture
            print(f"{name:18} {width:3.0f} mm wide, channels {channels} of {array.stream_channels}")
            x, y = (_towards(mapped, values.tolist()) for values in array.positions.T[:2])
            print(f"{'':18} x points {x}, and y {y}")
        return
    devices = list_devices()
    if not devices:
        raise InputError(
            "no capture device is free. Check `arecord -l`, that this user is in the group "
            "`audio`, and that no other program holds the device"
        )
    for device in devices:
        print(f"{device.index}: {device.name}")
        print(f"   channels: up to {device.channels}")
        print(f"   rates:    {', '.join(map(str, device.rates()))} Hz; {device.rate} by default")
        print(f"   formats:  {', '.join(device.formats())}")
        if fitting := presets_for(device.name):
            print(f"   presets:  {', '.join(fitting)}")
