"""Commercial arrays, each in its vendor's own axes and with the channel map of its stream."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from robobss_ros.microphones.geometry import Array


def _planar(name: str, millimetres: list[tuple[float, float]], **stream: Any) -> Array:
    positions = np.pad(np.array(millimetres, dtype=np.float64), ((0, 0), (0, 1))) / 1000
    return Array(positions, name=name, **stream)


_NEAR, _FAR = 20.091, 48.504  # the MATRIX Creator's octagon

# fmt: off
_ARRAYS = (
    _planar(
        "respeaker_usb", [(-32, 0), (0, -32), (32, 0), (0, 32)],
        channel_map=(1, 2, 3, 4), stream_channels=6, rate=16000, device="ReSpeaker",
        remedy="flash the 6-channel firmware (6_channels_firmware.bin), since the 1-channel "
        "firmware hides the microphones",
    ),
    _planar(
        "respeaker_4_hat", [(-40.5, 0), (0, 40.5), (40.5, 0), (0, -40.5)],
        stream_channels=4, rate=16000, device="seeed-4mic",
    ),
    _planar(
        "respeaker_6_hat",
        [(-23.2, 40.1), (-46.3, 0), (-23.2, -40.1), (23.2, -40.1), (46.3, 0), (23.2, 40.1)],
        channel_map=tuple(range(6)), stream_channels=8, rate=16000, device="seeed-8mic",
        rotates=True,
    ),
    _planar(
        "respeaker_xvf3800", [(33, -33), (33, 33), (-33, 33), (-33, -33)],
        channel_map=(2, 3, 4, 5), stream_channels=6, rate=16000, device="XVF3800",
        remedy="flash the 6-channel firmware, since the 2-channel firmware hides the microphones",
    ),
    _planar(
        "matrix_creator",
        [(_NEAR, -_FAR), (-_NEAR, -_FAR), (-_FAR, -_NEAR), (-_FAR, _NEAR),
         (-_NEAR, _FAR), (_NEAR, _FAR), (_FAR, _NEAR), (_FAR, -_NEAR)],
        stream_channels=8, rate=48000, device="MATRIXIO",
    ),
    _planar(
        "matrix_voice",
        [(0, 0), (-38.133, 3.576), (-20.980, 32.043), (11.971, 36.381),
         (35.908, 13.323), (32.805, -19.767), (4.999, -37.972), (-26.571, -27.584)],
        stream_channels=8, rate=48000, device="MATRIXIO",
    ),
    _planar(
        "minidsp_uma8", [(0, 0), (0, 43), (37, 21), (37, -21), (0, -43), (-37, -21), (-37, 21)],
        channel_map=tuple(range(7)), stream_channels=8, rate=48000, device="micArray",
        remedy="flash the RAW firmware, since the DSP firmware hides the microphones",
    ),
    _planar(
        "minidsp_uma16",
        [(21, -63), (63, -63), (21, -21), (63, -21), (21, 21), (63, 21), (21, 63), (63, 63),
         (-63, 63), (-21, 63), (-63, 21), (-21, 21),
         (-63, -21), (-21, -21), (-63, -63), (-21, -63)],
        stream_channels=16, device="UMA16",
    ),
    _planar(
        "ps3_eye", [(0, -30), (0, 10), (0, -10), (0, 30)],
        stream_channels=4, device="Camera-B4",
    ),
    _planar(
        "pepper", [(-26.7, 34.3), (-26.7, -34.3), (31.3, 34.3), (31.3, -34.3)],
        stream_channels=4, rate=48000,
    ),
)
# fmt: on

PRESETS = {array.name: array for array in _ARRAYS}

# Products whose name holds another preset's `device`, or lacks their own. "" has no preset.
_OTHER_NAMES = {
    r"XVF3800": "respeaker_xvf3800",
    r"ReSpeaker[ _]?Lite": "",
    r"micArray16|UMA-?16": "minidsp_uma16",
}


def presets_for(device: str) -> list[str]:
    """The presets that a device of this name may be."""
    for pattern, preset in _OTHER_NAMES.items():
        if re.search(pattern, device, re.IGNORECASE):
            return [preset] if preset else []
    return [name for name in PRESETS if is_named_like(device, name)]


def is_named_like(device: str, preset: str) -> bool:
    """Whether a device's name holds the preset's, which those of its maker's other arrays may."""
    own = PRESETS[preset].device
    return bool(own) and own.casefold() in device.casefold()
