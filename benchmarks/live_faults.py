"""Inflict each fault on live nodes, and see what is counted and how soon quality is back."""

import signal
import sys
import time
from contextlib import contextmanager

import numpy as np
import soundfile
import soxr
from audio_common_msgs.msg import AudioDataStamped

from benchmarks.measure import table, write_results
from benchmarks.ros_graph import Graph, Microphones, Stream, demo_files
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.io.messages import stamp_of
from robobss_ros.pipeline import separate

RATE, BLOCK = 16000, 256
RECOVERY, SCORED = 2.0, 2.5  # s
RESTARTS = "restarts of separation"
ROUTINE = ("blocks", "lost samples")


class Run:
    """Separation and basis_manager, fed the scene in real time by the probe."""

    def __init__(self, graph, scene):
        self.graph, self.scene = graph, scene
        self.mixture = soundfile.read(scene / "mix.wav", dtype="float32")[0]
        self.separation, self.manager = self.start_separation(), graph.start("basis_manager")
        self.streams = [Stream(graph, f"source_{index}") for index in range(2)]
        self.microphones = Microphones(graph)
        self.microphones.announce(8)
        self.microphones.connect()
        self.origin = self.microphones.stamp = graph.now()
        self.position, self.rate = 0, RATE
        self._began = time.monotonic()

    @property
    def seconds(self):
        return self.position / RATE

    def start_separation(self):
        return self.graph.start("separation", output_format="F32LE", **settings(self.scene))

    def step(self, lose=False):
        """Send the next block when it is due."""
        start, self.position = self.position, self.position + BLOCK
        self.graph.spin(max(self._began + self.seconds - time.monotonic(), 1e-4))
        scale = self.rate // RATE
        self.microphones.send(self.mixture[start * scale : self.position * scale], lose)

    def until(self, seconds):
        while self.seconds < seconds:
            self.step()


def settings(scene):
    return {
        "array": scene / "array.yaml",
        "directions": "45,135",
        "noise_model": scene / "noise.npz",
    }


def lost_blocks(run):
    """5% of blocks lost for 4 s"""
    random = np.random.default_rng(0)
    while run.seconds < 6:
        run.step(lose=random.random() < 0.05)


def source_stall(run):
    """The source stalls for 2 s"""
    while run.seconds < 4:
        run.step(lose=True)


def node_stall(run):
    """separation stalls for 2 s"""
    run.separation.popen.send_signal(signal.SIGSTOP)
    run.until(4)
    run.separation.popen.send_signal(signal.SIGCONT)


def time_jump(run):
    """Time jumps back by an hour"""
    run.microphones.stamp -= 3600 * 10**9
    run.origin -= 3600 * 10**9


def format_change(run):
    """The format changes to 48 kHz, 32 bit"""
    run.graph.spin(0.05)
    run.microphones.announce(8, 48000, "S32LE")
    run.mixture, run.rate = soxr.resample(run.mixture, RATE, 48000), 48000


def separation_killed(run):
    """separation is killed and restarted"""
    run.separation.stop(signal.SIGKILL)
    run.separation, killed = run.start_separation(), run.microphones.stamp
    while not run.streams[0].reached(killed):
        run.step()


def manager_killed(run):
    """basis_manager is killed and restarted"""
    run.manager.stop(signal.SIGKILL)
    run.graph.start("basis_manager")


def acquisition_killed(run):
    """acquisition is killed and restarted"""
    heard = run.graph.collect(AudioDataStamped, "audio/audio_stamped")
    for last in (False, True):
        run.graph.spin(0.2)
        heard.clear()
        node = run.graph.start("acquisition", file=run.scene / "mix.wav", wait_for_subscribers=2)
        run.graph.wait(lambda: len(heard) > 60)
        if not last:
            node.stop(signal.SIGKILL)
    run.origin, run.position = stamp_of(heard[0]), 0
    run.until = lambda seconds: run.graph.wait(lambda: len(heard) * BLOCK >= seconds * RATE)


def frozen_consumer(run):
    """A reliable subscriber freezes for good"""
    remap = ["--ros-args", "-r", "audio/audio_stamped:=separated/source_0/audio_stamped"]
    remap += ["-r", "separated/source_0/audio_stamped:=unused_0"]
    remap += ["-r", "separated/source_1/audio_stamped:=unused_1"]
    consumer = run.graph.start("", [sys.executable, "-m", "benchmarks.pass_through", *remap])
    run.until(4)
    consumer.popen.send_signal(signal.SIGSTOP)


def slow_cpu(run):
    """separation gets a twentieth of the time for 4 s"""
    while run.seconds < 6:
        run.separation.popen.send_signal(signal.SIGSTOP)
        run.step()
        run.separation.popen.send_signal(signal.SIGCONT)
        time.sleep(BLOCK / RATE / 20)
    run.separation.popen.send_signal(signal.SIGCONT)


FAULTS = [lost_blocks, source_stall, node_stall, time_jump, format_change, acquisition_killed]
FAULTS += [separation_killed, manager_killed, frozen_consumer, slow_cpu]


@contextmanager
def warnings_of(graph):
    """Yield a set that gathers the first sentence of each warning about input or load."""
    said = set()

    def note():
        parts = (graph.health.get(f"separation: {name}") for name in ("input", "load"))
        said.update(part.message.split(".")[0] for part in parts if part and part.level != b"\0")

    timer = graph.node.create_timer(0.5, note)
    yield said
    timer.cancel()


def row(fault, scene, dry, undisturbed):
    with Graph() as graph:
        run = Run(graph, scene)
        run.until(2)
        memory = run.separation.megabytes
        with warnings_of(graph) as said:
            fault(run)
            first = run.position + round(RECOVERY * RATE)
            scored = slice(first, first + round(SCORED * RATE))
            run.until(scored.stop / RATE + 0.5)
        counts = graph.values("separation: input")
        counts[RESTARTS] = graph.values("basis_manager: state")[RESTARTS]
        audio = np.column_stack([each.placed(run.origin, len(dry)) for each in run.streams])
        sdr = [
            np.diag(Projections.of(dry[scored], x[scored]).sdr()).mean()
            for x in (audio, undisturbed)
        ]
        events = [f"{k} {v}" for k, v in counts.items() if k not in ROUTINE and v != "0"]
        growth = run.separation.megabytes - memory
    cells = [
        ", ".join(events),
        "; ".join(sorted(said)),
        f"{sdr[0] - sdr[1]:+.1f}",
        f"{growth:+.0f}",
    ]
    print(fault.__doc__, *cells, sep=" | ", flush=True)
    return [fault.__doc__, *cells]


def main():
    with Graph() as files:
        scene = demo_files(files.folder)
        dry, mixture = (soundfile.read(scene / f"{name}.wav")[0] for name in ("dry", "mix"))
        undisturbed = separate(mixture, RATE, **settings(scene))
        rows = [row(fault, scene, dry, undisturbed) for fault in FAULTS]
    write_results(
        "live_faults",
        "Faults on live nodes",
        "Two-talker audio plays in real time into `auto`, and each fault strikes after 2 s. Output "
        f"is placed by its stamps, and scored over {SCORED:g} s that start {RECOVERY:g} s after "
        "audio flows again, against the same seconds of an undisturbed run.",
        table(["Fault", "Counted", "Warned", "SDR change (dB)", "Memory change (MB)"], rows),
    )


if __name__ == "__main__":
    main()
