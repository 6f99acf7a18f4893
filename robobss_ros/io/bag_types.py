"""Message definitions for bags that carry none (Humble and earlier), and for the bags we write."""

from __future__ import annotations

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

PACKAGE = "audio_common_msgs/msg/"
INFO = PACKAGE + "AudioInfo"

# introlab's audio_utils, which odas_ros uses, and naoqi_driver's.
_FRAME = (
    "std_msgs/Header header\nstring format\nuint32 channel_count\nuint32 sampling_frequency\n"
    "uint32 frame_sample_count\nuint8[] data"
)
_OTHERS = {
    "audio_utils/msg/AudioFrame": _FRAME,
    "audio_utils_msgs/msg/AudioFrame": _FRAME,
    "naoqi_bridge_msgs/msg/AudioBuffer": "std_msgs/Header header\nuint16 frequency\n"
    "uint8[] channel_map\nint16[] data",
}
STAMPED_AUDIO = (PACKAGE + "AudioDataStamped", PACKAGE + "AudioStamped", *_OTHERS)
AUDIO = (*STAMPED_AUDIO, PACKAGE + "AudioData", PACKAGE + "Audio")
NEEDS_INFO = (PACKAGE + "AudioDataStamped", PACKAGE + "AudioData")

_ROS_DRIVERS = {
    "AudioData": "uint8[] data",
    "AudioDataStamped": "std_msgs/Header header\nAudioData audio",
    "AudioInfo": "uint8 channels\nuint32 sample_rate\nstring sample_format\nuint32 bitrate\n"
    "string coding_format",
}
_MGONZS13 = {
    "AudioData": "float32[] float32_data\nint32[] int32_data\nint16[] int16_data\n"
    "int8[] int8_data\nuint8[] uint8_data",
    "AudioInfo": "int32 format\nint32 channels\nint32 rate\nint32 chunk",
    "Audio": "AudioData audio_data\nAudioInfo info",
    "AudioStamped": "std_msgs/Header header\nAudio audio",
}


def standard_types(mgonzs13: bool = False) -> Typestore:
    """ROS 2's common interfaces, and one of the two packages named audio_common_msgs."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, definition in (_MGONZS13 if mgonzs13 else _ROS_DRIVERS).items():
        store.register(get_types_from_msg(definition, PACKAGE + name))
    for kind, definition in _OTHERS.items():
        store.register(get_types_from_msg(definition, kind))
    return store


def types_for(kind: str, definition: str) -> list[Typestore]:
    """What may decode the type `kind`. Without its .msg `definition`, a name can mean two types."""
    if not definition:
        name = kind.removeprefix(PACKAGE)
        packages = [own is _MGONZS13 for own in (_ROS_DRIVERS, _MGONZS13) if name in own]
        return [standard_types(mgonzs13) for mgonzs13 in packages or [False]]
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, kind))
    return [store]
