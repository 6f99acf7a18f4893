"""Stand-ins for a robot's hardware, for benchmarks and tests: a bag recorder and a sound card."""

import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from robobss_ros.io.bag_types import INFO, standard_types
from robobss_ros.io.pcm import AudioFormat

EPOCH = 1_700_000_000 * 10**9  # the stamp of a recorder's first sample
_ALSA_ORDER = "front-left front-right rear-left rear-right front-center lfe side-left side-right"
Entry = tuple[int, str, Any]  # time of recording in nanoseconds, topic, message


class Recorder:
    """Makes messages, and writes them as a bag."""

    def __init__(self, ros1: bool = False, mgonzs13: bool = False) -> None:
        self.ros1, self.store = ros1, standard_types(mgonzs13)
        if ros1:
            audio = {name: t for name, t in self.store.fielddefs.items() if "/Audio" in name}
            self.store = get_typestore(Stores.ROS1_NOETIC)
            self.store.register(audio)

    def make(self, kind: str, *fields: Any) -> Any:
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, stamp: int, frame: str = "") -> Any:
        moment = self.make("builtin_interfaces/Time", *divmod(stamp, 10**9))
        return self.make("std_msgs/Header", *[0][: self.ros1], moment, frame)

    def twist(self, linear_x: float = 0.0, angular_z: float = 0.0) -> Any:
        linear = self.make("geometry_msgs/Vector3", linear_x, 0.0, 0.0)
        return self.make(
            "geometry_msgs/Twist", linear, self.make("geometry_msgs/Vector3", 0.0, 0.0, angular_z)
        )

    def info(self, form: AudioFormat, coding: str = "wave", namespace: str = "/audio") -> Entry:
        message = self.store.types[INFO](form.channels, form.rate, form.sample_format, 0, coding)
        return EPOCH, f"{namespace}/audio_info", message

    def audio(
        self, audio: np.ndarray, form: AudioFormat, block: int = 256, namespace: str = "/audio"
    ) -> Iterator[Entry]:
        """An AudioDataStamped for each block, recorded as the block ends."""
        for start in range(0, len(audio), block):
            data = np.frombuffer(form.encode(audio[start : start + block]), np.uint8)
            header = self.header(EPOCH + start * 10**9 // form.rate)
            message = self.make(
                "audio_common_msgs/AudioDataStamped",
                header,
                self.make("audio_common_msgs/AudioData", data),
            )
            yield (
                EPOCH + (start + block) * 10**9 // form.rate,
                f"{namespace}/audio_stamped",
                message,
            )

    def write(
        self, path: Path, entries: Iterable[Entry], storage: str = "mcap", compression: str = ""
    ) -> Path:
        """`compression` is file, message or storage for ROS 2, and bz2 or lz4 for ROS 1."""
        bag: Any
        if self.ros1:
            bag, serialize = rosbag1.Writer(path), self.store.serialize_ros1
            if compression:
                bag.set_compression(bag.CompressionFormat[compression.upper()])
        else:
            plugin = rosbag2.StoragePlugin[storage.upper()]
            bag, serialize = (
                rosbag2.Writer(path, version=9, storage_plugin=plugin),
                self.store.serialize_cdr,
            )
            if compression:
                mode = rosbag2.CompressionMode[compression.upper()]
                bag.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        connections: dict[str, Any] = {}
        with bag:
            for recorded, topic, message in sorted(entries, key=lambda entry: entry[0]):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = bag.add_connection(topic, kind, typestore=self.store)
                bag.write(connections[topic], recorded, serialize(message, kind))
        return path


class VirtualCard:
    """A real-time capture device called `array`: the monitor of a private PulseAudio's sink.

    A process sees it if it has `environment` before it imports sounddevice.
    """

    def __init__(self, folder: Path, form: AudioFormat) -> None:
        self._socket = folder / "pulse"
        self._server: subprocess.Popen[bytes] | None = None
        self._spec = [
            f"format={form.sample_format.lower()}",
            f"rate={form.rate}",
            f"channels={form.channels}",
        ]
        self._map = ",".join(_ALSA_ORDER.split()[: form.channels])
        (folder / "alsa.conf").write_text(
            "pcm.default { type null }\n"
            f'pcm.array {{ type pulse server "unix:{self._socket}" '
            f'device "array.monitor" hint {{ show on }} }}\n'
        )
        (folder / "client.conf").write_text("autospawn = no\n")
        self.environment = {
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
            "PULSE_CLIENTCONFIG": str(folder / "client.conf"),
            "PULSE_SERVER": f"unix:{self._socket}",
            "PULSE_COOKIE": str(folder / "cookie"),
            "PULSE_RUNTIME_PATH": str(folder / "run"),
            "PULSE_STATE_PATH": str(folder / "state"),
        }

    def plug(self) -> None:
        self._socket.unlink(missing_ok=True)
        sink = f"module-null-sink sink_name=array norewinds=1 channel_map={self._map} "
        sink += f"{' '.join(self._spec)}"
        protocol = f"module-native-protocol-unix socket={self._socket}"
        protocol += " auth-anonymous=1 auth-cookie-enabled=0"
        options = [
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
            "--realtime=no",
            "--high-priority=no",
        ]
        self._server = subprocess.Popen(
            ["pulseaudio", *options, "-L", sink, "-L", protocol],
            env=os.environ | self.environment,
            stderr=subprocess.DEVNULL,
        )
        while not self._socket.exists() and self._server.poll() is None:
            time.sleep(0.02)

    def unplug(self) -> None:
        if self._server:
            self._server.kill()
            self._server.wait()

    def play(self, raw: Path) -> "subprocess.Popen[bytes]":
        """Start sounding a file of raw PCM into the microphones."""
        options = [f"--{option}" for option in self._spec]
        command = [
            "pacat",
            "--device=array",
            "--raw",
            f"--channel-map={self._map}",
            *options,
            str(raw),
        ]
        return subprocess.Popen(command, env=os.environ | self.environment)
