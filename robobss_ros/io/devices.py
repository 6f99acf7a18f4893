"""Capture from a sound device, through overruns and unplugging."""

from __future__ import annotations

import queue
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.io.device_list import FORMATS, capture_format, find_device, portaudio
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.io.sample_clock import SampleClock
from robobss_ros.microphones.arrays import load_array
from robobss_ros.microphones.presets import PRESETS
from robobss_ros.microphones.rotation import find_rotation, rotates
from robobss_ros.settings.inputs import InputSettings

_QUEUE = 4.0  # s of audio that wait for a stalled reader; then the device overruns
_DEVICE_BUFFER = 0.1  # s
_SILENT_DEVICE = 3.0  # s without a sample, after which the device is opened again
_RETRY = 0.5  # s between attempts to open it
_POLL = 0.002  # s


class Capture:
    """Reads a device on a thread of its own, and opens it again whenever it fails.

    Blocks hold all of the device's channels, or those that the `channel_map` setting names.

    Attributes:
        format: that of the latest block, or None before the device first opens.
        problem: why no audio is coming, or "".
        events: counts of "overruns" and of "reopens".
    """

    def __init__(self, settings: InputSettings, block_seconds: float) -> None:
        self.format: AudioFormat | None = None
        self.problem = ""
        self.events: Counter[str] = Counter()
        self._settings, self._block_seconds = settings, block_seconds
        preset = PRESETS.get(settings.device)
        self._array = load_array(replace(settings, channel_map=())) or preset
        named = preset.device if preset else settings.device
        self.name = named or (self._array.device if self._array else "")
        as_preset = self._array and self._array.name in PRESETS and not settings.microphones
        self._preset = self._array.name if self._array and as_preset else ""
        if not self.name:
            raise InputError("set device to one of those that `robobss devices` lists")
        self._library = portaudio()
        self._blocks: queue.Queue[Block] = queue.Queue(max(2, round(_QUEUE / block_seconds)))
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)
        self._thread.start()

    def read(self, timeout: float) -> Block | None:
        """The next block, or None if none comes within `timeout` seconds."""
        try:
            return self._blocks.get(timeout=timeout)
        except queue.Empty:
            return None

    def close(self) -> None:
        """Release the device."""
        self._closing.set()
        self._thread.join(_SILENT_DEVICE)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._capture()
            except InputError as error:
                self.problem = str(error)
            except self._library.PortAudioError as error:
                self.problem = (
                    f"{self.name} failed ({error}); `robobss devices` shows what it takes"
                )
            self._closing.wait(_RETRY)

    def _capture(self) -> None:
        device = find_device(self.name, self._preset)
        wire = capture_format(device, self._settings, self._array)
        if max(self._settings.channel_map, default=0) >= wire.channels:
            raise InputError(f"channel_map counts from 0, and {device.name} gives {wire}")
        size = max(1, round(self._block_seconds * wire.rate))
        dtype = FORMATS[wire.sample_format][0]
        stream = self._library.RawInputStream(
            wire.rate, size, device.index, wire.channels, dtype, _DEVICE_BUFFER
        )
        try:
            stream.start()
            if self.format is not None:
                self.events["reopens"] += 1
            self._stream(stream, wire, size)
        finally:
            stream.close()

    def _stream(self, stream: Any, wire: AudioFormat, size: int) -> None:
        channel_map = list(self._settings.channel_map)
        self.format = replace(wire, channels=len(channel_map) or wire.channels)
        clock = SampleClock(wire.rate)
        restoring, roll = rotates(self._array, wire.channels), None
        while waiting := self._wait_for(stream, size, wire.rate):
            finished = time.time_ns() - round((waiting - size) * 1e9 / wire.rate)
            data, overran = stream.read(size)
            if overran:
                self.events["overruns"] += 1
                clock.interrupt()
            audio = wire.decode(data)
            if restoring and roll is None:
                roll = find_rotation(audio)
            if roll:
                audio = np.roll(audio, roll, axis=1)
            self.problem = ""
            audio = audio[:, channel_map] if channel_map else audio
            self._put(Block(audio, self.format, clock.stamp(size, finished)))

    def _wait_for(self, stream: Any, size: int, rate: int) -> int:
        """The samples that are ready, once they fill a block; 0 when closing.

        A blocking read would never return from a device that has hung.
        """
        deadline = time.monotonic() + _SILENT_DEVICE + self._block_seconds
        while not self._closing.is_set():
            late = time.monotonic() > deadline
            waiting = int(stream.read_available)
            if waiting >= size:
                return waiting
            if late:
                raise InputError(f"{self.name} has stopped delivering audio; opening it again")
            time.sleep(max(_POLL, (size - waiting) / rate / 2))
        return 0

    def _put(self, block: Block) -> None:
        while not self._closing.is_set():
            with suppress(queue.Full):
                self._blocks.put(block, timeout=0.1)
                return
