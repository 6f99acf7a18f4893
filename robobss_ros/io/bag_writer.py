"""Write separated streams as a ROS 2 bag, on the topics that the separation node publishes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from robobss_ros.io.bag_types import INFO, PACKAGE, standard_types
from robobss_ros.io.pcm import AudioFormat

_BLOCK = 512  # samples a message
_INFO_PERIOD = 1.0  # s

Clip = tuple[int, np.ndarray, str]
"""An utterance: the index of its first sample, its samples and its frame."""


@contextmanager
def bag_writer(
    path: Path, audio_format: AudioFormat, topics: list[str], first_stamp: int, frame_id: str
) -> Iterator[Callable[[np.ndarray, Sequence[Clip]], None]]:
    """Yield a function that appends (samples, topics x channels) audio to a new mcap bag.

    Each of `topics` is a namespace, which gets `audio_stamped` and `audio_info`. The function also
    takes the utterances that ended meanwhile, which go to /separated/utterances.
    """
    store = standard_types()
    stamped, rate = PACKAGE + "AudioDataStamped", audio_format.rate
    bitrate = 8 * audio_format.frame_bytes * rate
    info = store.types[INFO](
        audio_format.channels, rate, audio_format.sample_format, bitrate, "wave"
    )
    position = next_info = 0
    spoken = None

    def stamp_at(sample: int) -> int:
        return first_stamp + sample * 1_000_000_000 // rate

    def message(audio: np.ndarray, start: int, frame: str) -> memoryview:
        time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_at(start), 1_000_000_000))
        header = store.types["std_msgs/msg/Header"](time, frame)
        data = store.types[PACKAGE + "AudioData"](
            np.frombuffer(audio_format.encode(audio), np.uint8)
        )
        return store.serialize_cdr(store.types[stamped](header, data), stamped)

    def write(audio: np.ndarray, utterances: Sequence[Clip]) -> None:
        nonlocal position, next_info, spoken
        for start, clip, frame in utterances:
            if spoken is None:
                infos.append(bag.add_connection("/separated/audio_info", INFO, typestore=store))
                bag.write(infos[-1], stamp_at(position), store.serialize_cdr(info, INFO))
                spoken = bag.add_connection("/separated/utterances", stamped, typestore=store)
            ended = stamp_at(max(start + len(clip), position))
            bag.write(spoken, ended, message(clip[:, None], start, frame))
        for done in range(0, len(audio), _BLOCK):
            block = audio[done : done + _BLOCK]
            if position >= next_info:
                next_info += round(_INFO_PERIOD * rate)
                for connection in infos:
                    bag.write(connection, stamp_at(position), store.serialize_cdr(info, INFO))
            complete = stamp_at(position + len(block))
            for connection, part in zip(streams, np.hsplit(block, len(topics)), strict=True):
                bag.write(connection, complete, message(part, position, frame_id))
            position += len(block)

    # Version 8 is the older of the two that rosbags writes, so more distributions play it.
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        infos = [bag.add_connection(f"{t}/audio_info", INFO, typestore=store) for t in topics]
        streams = [
            bag.add_connection(f"{t}/audio_stamped", stamped, typestore=store) for t in topics
        ]
        yield write
