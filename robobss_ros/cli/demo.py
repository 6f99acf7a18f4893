"""`robobss demo`: the four nodes on a simulated dialogue, over DDS on this machine."""

import argparse
import importlib.util
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from robobss_ros.atomic import replacing
from robobss_ros.cli.options import note
from robobss_ros.errors import InputError
from robobss_ros.io.result_folder import UTTERANCES

_NODES = ("basis_manager", "evaluation", "separation", "acquisition")
_PATIENCE = 180.0  # s, once the kernels are compiled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo_output"),
        metavar="DIR",
        help="For the utterances and streams.",
    )
    parser.add_argument(
        "--prepare",
        action="store_true",
        help="Only write the scene and its noise model into DIR/scene. That needs no ROS.",
    )


def run(args: argparse.Namespace) -> None:
    if args.prepare:
        _prepare(args.output / "scene")
        return
    from robobss_ros.pipeline.warmup import compile_kernels, kernels_cached

    parameters = _parameter_file()
    if not kernels_cached():
        note("Compiling the kernels. This happens once, and takes a minute or more.")
        compile_kernels()
    with tempfile.TemporaryDirectory(prefix="robobss-demo-") as scratch:
        folder = Path(scratch)
        if shutil.which("ros2") and importlib.util.find_spec("ros2launch"):
            commands = [["ros2", "launch", "robobss_ros", "demo.launch.py", f"folder:={folder}"]]
        else:
            _prepare(folder / "scene")
            node = [sys.executable, "-m", "robobss_ros.nodes"]
            commands = [[*node, name, "--ros-args", "--params-file", parameters] for name in _NODES]
        _run_until_one_ends(commands, folder)
        if not (folder / "summary.json").is_file():
            raise InputError("The nodes gave no result. Their messages above say why.")
        account = _account(folder)
        _keep(folder, args.output)
    print(f"\n{account}\nListen to {args.output / UTTERANCES}/, and to microphone.wav beside it.")


def _account(folder: Path) -> str:
    """The utterances that came over DDS, each beside the script's turn that it holds."""
    from robobss_ros.evaluation.pieces import read_pieces
    from robobss_ros.evaluation.runs import Truth, load_run
    from robobss_ros.evaluation.scene_folder import SceneFolder
    from robobss_ros.evaluation.tables import markdown
    from robobss_ros.evaluation.turn_scores import judge

    scene = SceneFolder(folder / "scene")
    truth = Truth([scene.path / "dry.wav"], [scene.path / "mix.wav"], turns=scene.turns())
    run = load_run(folder, truth)
    pieces = read_pieces(folder, run).get(UTTERANCES, [])
    tally = judge(run, run.turns, pieces)
    rows = [["When (s)", "Who", "From", "In the script"]]
    for index, piece in enumerate(pieces):
        turns = [verdict.turn for verdict in tally.verdicts if index in verdict.pieces]
        script = [f"{'ABC'[turn.talker]} at {turn.azimuth:.0f}°: {turn.text}" for turn in turns]
        when = f"{piece.start / run.rate:4.1f} to {piece.stop / run.rate:4.1f}"
        where = "" if math.isnan(piece.azimuth) else f"{piece.azimuth:.0f}°"
        rows.append([when, f"person_{piece.person}", where, " ".join(script) or "Nobody"])
    heard = sum(verdict.heard for verdict in tally.verdicts)
    return (
        f"{markdown(rows)}\nHeard {heard} of {len(run.turns)} turns, "
        f"{tally.right_person} under the right person, with an SDR gain of "
        f"{tally.figures()['sdr_gain']:+.1f} dB."
    )


def _keep(folder: Path, output: Path) -> None:
    for path in [*folder.glob("*.*"), *folder.glob("scene/*"), *folder.glob(f"{UTTERANCES}/*")]:
        with replacing(output / path.relative_to(folder)) as copy:
            shutil.copyfile(path, copy)


def _parameter_file() -> str:
    try:
        from ament_index_python import get_package_share_directory

        return f"{get_package_share_directory('robobss_ros')}/config/demo.yaml"
    except (ImportError, KeyError, OSError):
        raise InputError(
            "The demo runs ROS 2 nodes. Source ROS 2 and the workspace that holds robobss_ros, or "
            "run scripts/demo in a checkout, which installs what is missing."
        ) from None


def _prepare(scene: Path) -> None:
    from robobss_ros.cli.main import main
    from robobss_ros.evaluation.demo_scene import demo_scene

    note("Simulating three people and a robot that drives, and learning the robot's noise.")
    demo_scene().write(scene)
    words = ["train", scene / "calibration.wav", "--motion", scene / "calibration_motion.csv"]
    if main([str(word) for word in (*words, "--output", scene / "noise.npz")]):
        raise InputError("The demo's noise model could not be made.")


def _run_until_one_ends(commands: list[list[str]], folder: Path) -> None:
    """A domain of its own keeps the demo away from any robot, and from other demos."""
    private = {
        "ROS_DOMAIN_ID": str(random.randrange(60, 100)),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOG_DIR": str(folder / "log"),
    }
    if os.environ.get("ROS_DISTRO") == "humble":
        private["ROS_LOCALHOST_ONLY"] = "1"
    with ExitStack() as stack:
        processes = []
        for command in commands:
            process = subprocess.Popen(command, cwd=folder, env=os.environ | private)
            stack.callback(process.wait)
            stack.callback(process.send_signal, signal.SIGINT)
            processes.append(process)
        deadline = time.monotonic() + _PATIENCE
        while all(each.poll() is None for each in processes) and time.monotonic() < deadline:
            time.sleep(0.1)
