"""What reaches the robot from dialogues, and how soon, live over DDS.

    python -m benchmarks.dialogue_node JUDGE.py SCENES [--only PREFIX...] [--wait]

The judge of dialogues comes with the scenes. Each scene plays in real time.
"""

import argparse
import importlib
import json
import math
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from audio_common_msgs.msg import AudioDataStamped
from std_msgs.msg import Float32MultiArray

from benchmarks.measure import table, write_results
from benchmarks.ros_graph import Graph, Microphones, Stream
from robobss_ros.io.messages import stamp_of
from robobss_ros.pipeline.warmup import compile_kernels, kernels_cached

RATE, BLOCK = 16000, 256
LEAD = 96_000_000  # ns by which the input may lead the streams: their delay, and two blocks
WAITED = (
    " The machine was busy, so the clock stood still whenever the node was two blocks behind. The "
    "delays thus leave out any longer time that it spends on one block."
)


class Player:
    """Plays in real time. With `wait`, its clock stands still while the node is behind."""

    def __init__(self, graph, channels, wait):
        self._graph, self._wait = graph, wait
        self._stream = Stream(graph) if wait else None
        self.microphones = Microphones(graph)
        self.microphones.announce(channels)
        self.microphones.connect()
        self._began, self._limit = time.monotonic(), math.inf

    def seconds(self):
        return min(time.monotonic() - self._began, self._limit)

    def play(self, audio):
        for start in range(0, len(audio), BLOCK):
            due = (start + BLOCK) / RATE  # a block is sent once its last sample is captured
            if self._wait:
                self._limit = due
                if start * 1e9 / RATE > 2 * LEAD:
                    self._graph.wait(lambda: self._stream.reached(self.microphones.stamp - LEAD))
                self._began = max(self._began, time.monotonic() - due)
            self._graph.spin(self._began + due - time.monotonic())
            self.microphones.send(audio[start : start + BLOCK])


def listen(judge, scene, wait):
    """Play a scene to the node, with no hint of a television.

    Returns each utterance with the second of its arrival, those on `active/utterance`, the audio
    of `active`, and the count of lost blocks.
    """
    mixture = soundfile.read(scene / "mix.wav", dtype="float32")[0]
    with Graph() as graph:
        graph.start("separation", array=scene / "array.yaml", output_format="F32LE")
        arrivals = []
        graph.node.create_subscription(
            AudioDataStamped,
            "separated/utterances",
            lambda message: arrivals.append((message, player.seconds())),
            100,
        )
        bare = graph.collect(Float32MultiArray, "separated/active/utterance")
        active, player = Stream(graph, "active"), Player(graph, mixture.shape[1], wait)
        origin = player.microphones.stamp
        player.play(np.pad(mixture, ((0, RATE), (0, 0))))
        lost = int(graph.values("separation: input")["lost blocks"])
        player.microphones.end()
        graph.wait(active.ended)
        graph.spin(0.5)
    timed = []
    for message, arrival in arrivals:
        start = round((stamp_of(message) - origin) * RATE / 1e9)
        audio = np.frombuffer(message.audio.data, np.float32)
        timed.append((judge.Piece(start, audio, message.header.frame_id), arrival))
    on_active = {message.data.tobytes() for message in bare}
    attended = [piece for piece, _ in timed if piece.audio.tobytes() in on_active]
    return timed, attended, active.placed(origin, len(mixture)), lost


def delays(judge, scene, truths, timed):
    """Seconds from the end of each turn to the last message that holds a part of it."""
    dry = soundfile.read(scene / "dry.wav")[0]
    for truth in truths:
        arrivals = []
        for piece, arrival in timed:
            first = max(piece.start, truth["start"])
            last = min(piece.start + len(piece.audio), truth["end"])
            if last - first > RATE // 4:
                heard = piece.audio[first - piece.start : last - piece.start]
                if judge.judge.sdr(dry[first:last, truth["person"]], heard) > 0:
                    arrivals.append(arrival)
        if arrivals:
            yield max(arrivals) - truth["end"] / RATE, len(arrivals)


def measure(judge, family, scenes, wait):
    late, as_utterances, as_audio, lost = [], [], [], 0
    for scene in scenes:
        truths = json.loads((scene / "scene.json").read_text())["utterances"]
        timed, attended, running, missing = listen(judge, scene, wait)
        late += delays(judge, scene, truths, timed)
        lost += missing
        commands = [not truth["call"] for truth in truths]
        for shares, pieces in (as_utterances, attended), (as_audio, [judge.Piece(0, running, "")]):
            shares += np.compress(commands, judge.score(scene, pieces)["heard"]).tolist()
    seconds, messages = np.transpose(late)
    shares = (f"{100 * np.mean(each):.0f}" for each in (as_utterances, as_audio, messages == 1))
    spread = (f"{each:.2f}" for each in np.percentile(seconds, [50, 95, 100]))
    return [f"`{family}`", len(as_audio), *shares, *spread, lost]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--only", nargs="+", default=["home4", "tv"], metavar="PREFIX")
    parser.add_argument("--wait", action="store_true", help="for a busy machine: lose no audio")
    args = parser.parse_args()
    sys.path.insert(0, str(args.judge.parent))
    judge = importlib.import_module(args.judge.stem)
    if not kernels_cached():
        compile_kernels()
    rows = [
        measure(judge, each, sorted(args.scenes.glob(f"{each}*")), args.wait) for each in args.only
    ]
    header = ["Scenes", "Commands", "On `active/utterance` (%)", "On `active/audio` (%)"]
    header += ["In one message (%)", "Delay, median (s)", "95th percentile", "Worst", "Blocks lost"]
    write_results(
        "dialogue_node",
        "Dialogues through the node",
        "The separation node with default settings and 16 ms blocks, and no hint of where a "
        "television is. A command arrives if its SDR against the dry speech is above 0 dB. "
        "`active/audio` carries one talker at a time, so it loses part of a command that is "
        "interrupted. The delay runs from the end of a turn that was heard to the arrival of its "
        "last message on `separated/utterances`." + WAITED * args.wait,
        table(header, rows),
        arguments=f"JUDGE.py SCENES --only {' '.join(args.only)}" + " --wait" * args.wait,
    )


if __name__ == "__main__":
    main()
