"""Acquisition in one network namespace and separation in another, with loss and a cut link.

Needs root, iproute2 and nftables. Both namespaces are new, so the machine's network is untouched.
"""

import ctypes
import os
import subprocess
import sys
import time

import numpy as np
import soundfile

from benchmarks.measure import table, write_results
from benchmarks.ros_graph import ROOT, Graph, Stream, demo_files
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.io.messages import stamp_of

CLONE_NEWNET = 0x40000000
# Each lasts one pass of the scene: percent of packets dropped each way, and for how many seconds.
PHASES = [
    ("Clean", 0, 0),
    ("5% of packets lost", 5, 12),
    ("Link cut for 3 s", 100, 3),
    ("Clean again", 0, 0),
]
PROFILES = {
    "With config/lossy_network.xml": {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(ROOT / "config" / "lossy_network.xml")
    },
    "With Fast DDS at its defaults": {},
}


def shell(commands, prefix=()):
    subprocess.run([*prefix, "sh", "-ec", commands], check=True)


def drop(percent):
    """Drop this share of the packets that cross the link, either way."""
    rule = "drop" if percent == 100 else f"numgen random mod 100 < {percent} drop"
    rules = (
        "table ip faults { "
        f"chain inward {{ type filter hook prerouting priority 0; iifname link0 {rule}; }}; "
        f"chain outward {{ type filter hook postrouting priority 0; oifname link0 {rule}; }}; }}"
    )
    subprocess.run(["nft", "flush ruleset"], check=True)
    if percent:
        subprocess.run(["nft", rules], check=True)


def link_to(robot):
    """Join this namespace to the process `robot`'s, and return a prefix to run things there."""
    there = ["nsenter", f"--net=/proc/{robot}/ns/net"]
    shell(f"ip link add link0 type veth peer name link1 netns {robot}")
    for prefix, end in (((), 0), (there, 1)):
        address = f"ip address add 10.77.0.{end + 1}/24 dev link{end}"
        shell(f"ip link set lo up; {address}; ip link set link{end} up", prefix)
    return there


def run(graph, on_robot, env):
    scene = demo_files(graph.folder)
    dry, rate = soundfile.read(scene / "dry.wav")
    before = Projections.of(dry, soundfile.read(scene / "mix.wav")[0][:, :1]).sdr().mean()
    geometry = {"array": scene / "array.yaml", "directions": "45,135"}
    graph.start(
        "separation", env=env, output_format="F32LE", noise_model=scene / "noise.npz", **geometry
    )
    streams = [Stream(graph, f"source_{index}") for index in range(2)]
    graph.wait_to_hear("separation: input", "No audio")
    acquisition = [*on_robot, sys.executable, "-m", "robobss_ros.nodes", "acquisition"]
    graph.start("acquisition", acquisition, env, file=scene / "mix.wav", at_end="loop")
    graph.wait(lambda: streams[0].messages)
    origin, period = streams[0].stamps[0], len(dry) * 10**9 // rate

    delays = [[] for _ in PHASES]
    for index, (_, percent, seconds) in enumerate(PHASES):
        start = origin + index * period
        for share, end in ((percent, start + seconds * 10**9), (0, start + period)):
            drop(share)
            while graph.now() < end:
                graph.spin(0.05)
                delays[index].append((graph.now() - stamp_of(streams[0].messages[-1])) / 1e9)
    graph.wait(lambda: all(each.reached(origin + len(PHASES) * period) for each in streams))

    rows = []
    for index, (name, _, _) in enumerate(PHASES):
        audio = np.column_stack(
            [each.placed(origin + index * period, len(dry)) for each in streams]
        )
        gain = np.diag(Projections.of(dry, audio).sdr()).mean() - before
        missing = np.count_nonzero(audio[:, 0] == 0) / rate
        late = np.percentile(delays[index], [50, 100])
        shown = f"{gain:.1f}" if np.isfinite(gain) else "silent"
        rows.append([name, shown, f"{missing:.2f}", *(f"{value:.2f}" for value in late)])
    lost = graph.values("separation: input")["lost blocks"]
    header = ["Link", "SDR gain (dB)", "Output missing (s)", "Age of newest output, median (s)"]
    return (
        f"{table([*header, 'Greatest'], rows)}\n\nThe separation node counted {lost} lost blocks."
    )


def main():
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        sys.exit("Making network namespaces needs root.")
    robot = subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; exec sleep 900"], stdout=subprocess.PIPE
    )
    try:
        robot.stdout.readline()
        on_robot = link_to(robot.pid)
        time.sleep(1)  # DDS lists the interfaces that are up when it starts
        sections = []
        for title, profile in PROFILES.items():
            with Graph(discovery="SUBNET") as graph:
                sections += [f"## {title}", run(graph, on_robot, os.environ | profile)]
    finally:
        robot.kill()
    write_results(
        "network",
        "Two machines",
        "Acquisition and separation (`auto`) run in two network namespaces, joined by a virtual "
        "Ethernet link. Each row is one pass of a 12 s two-talker scene.",
        *sections,
    )


if __name__ == "__main__":
    main()
