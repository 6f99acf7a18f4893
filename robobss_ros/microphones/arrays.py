"""Find the array that the settings name: a preset, a geometry file or a list of positions."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from robobss_ros.errors import InputError
from robobss_ros.microphones import parsing
from robobss_ros.microphones.geometry import Array, rotation_matrix
from robobss_ros.microphones.presets import PRESETS
from robobss_ros.settings.inputs import InputSettings

_KEYS = ("microphones", "channel_map", "channels", "rate", "device", "name")
_OTHER_BASE = re.compile(r"[-+]?(0\d+|\d+(:\d+)+)$")  # 8 or 60, or what follows a decimal comma


def load_array(settings: InputSettings) -> Array | None:
    """The array with the settings' channel map and mounting, or None if they name no array.

    `microphones` replaces the positions of the array that `array` names.
    """
    array = None
    if settings.array:
        array = read_array(settings.array, settings.microphone_frames, settings.frame_id)
    if settings.microphones:
        if len(settings.microphones) % 3:
            raise InputError("microphones must list x, y and z in metres for each microphone")
        positions = np.reshape(settings.microphones, (-1, 3))
        array = replace(array, positions=positions, measured=None) if array else Array(positions)
    if array is None:
        return None
    if settings.channel_map:
        array = replace(array, channel_map=tuple(settings.channel_map), stream_channels=0)
    if any(settings.mounting):
        if len(settings.mounting) not in (1, 3):
            raise InputError("mounting must be a yaw, or roll, pitch and yaw, in degrees")
        angles = (0.0, 0.0, *settings.mounting)[-3:]
        array = array.rotated(rotation_matrix(*np.radians(angles)))
    return array


def read_array(name: str | Path, frames: tuple[str, ...] = (), base: str = "") -> Array:
    """Read a preset or a geometry file. A URDF needs the microphones' `frames` and a `base`."""
    preset = str(name).strip().lower().replace("-", "_")
    if preset in PRESETS:
        return PRESETS[preset]
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f"array {str(name)!r} is neither a file nor a preset; "
            f"the presets are {', '.join(PRESETS)}"
        )
    suffix = path.suffix.lower()
    if suffix == ".cfg":
        from robobss_ros.microphones.odas import read_odas

        return read_odas(path)
    if suffix in (".xml", ".zip"):
        from robobss_ros.microphones import hark

        return hark.read_positions(path) if suffix == ".xml" else hark.read_transfer_functions(path)
    if suffix == ".urdf":
        from robobss_ros.microphones.frames import read_urdf

        return read_urdf(path, frames, base)
    return _read_yaml(path)


class _ArrayLoader(yaml.SafeLoader):
    """Refuses what YAML reads without a word, and not as it was meant."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            keys = [key.value.lower() for key, _ in node.value if isinstance(key.value, str)]
            if len(set(keys)) < len(keys):
                raise ValueError("it gives a key twice; keep one")
        elif isinstance(node, yaml.ScalarNode) and not node.style and _OTHER_BASE.match(node.value):
            raise ValueError(
                f"line {node.start_mark.line + 1} holds {node.value}; write numbers with decimal "
                "points, and with no leading zero or colon"
            )
        return super().construct_object(node, deep)


def _read_yaml(path: Path) -> Array:
    try:
        content: Any = yaml.load(parsing.read_bytes(path), _ArrayLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    fields = {str(k).lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
    fields = {key: value for key, value in fields.items() if value is not None}
    if not isinstance(fields.get("microphones"), list):
        raise InputError(
            f"{path} must be YAML with a list `microphones:` of [x, y, z] in metres. "
            "Other formats go by their extension: .cfg (ODAS), .xml or .zip (HARK), .urdf"
        )
    unknown = [key for key in fields if key not in _KEYS]
    if unknown:
        raise InputError(f"{path}: unknown key {unknown[0]!r}; the keys are {', '.join(_KEYS)}")
    return Array(
        parsing.points(fields["microphones"], f"{path}: microphone"),
        channel_map=parsing.whole_numbers(fields.get("channel_map", []), f"{path}: channel_map"),
        name=str(path),
        stream_channels=parsing.whole_number(fields.get("channels", 0), f"{path}: channels"),
        rate=parsing.whole_number(fields.get("rate", 0), f"{path}: rate"),
        device=parsing.text(fields.get("device", ""), f"{path}: device"),
    )
