"""Real node processes, and a probe that talks to them over DDS. The node tests use it too."""

import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

import numpy as np
import rclpy
import yaml
from audio_common_msgs.msg import AudioDataStamped, AudioInfo
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile

from robobss_ros.evaluation.scene_folder import SceneFolder
from robobss_ros.evaluation.simulation.catalogue import drive_off
from robobss_ros.io.messages import stamp_of
from robobss_ros.io.pcm import AudioFormat
from robobss_ros.nodes.topics import time_message
from robobss_ros.pipeline.warmup import compile_kernels, kernels_cached
from robobss_ros.settings import Settings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ROOT = Path(__file__).parents[1]


class Process:
    """A node's process. `command` replaces `python -m robobss_ros.nodes NAME`."""

    def __init__(self, name, folder, parameters, namespace="/", command=(), env=None):
        parameters = {k: str(v) if isinstance(v, Path) else v for k, v in parameters.items()}
        file = Path(tempfile.mkdtemp(dir=folder)) / "parameters.yaml"
        file.write_text(
            yaml.dump({"/**": {"ros__parameters": {"use_sim_time": False} | parameters}})
        )
        self._log = file.with_name("log.txt")
        command = command or [sys.executable, "-m", "robobss_ros.nodes", name]
        arguments = ["--ros-args", "--params-file", str(file), "-r", f"__ns:={namespace}"]
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                [*command, *arguments], stdout=log, stderr=log, cwd=ROOT, env=env
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def cpu(self):
        """CPU seconds of all its threads so far."""
        threads = Path(f"/proc/{self.popen.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    @property
    def megabytes(self):
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024

    def stop(self, how=signal.SIGINT):
        """Signal it, and return its exit status."""
        self.popen.send_signal(how)
        try:
            return self.popen.wait(30)
        finally:
            self.popen.kill()


class Graph:
    """A namespace in a DDS domain of its own, on this machine only."""

    def __init__(self, discovery="LOCALHOST"):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = discovery
        os.environ["ROS_DOMAIN_ID"] = str(random.SystemRandom().randrange(20, 60))
        os.environ["ROS_LOG_DIR"] = str(self.folder)
        self._context = rclpy.Context()
        self._context.init()
        self.node = rclpy.create_node(
            "probe",
            namespace="robot",
            context=self._context,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.processes = []
        self.health = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.stop(signal.SIGKILL)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        self._folder.cleanup()

    def start(self, name, command=(), env=None, **parameters):
        self.processes.append(Process(name, self.folder, parameters, "/robot", command, env))
        return self.processes[-1]

    def now(self):
        return self.node.get_clock().now().nanoseconds

    def spin(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def wait(self, condition, seconds=60):
        """Spin until `condition()` is true, and return it."""
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            if time.monotonic() > deadline:
                said = {name: status.message for name, status in self.health.items()}
                raise TimeoutError("\n".join([str(said), *(each.log for each in self.processes)]))
            self._executor.spin_once(0.02)
        return result

    def wait_to_hear(self, part, words):
        """Wait for a new diagnostic of `part`, such as "separation: input", that holds `words`."""
        self.health.pop(part, None)
        self.wait(lambda: part in self.health and words in self.health[part].message)
        return self.health[part]

    def values(self, part):
        """The values in the next diagnostic of `part`."""
        return {pair.key: pair.value for pair in self.wait_to_hear(part, "").values}

    def collect(self, kind, topic, qos=1000):
        """A list that receives the topic's messages."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def call(self, kind, service, request=None):
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        future = client.call_async(request or kind.Request())
        self.wait(future.done)
        self.node.destroy_client(client)
        return future.result()

    def set(self, node, **values):
        """Set parameters. Returns the reason for a refusal, or ""."""
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        service = f"{node}/set_parameters_atomically"
        return self.call(SetParametersAtomically, service, request).result.reason

    def get(self, node, name):
        response = self.call(
            GetParameters, f"{node}/get_parameters", GetParameters.Request(names=[name])
        )
        return parameter_value_to_python(response.values[0])

    def _on_diagnostics(self, message):
        self.health |= {status.name.removeprefix("robot/"): status for status in message.status}


class Microphones:
    """Publishes audio as audio_capture does, with stamps that the caller controls."""

    def __init__(
        self, graph, prefix="audio", kind=AudioDataStamped, topic="audio_stamped", qos=1000
    ):
        self._graph, self._kind = graph, kind
        self._audio = graph.node.create_publisher(kind, f"{prefix}/{topic}", qos)
        self._info = graph.node.create_publisher(AudioInfo, f"{prefix}/audio_info", LATCHED)
        self.stamp = graph.now()

    def announce(self, channels, rate=16000, sample_format="F32LE", coding="wave"):
        self.format = AudioFormat(rate, channels, sample_format)
        self._info.publish(
            AudioInfo(
                channels=channels,
                sample_rate=rate,
                sample_format=sample_format,
                coding_format=coding,
            )
        )

    def connect(self, subscribers=1):
        self._graph.wait(lambda: self._audio.get_subscription_count() >= subscribers)
        self._graph.spin(0.3)

    def send(self, audio, lose=False):
        message = AudioDataStamped()
        message.header.stamp = time_message(self.stamp)
        message.audio.data = array("B", self.format.encode(audio))
        self.stamp += round(len(audio) * 1e9 / self.format.rate)
        if not lose:
            self._audio.publish(message if self._kind is AudioDataStamped else message.audio)

    def play(self, audio, block=1024, speed=8, lose=()):
        """Send `audio` at `speed` times real time, less the blocks whose numbers are in `lose`."""
        began = time.monotonic()
        for number, start in enumerate(range(0, len(audio), block)):
            self._graph.spin(began + start / self.format.rate / speed - time.monotonic())
            self.send(audio[start : start + block], number in lose)

    def end(self):
        self.send(np.zeros((0, self.format.channels)))


class Stream:
    """Receives one separated stream, which must be published as F32LE."""

    def __init__(self, graph, name="source_0"):
        self.messages = graph.collect(AudioDataStamped, f"separated/{name}/audio_stamped")

    def ended(self):
        return bool(self.messages) and not self.messages[-1].audio.data

    def reached(self, stamp):
        return bool(self.messages) and stamp_of(self.messages[-1]) >= stamp

    @property
    def stamps(self):
        return np.array([stamp_of(message) for message in self.messages])

    @property
    def blocks(self):
        return [np.frombuffer(message.audio.data, np.float32) for message in self.messages]

    @property
    def audio(self):
        return np.concatenate([np.zeros(0, np.float32), *self.blocks])

    def placed(self, origin, samples, rate=16000):
        """The `samples` from the stamp `origin` on, each where its stamp puts it."""
        audio = np.zeros(samples, np.float32)
        for stamp, block in zip(self.stamps, self.blocks, strict=True):
            start = round((stamp - origin) * rate / 1e9)
            first, last = max(start, 0), min(start + len(block), samples)
            if first < last:
                audio[first:last] = block[first - start : last - start]
        return audio


def demo_files(folder):
    """Write a scene of two talkers and its noise model into `folder`, and compile the kernels."""
    if not kernels_cached():
        compile_kernels()
    scene = SceneFolder(drive_off().write(folder / "scene"))
    scene.trained(Settings(), scene.path / "noise.npz")
    return scene.path
