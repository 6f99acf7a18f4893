"""Acquisition, separation and evaluation together, as the demo and the launch files run them."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from robobss_ros.pipeline import Pipeline, separate
from robobss_ros.settings import Settings


def other_message_package():
    """The environment in which audio_common_msgs is mgonzs13's."""
    built = Path(sys.prefix, "messages", "audio_common_msgs_mgonzs13")
    script = Path(os.environ.get("ROBOBSS_TEST_MGONZS13", built), "local_setup.bash")
    if not script.is_file():
        pytest.skip("needs mgonzs13's message types: run scripts/test, which builds them")
    listing = subprocess.check_output(["bash", "-c", '. "$0" && env -0', script], text=True)
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


@pytest.mark.parametrize("package", ["ros-drivers", "mgonzs13"])
def test_graph_scores_and_keeps_the_streams(graph, package, gss, scene, mixture, tmp_path):
    env = other_message_package() if package == "mgonzs13" else None
    (tmp_path / "source_0.wav").write_text("somebody's file")
    files = {"file": scene / "mix.wav", "reference_file": scene / "dry.wav"}
    acquisition = graph.start(
        "acquisition", env=env, wait_for_subscribers=2, at_end="exit", **files
    )
    graph.start("separation", env=env, output_format="F32LE", **gss)
    evaluation = graph.start("evaluation", env=env, output=tmp_path, at_end="exit")
    graph.wait(lambda: evaluation.popen.poll() == 0 and acquisition.popen.poll() == 0)

    kind = graph.node.get_topic_names_and_types()
    expected_kind = "AudioStamped" if env else "AudioDataStamped"
    assert ("/robot/audio/audio_stamped", [f"audio_common_msgs/msg/{expected_kind}"]) in kind
    assert (tmp_path / "source_0.wav").read_text() == "somebody's file"
    summary = json.loads((tmp_path / "run_2" / "summary.json").read_text())
    assert summary["stream"] == [0, 1]
    assert min(summary["sdr_gain"]) > 5
    written = soundfile.read(tmp_path / "run_2" / "source_1.wav", dtype="float32")[0]
    np.testing.assert_allclose(written, separate(mixture, 16000, **gss)[:, 1], rtol=0, atol=1e-6)
    pipeline = Pipeline(Settings(**gss), 16000, 8, utterances=True)
    spoken = [*pipeline.push(mixture).utterances, *pipeline.flush().utterances]
    with (tmp_path / "run_2" / "utterances.csv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    assert len(rows) == len(spoken) > 1
    for (name, row), utterance in zip(sorted(rows.items()), spoken, strict=True):
        assert round(float(row["start"]) * 16000) == utterance.start
        assert int(row["person"]) == utterance.person
        assert float(row["azimuth"]) == [45, 135][utterance.stream]
        kept = soundfile.read(tmp_path / "run_2" / name)[0]
        np.testing.assert_allclose(kept, utterance.audio, atol=1e-6)


def test_one_process_separates_the_same_and_still_publishes_the_microphones(
    ros, graph, gss, scene, mixture
):
    from audio_common_msgs.msg import AudioDataStamped

    command = [sys.executable, "-m", "robobss_ros.nodes", "separation", "--with-acquisition"]
    source = {"file": scene / "mix.wav", "wait_for_subscribers": 2, "at_end": "exit"}
    stream, both = (
        ros.Stream(graph),
        graph.start("", command, output_format="F32LE", **gss, **source),
    )
    graph.wait_to_hear("separation: input", "No audio from acquisition")
    assert graph.node.count_subscribers("/robot/audio/audio_stamped") == 0
    assert graph.get("acquisition", "at_end") == "exit"
    microphones = graph.collect(AudioDataStamped, "audio/audio_stamped")
    graph.wait(lambda: stream.ended() and microphones and both.popen.poll() == 0)
    np.testing.assert_allclose(stream.audio, separate(mixture, 16000, **gss)[:, 0], atol=1e-6)

    # Another node's audio on that topic is still heard.
    graph.start("", command, output_format="F32LE", **gss)
    graph.wait_to_hear("separation: input", "No audio from acquisition")
    stream.messages.clear()
    other = ros.Microphones(graph)
    other.announce(8)
    other.connect(subscribers=2)
    other.play(mixture[:8000])
    graph.wait(lambda: stream.messages)


def test_evaluation_without_references_completes_its_files_on_sigint(graph, gss, scene, tmp_path):
    from std_msgs.msg import String

    evaluation = graph.start("evaluation", output=tmp_path)
    graph.start("separation", **gss)
    graph.start("acquisition", file=scene / "mix.wav", at_end="loop", block_duration=0.064)
    scores = graph.wait(graph.collect(String, "evaluation/scores").copy)
    assert max(json.loads(scores[0].data)["cc"]) < -2
    assert evaluation.stop() == 0
    seconds = json.loads((tmp_path / "summary.json").read_text())["seconds"]
    assert soundfile.info(tmp_path / "source_1.wav").duration == seconds >= 1
    assert not list(tmp_path.glob(".*"))


def test_evaluation_starts_a_new_run_when_a_stream_goes(graph, gss, scene, tmp_path):
    evaluation = graph.start("evaluation", output=tmp_path)
    graph.start("separation", **gss)
    graph.start("acquisition", file=scene / "mix.wav", at_end="loop", block_duration=0.064)
    graph.wait_to_hear("evaluation: scores", "Scored")
    assert graph.set("separation", directions="45") == ""
    graph.wait((tmp_path / "summary.json").exists, 20)
    graph.wait_to_hear("evaluation: scores", "Scored")
    assert evaluation.stop() == 0
    assert [path.name for path in (tmp_path / "run_2").glob("source_*")] == ["source_0.wav"]


def test_acquisition_follows_simulated_time_and_recovers_from_a_missing_file(graph, scene):
    from audio_common_msgs.msg import AudioDataStamped
    from rosgraph_msgs.msg import Clock

    from robobss_ros.io.messages import stamp_of
    from robobss_ros.nodes.topics import time_message

    blocks = graph.collect(AudioDataStamped, "audio/audio_stamped")
    clock = graph.node.create_publisher(Clock, "/clock", 1)
    graph.start("acquisition", use_sim_time=True, file="missing.wav", block_duration=0.1)
    graph.wait_to_hear("acquisition: start-up", "missing.wav does not exist")
    assert graph.set("acquisition", file=str(scene / "mix.wav")) == ""
    clock.publish(Clock(clock=time_message(50 * 10**9)))
    graph.wait_to_hear("acquisition: file", "Playing")
    assert not blocks

    clock.publish(Clock(clock=time_message(51_350_000_000)))
    graph.wait(lambda: len(blocks) >= 10)
    graph.spin(0.3)
    assert [stamp_of(block) for block in blocks] == [50_300_000_000 + n * 10**8 for n in range(10)]


def installed_share():
    from ament_index_python import get_packages_with_prefixes

    if "robobss_ros" not in get_packages_with_prefixes():
        pytest.skip("needs robobss_ros installed as a ROS package: run scripts/test")


def test_demo_prints_who_spoke_and_leaves_wav_files(ros, tmp_path):
    installed_share()
    command = [sys.executable, "-m", "robobss_ros", "demo", "-o", tmp_path]
    demo = subprocess.run(command, capture_output=True, text=True, cwd=ros.ROOT, timeout=300)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    heard, right = re.search(r"Heard (\d) of 7 turns, (\d) under", demo.stdout).groups()
    assert int(heard) >= 6 and int(right) >= 5, demo.stdout
    pairs = np.array(re.findall(r"person_\d +\| (\d+)° +\| [ABC] at (\d+)°", demo.stdout), float)
    assert np.median(np.abs((pairs[:, 0] - pairs[:, 1] + 180) % 360 - 180)) < 8
    assert len(list(tmp_path.glob("utterances/*.wav"))) >= 6
    assert soundfile.info(tmp_path / "source_1.wav").duration == pytest.approx(19, abs=0.1)


@pytest.mark.parametrize("name", ["robot", "replay"])
def test_launch_files_start_the_graph(ros, graph, gss, scene, mixture, name):
    pytest.importorskip("ros2launch")
    installed_share()
    arguments = gss | {"namespace": "robot", "file": scene / "mix.wav"}
    command = [shutil.which("ros2"), "launch", "robobss_ros", f"{name}.launch.py"]
    command += [f"{key}:={value}" for key, value in arguments.items()]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as launch:
        try:
            graph.wait_to_hear("basis_manager: state", "No noise model")
            assert graph.get("separation", "use_sim_time") == (name == "replay")
            if name == "replay":
                microphones = ros.Microphones(graph)
                microphones.announce(8)
                microphones.connect()
                microphones.play(mixture)
            graph.wait_to_hear("separation: engine", "gss")
        finally:
            launch.send_signal(signal.SIGINT)


def test_launch_keeps_the_whole_of_a_recording(ros, graph, gss, scene, tmp_path):
    pytest.importorskip("ros2launch")
    installed_share()
    arguments = gss | {"namespace": "robot", "file": scene / "mix.wav", "output": tmp_path}
    command = [shutil.which("ros2"), "launch", "robobss_ros", "robot.launch.py"]
    command += [f"{key}:={value}" for key, value in arguments.items()]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as launch:
        try:
            graph.wait((tmp_path / "summary.json").exists)
            assert graph.get("acquisition", "wait_for_subscribers") == 2
        finally:
            launch.send_signal(signal.SIGINT)
    assert soundfile.info(tmp_path / "source_0.wav").duration == 4


def test_launch_refuses_a_parameter_file_that_is_missing(ros):
    pytest.importorskip("ros2launch")
    installed_share()
    command = [shutil.which("ros2"), "launch", "robobss_ros", "robot.launch.py"]
    launch = subprocess.run([*command, "params_file:=none.yaml"], capture_output=True, timeout=60)
    assert launch.returncode == 1
    assert b"none.yaml does not exist" in launch.stdout + launch.stderr


def test_microphones_that_are_discovered_late_do_not_split_the_run(ros, graph, tmp_path):
    from robobss_ros.io.pcm import AudioFormat, Block
    from robobss_ros.nodes.audio_topics import AudioOutlet

    evaluation = graph.start("evaluation", output=tmp_path)
    stream, microphones = (
        AudioOutlet(graph.node, name) for name in ("separated/source_0", "audio")
    )
    mono = AudioFormat(16000, 1, "F32LE")
    for outlet in (stream, microphones):
        outlet.announce(mono)
    graph.wait(lambda: stream.subscribers and microphones.subscribers)
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (32000, 1)).astype(np.float32)
    for second, outlets in ((10, [stream]), (12, [stream, microphones])):
        for outlet in outlets:
            outlet.publish(Block(noise, mono, second * 10**9), "")
        graph.spin(1.5)
    assert evaluation.stop() == 0
    assert json.loads((tmp_path / "summary.json").read_text())["seconds"] == 4
    assert (tmp_path / "microphone.wav").exists()
