"""Audio from the messages of either audio_common_msgs, of audio_utils and of naoqi_driver.

Messages are read by their fields alone, so rclpy's classes and those of a bag both work.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.settings.inputs import InputSettings

# PortAudio's format codes, with the field of mgonzs13's AudioData that each one fills.
PORTAUDIO_FORMATS = {
    1: ("F32LE", "float32_data"),
    2: ("S32LE", "int32_data"),
    8: ("S16LE", "int16_data"),
    16: ("S8", "int8_data"),
    32: ("U8", "uint8_data"),
}
_FRAME_FORMATS = {
    "signed_8": "S8",
    "unsigned_8": "U8",
    "signed_16": "S16LE",
    "signed_24": "S24LE",
    "signed_padded_24": "S24_32LE",
    "signed_32": "S32LE",
    "float": "F32LE",
    "double": "F64LE",
}
_PEPPER = [3, 5, 0, 2]  # naoqi's codes in the preset's order: rear left and right, then front
NO_FORMAT = (
    "the audio comes with no AudioInfo, so its format is unknown; set input_rate, input_channels "
    "and input_format, as in input_rate=16000 input_channels=6 input_format=S16LE"
)


def stamp_of(message: Any) -> int | None:
    """The header's stamp in nanoseconds, or None if the message has no header."""
    if not hasattr(message, "header"):
        return None
    return int(message.header.stamp.sec) * 1_000_000_000 + int(message.header.stamp.nanosec)


def format_of(info: Any) -> AudioFormat:
    """The format that an AudioInfo describes. Compressed audio is refused."""
    if hasattr(info, "chunk"):
        if info.format not in PORTAUDIO_FORMATS:
            raise InputError(
                f"the audio has PortAudio's format {info.format}; "
                "capture with format 1 (float), 2 (32-bit) or 8 (16-bit)"
            )
        return AudioFormat(int(info.rate), int(info.channels), PORTAUDIO_FORMATS[info.format][0])
    if info.coding_format.lower() not in ("wave", "wav", "pcm", "raw"):
        raise InputError(
            f"the audio is coded as {info.coding_format!r}, not as PCM; "
            "run audio_capture with format:=wave"
        )
    return AudioFormat(int(info.sample_rate), int(info.channels), info.sample_format)


def configured_format(settings: InputSettings) -> AudioFormat | None:
    """The format that the settings give for audio with no AudioInfo, if they give all of it."""
    if settings.input_rate and settings.input_channels and settings.input_format:
        return AudioFormat(settings.input_rate, settings.input_channels, settings.input_format)
    return None


def payload(message: Any, known: AudioFormat | None) -> tuple[memoryview, AudioFormat]:
    """A message's bytes and their format, which is `known` unless the message carries its own."""
    body = getattr(message, "audio", message)
    if hasattr(body, "info"):
        own = format_of(body.info)
        samples = getattr(body.audio_data, PORTAUDIO_FORMATS[body.info.format][1])
        return memoryview(samples).cast("B"), own
    if hasattr(body, "channel_count"):
        if body.format not in _FRAME_FORMATS:
            raise InputError(
                f"the audio has the format {body.format!r}; "
                f"capture with one of {', '.join(_FRAME_FORMATS)}"
            )
        own = AudioFormat(body.sampling_frequency, body.channel_count, _FRAME_FORMATS[body.format])
        return memoryview(body.data), own
    if hasattr(body, "frequency"):
        return _naoqi_payload(body)
    if known is None:
        raise InputError(NO_FORMAT)
    if hasattr(body, "int16_data"):
        filled = max((getattr(body, field) for _, field in PORTAUDIO_FORMATS.values()), key=len)
        return memoryview(filled).cast("B"), known
    return memoryview(body.data), known


def _naoqi_payload(buffer: Any) -> tuple[memoryview, AudioFormat]:
    places = list(buffer.channel_map if hasattr(buffer, "channel_map") else buffer.channelMap)
    own, samples = AudioFormat(buffer.frequency, len(places)), np.asarray(buffer.data, "<i2")
    if places != _PEPPER and sorted(places) == sorted(_PEPPER) and own.count(samples.nbytes):
        samples = samples.reshape(-1, 4)[:, [places.index(place) for place in _PEPPER]].ravel()
    return samples.data.cast("B"), own


def unpack(message: Any, known: AudioFormat | None) -> Block:
    """Decode an AudioData, AudioDataStamped, Audio or AudioStamped."""
    data, audio_format = payload(message, known)
    return Block(audio_format.decode(data), audio_format, stamp_of(message))


def split_channels(topic: str, topics: Iterable[str]) -> str:
    """Why the mono `topic` is no array's audio, if it is one of a numbered set or their parent."""
    stem = re.sub(r"\d+", "#", topic)
    numbered = sorted(
        each
        for each in topics
        if (name := re.sub(r"\d+", "#", each)) != each
        and (name == stem or each.startswith(topic + "/"))
        and "separated/" not in each
    )
    if len(numbered) < 2:
        return ""
    return (
        f"there is one topic per channel ({', '.join(numbered)}), and separate topics need not "
        "start at the same sample. Publish all channels on one topic, as `acquisition` does"
    )
