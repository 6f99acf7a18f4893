"""Other people's publishers, and the evaluation node's files, over real DDS."""

import json
import resource
import signal
from array import array

import numpy as np
import pytest
import soundfile

from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.pipeline import separate

NOISE = np.random.default_rng(0).uniform(-0.1, 0.1, (48000, 4)).astype(np.float32)
MONO = AudioFormat(16000, 1, "F32LE")


def test_a_late_audio_info_and_stamps_that_stall_lose_nothing(ros, graph):
    cheap = {"method": "delay_sum", "array": "pepper", "directions": "30"}
    graph.start("separation", output_format="F32LE", queue_depth=40, **cheap)
    ros.Microphones(graph, "/humans/voices/person_1")  # a voice is not suggested as input
    ros.Microphones(graph, "/robot")
    graph.wait_to_hear("separation: input", "there is on /robot/audio_stamped")

    microphones, stream = ros.Microphones(graph), ros.Stream(graph)
    microphones.format, start = AudioFormat(16000, 4, "F32LE"), microphones.stamp
    microphones.connect()
    for number, block in enumerate(np.split(NOISE, 100)):
        stalled = start + 1_500_000_000 + number * 10_000 if number >= 30 else 0
        microphones.stamp = max(start + number * 30_000_000, stalled)
        microphones.send(block)
        graph.spin(0.02)
    microphones.end()
    assert graph.wait_to_hear("separation: input", "waits for an AudioInfo").level == b"\x01"
    microphones.announce(4)
    graph.wait(stream.ended)
    np.testing.assert_allclose(stream.audio, separate(NOISE, 16000, **cheap)[:, 0], atol=1e-6)


def test_two_publishers_and_a_topic_per_channel_are_errors(ros, graph):
    import rclpy
    from audio_common_msgs.msg import AudioDataStamped

    from robobss_ros.nodes.audio_topics import AudioInlet

    inlet = AudioInlet(graph.node, "channel0", 100, MONO)

    def problem():
        graph.spin(0.1)
        inlet.take()
        inlet.refresh()
        return inlet.problem

    own = [graph.node.create_publisher(AudioDataStamped, f"channel{n}", 10) for n in range(2)]
    other = rclpy.create_node("second", context=graph.node.context)
    other.create_publisher(AudioDataStamped, "/robot/channel0", 10)
    assert "published by /robot/probe and /second" in graph.wait(problem)
    other.destroy_node()
    graph.wait(lambda: not problem())
    message = AudioDataStamped()
    message.audio.data = array("B", bytes(64))
    own[0].publish(message)
    assert "one topic per channel" in graph.wait(problem)


def test_audio_captures_order_is_recalled_and_a_twin_counts_only_if_it_sends(ros, graph, capfd):
    import rclpy

    from robobss_ros.nodes.audio_topics import AudioInlet, AudioOutlet

    six = AudioFormat(16000, 6)
    inlet = AudioInlet(graph.node, "audio/audio_stamped", 100, six)
    node = rclpy.create_node("audio_capture_node", namespace="robot", context=graph.node.context)
    twins = [AudioOutlet(node, "audio") for _ in range(2)]
    graph.wait(lambda: all(twin.subscribers for twin in twins))
    graph.spin(0.6)
    inlet.refresh()
    assert not inlet.problem

    def both_send():
        for twin in twins:
            twin.publish(Block(np.zeros((16000, 6)), six, 0), "")
        graph.spin(0.1)
        inlet.take()
        inlet.refresh()
        return inlet.problem

    assert graph.wait(both_send).count("/robot/audio_capture_node") == 2
    assert capfd.readouterr().err.count("0 1 4 5 2 3 6 7") == 1
    node.destroy_node()


@pytest.fixture
def outlets(graph):
    """Stands for separation's two streams and the microphones."""
    from robobss_ros.nodes.audio_topics import AudioOutlet

    names = ("separated/source_0", "separated/source_1", "audio")
    return [AudioOutlet(graph.node, name) for name in names]


def connect(graph, outlets):
    for outlet in outlets:
        outlet.announce(MONO)
    graph.wait(lambda: all(outlet.subscribers for outlet in outlets))


def play(outlets, second):
    for outlet in outlets:
        outlet.publish(Block(NOISE[:16000, :1], MONO, second * 10**9), "")


def test_evaluation_waits_for_every_stream_and_completes_its_files_on_sighup(
    graph, outlets, tmp_path
):
    evaluation = graph.start("evaluation", output=tmp_path)
    graph.wait_to_hear("evaluation: scores", "Is separation running?")
    assert not outlets[2].subscribers  # or a file would start to play
    connect(graph, outlets)
    for late in (outlets[::2], outlets[1:2]):
        for second in (10, 11):
            play(late, second)
        graph.spin(0.6)
    graph.wait_to_hear("evaluation: scores", "Scored 2 s")
    assert evaluation.stop(signal.SIGHUP) == 0
    names = ["microphone.wav", "source_0.wav", "source_1.wav", "summary.json"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    written = soundfile.read(tmp_path / "source_1.wav", dtype="float32")[0]
    assert np.array_equal(written, np.tile(NOISE[:16000, 0], 2))


def test_evaluation_keeps_what_fits_on_a_full_disk_and_says_so_once(graph, outlets, tmp_path):
    evaluation = graph.start("evaluation", output=tmp_path)
    connect(graph, outlets)
    resource.prlimit(evaluation.popen.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    for second in range(10, 16):
        play(outlets, second)
        graph.spin(0.3)
    graph.wait_to_hear("evaluation: scores", "Cannot write")
    assert evaluation.stop() == 0
    assert evaluation.log.count("Cannot write") == 1
    assert len(list(tmp_path.iterdir())) == 4
    assert json.loads((tmp_path / "summary.json").read_text())["seconds"] == 6
    written = soundfile.read(tmp_path / "source_0.wav", dtype="float32")[0]
    assert np.array_equal(written, np.tile(NOISE[:16000, 0], 2)[: max(len(written), 16000)])
