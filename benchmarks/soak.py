"""Run acquisition, basis_manager and separation live for half an hour on a looping scene."""

import argparse

import numpy as np
import soundfile

from benchmarks.measure import table, write_results
from benchmarks.ros_graph import Graph, Stream, demo_files
from robobss_ros.evaluation.bss_eval import Projections

NODES = ("acquisition", "basis_manager", "separation")
ROWS = 6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    minutes = parser.parse_args().minutes
    with Graph() as graph:
        scene = demo_files(graph.folder)
        dry, rate = soundfile.read(scene / "dry.wav")
        before = Projections.of(dry, soundfile.read(scene / "mix.wav")[0][:, :1]).sdr().mean()
        parameters = {
            "file": scene / "mix.wav",
            "motion_file": scene / "motion.csv",
            "at_end": "loop",
        }
        parameters |= {"array": scene / "array.yaml", "noise_model": scene / "noise.npz"}
        nodes = [graph.start(name, output_format="F32LE", **parameters) for name in NODES]
        streams = [Stream(graph, f"source_{index}") for index in range(4)]
        graph.wait(lambda: all(stream.messages for stream in streams))
        origin, period = streams[0].stamps[0], len(dry) * 10**9 // rate

        rows, gains, missing = [], [], 0
        loops = round(minutes * 60e9 / period)
        for loop in range(loops):
            start = origin + loop * period
            graph.spin((start + period - graph.now()) / 1e9)
            graph.wait(lambda end=start + period: all(each.reached(end) for each in streams))
            audio = np.column_stack([stream.placed(start, len(dry)) for stream in streams])
            gains.append(np.nanmax(Projections.of(dry, audio).sdr(), 1).mean() - before)
            stamps, blocks = streams[0].stamps, streams[0].blocks
            missing += stamps[-1] - stamps[0] - sum(map(len, blocks[:-1])) * 10**9 // rate
            for stream in streams:
                del stream.messages[: np.searchsorted(stream.stamps, start + period, "right") - 1]
            if loop == 0 or (loop + 1) % max(loops // ROWS, 1) == 0:
                lost = graph.values("separation: input")["lost blocks"]
                memory = [f"{node.megabytes:.1f}" for node in nodes]
                elapsed = f"{(loop + 1) * period / 60e9:.1f}"
                rows.append([elapsed, f"{np.mean(gains):.1f}", lost, round(missing / 1e6), *memory])
                print(*rows[-1], flush=True)
                gains = []
    header = ["Minutes", "SDR gain since the last row (dB)", "Blocks lost", "Output missing (ms)"]
    write_results(
        "soak",
        "Live soak",
        "A 12 s two-talker scene loops in real time over DDS: 8 microphones, 16 ms blocks, `auto` "
        "with tracking, a noise model and motion. The last three columns are resident memory.",
        table([*header, *(f"{name} (MB)" for name in NODES)], rows),
        arguments=f"--minutes {minutes:g}",
    )


if __name__ == "__main__":
    main()
