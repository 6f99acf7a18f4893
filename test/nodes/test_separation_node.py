"""The separation node as a real process, over real DDS."""

import signal

import numpy as np
import pytest
import soundfile
import yaml

from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.pipeline import separate

RATE = 16000


def connected(ros, graph, channels=8, **parameters):
    """A separation node, microphones that it listens to, and its first stream."""
    node = graph.start("separation", output_format="F32LE", **parameters)
    microphones, stream = ros.Microphones(graph), ros.Stream(graph)
    microphones.announce(channels)
    microphones.connect()
    return node, microphones, stream


def test_node_gives_the_api_output_at_capture_time_for_any_block_size(ros, graph, gss, mixture):
    node, microphones, stream = connected(ros, graph, **gss)
    second = ros.Stream(graph, "source_1")
    expected = separate(mixture, RATE, **gss)
    for block in (700, 4096):
        graph.spin(0.3)
        start = microphones.stamp
        microphones.play(mixture, block)
        microphones.end()
        graph.wait(lambda: stream.ended() and second.ended())
        # Kernels just compiled, as they may be here, round differently from cached ones.
        heard = np.column_stack([stream.audio, second.audio])
        np.testing.assert_allclose(heard, expected, rtol=0, atol=1e-6)
        starts = np.cumsum([0, *map(len, stream.blocks[:-1])])
        np.testing.assert_array_equal(stream.stamps, start + starts * 62_500)
        stream.messages.clear()
        second.messages.clear()
    assert node.stop() == 0


def test_sigint_publishes_what_the_node_still_holds(ros, graph, gss, mixture):
    node, microphones, stream = connected(ros, graph, **gss)
    microphones.play(mixture[:RATE])
    graph.wait(lambda: len(stream.audio) > RATE - 512)
    assert node.stop() == 0
    graph.wait(stream.ended)
    assert len(stream.audio) == RATE


def test_tuning_leaves_no_gap_or_click_and_bad_values_are_refused(ros, graph, gss):
    from rcl_interfaces.srv import DescribeParameters

    _, microphones, stream = connected(ros, graph, channel_health=False, **gss)
    tone = np.tile(0.1 * np.sin(2 * np.pi * 200 * np.arange(RATE // 2) / RATE)[:, None], 8)
    changes = [{"method": "delay_sum"}, {"directions": "30,-100"}, {"method": "ghdss"}]
    changes += [{"step": 0.01}, {"gain": -6}]
    for change in changes:
        microphones.play(tone)
        graph.wait(lambda: stream.reached(microphones.stamp - 200_000_000))  # or it applies early
        assert graph.set("separation", **change) == ""
    assert "gss" in graph.set("separation", method="best")
    assert "azimuth" in graph.set("separation", directions="left")
    assert "does-not-exist" in graph.set("separation", noise_model="does-not-exist.npz")
    assert "Restart" in graph.set("separation", rate=8000)
    assert graph.get("separation", "method") == "ghdss"
    microphones.play(tone)
    microphones.end()
    graph.wait(stream.ended)

    audio = stream.audio
    assert len(audio) == 6 * len(tone)
    # The tone's own second difference is 0.0006. A click or a gap would show far above that.
    assert np.abs(np.diff(audio[2000:-2000], 2)).max() < 0.005
    assert audio[-4000:-2000].std() < 0.7 * audio[-12000:-10000].std()

    request = DescribeParameters.Request(names=["gain"])
    (gain,) = graph.call(DescribeParameters, "separation/describe_parameters", request).descriptors
    assert "dB" in gain.description
    assert gain.floating_point_range[0].to_value == 60


def test_bad_input_is_named_and_the_node_resumes(ros, graph, gss, mixture):
    graph.start("separation", output_format="F32LE", **gss | {"method": "best", "gian": 3})
    assert graph.wait_to_hear("separation: start-up", "method cannot be 'best'").level == b"\x02"
    assert graph.set("separation", method="gss", array="missing.yaml") == ""
    graph.wait_to_hear("separation: start-up", "missing.yaml")
    assert graph.set("separation", array=gss["array"]) == ""
    graph.wait_to_hear("separation: start-up", "Did you mean gain?")

    microphones, stream = ros.Microphones(graph), ros.Stream(graph)
    microphones.connect()
    for channels, coding, remedy in ((8, "mp3", "format:=wave"), (5, "wave", "5 channels")):
        microphones.announce(channels, coding=coding)
        graph.spin(0.1)
        microphones.play(mixture[:8000, :channels])
        assert graph.wait_to_hear("separation: input", remedy).level == b"\x02"
    assert not stream.messages

    microphones.announce(8)
    graph.spin(0.6)
    damaged = mixture.copy()
    damaged[8000:9000] = np.nan
    microphones.play(damaged)
    assert graph.wait_to_hear("separation: input", "8 x F32LE").level == b"\x00"
    graph.wait(lambda: len(stream.audio) > 3 * RATE)
    assert np.isfinite(stream.audio).all()
    assert stream.audio[RATE:].std() > 0.1 * mixture.std()


def test_timeline_holds_through_loss_a_clock_jump_and_a_new_format(ros, graph, gss, scene, mixture):
    _, microphones, stream = connected(ros, graph, **gss)
    dry = soundfile.read(scene / "dry.wav")[0]

    late = slice(24000, 48000)

    def late_sdr(audio):
        return Projections.of(dry[late], audio[late, None]).sdr()[0, 0]

    clean = late_sdr(separate(mixture, RATE, **gss)[:, 0])
    start = microphones.stamp
    microphones.play(mixture, lose={3, 9, 10})
    microphones.stamp = earlier = start - 100 * 10**9
    microphones.play(mixture)
    graph.wait(lambda: len(stream.audio) > 2 * len(mixture) - 512)
    assert late_sdr(stream.placed(start, len(mixture))) > clean - 1.5
    assert late_sdr(stream.placed(earlier, len(mixture))) > clean - 1.5

    microphones.announce(8, 48000, "S32LE")
    graph.spin(0.1)
    later = microphones.stamp
    microphones.play(np.repeat(mixture, 3, 0), 3072)
    microphones.end()
    graph.wait(lambda: len(stream.audio) == 3 * len(mixture))
    assert late_sdr(stream.placed(later, len(mixture))) > clean - 1.5
    counts = graph.values("separation: input")
    assert [counts[key] for key in ("lost blocks", "time jumps", "format changes")] == list("311")


def test_unstamped_best_effort_audio_without_info(ros, graph, gss, mixture):
    from audio_common_msgs.msg import AudioData
    from rclpy.qos import QoSProfile, ReliabilityPolicy

    from robobss_ros.io.pcm import AudioFormat

    given = {"input_rate": RATE, "input_channels": 8, "input_format": "S16LE"}
    graph.start("separation", input_topic="mic/audio", output_format="F32LE", **gss, **given)
    qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
    microphones, stream = ros.Microphones(graph, "mic", AudioData, "audio", qos), ros.Stream(graph)
    microphones.format = AudioFormat(RATE, 8)
    microphones.connect()
    began = graph.now()
    microphones.play(mixture[: 2 * RATE], speed=4)
    graph.wait(lambda: len(stream.audio) > 2 * RATE - 512)
    expected = separate(mixture, RATE, **gss)[:RATE, 0]
    assert np.corrcoef(stream.audio[:RATE], expected)[0, 1] > 0.99
    assert abs(stream.stamps[0] - began) < 2e9


def test_consumers_get_blocks_utterances_and_the_direction_from_tf(ros, graph, scene):
    tf2_msgs = pytest.importorskip("tf2_msgs.msg")
    from audio_common_msgs.msg import AudioData
    from geometry_msgs.msg import PoseArray, PoseStamped, TransformStamped
    from std_msgs.msg import Bool, Float32MultiArray, Int32
    from visualization_msgs.msg import MarkerArray

    from robobss_ros.evaluation.simulation.robot import Talker, simulate

    positions = yaml.safe_load((scene / "array.yaml").read_text())["microphones"]
    frames = [f"mic_{index}" for index in range(len(positions))]
    graph.start(
        "separation", method="gss", microphone_frames=frames, frame_id="head", output_block=512
    )
    graph.wait_to_hear("separation: start-up", "/tf_static")
    transforms = [TransformStamped(child_frame_id=frame) for frame in frames]
    for transform, position in zip(transforms, positions, strict=True):
        transform.header.frame_id, shift = "head", transform.transform.translation
        shift.x, shift.y, shift.z = map(float, position)
    static = graph.node.create_publisher(tf2_msgs.TFMessage, "/tf_static", ros.LATCHED)
    static.publish(tf2_msgs.TFMessage(transforms=transforms))

    heard = {
        topic: graph.collect(kind, f"separated/{topic}")
        for topic, kind in {
            "active/audio": AudioData,
            "active/utterance": Float32MultiArray,
            "active/direction": PoseStamped,
            "source_0/voice_activity": Bool,
            "source_0/track": Int32,
            "directions": PoseArray,
            "markers": MarkerArray,
        }.items()
    }
    microphones = ros.Microphones(graph)
    microphones.announce(8)
    microphones.connect()
    microphones.play(simulate([Talker("john", 60, start=1, stop=3.5)], 5).mixture, 256, speed=4)
    graph.wait(lambda: all(heard.values()))

    assert {len(message.data) for message in heard["active/audio"]} == {2 * 512}
    assert 1.5 < len(heard["active/utterance"][0].data) / RATE < 4.5
    direction = heard["active/direction"][-1]
    turn = direction.pose.orientation
    assert direction.header.frame_id == "head"
    assert np.degrees(2 * np.arctan2(turn.z, turn.w)) == pytest.approx(60, abs=8)
    assert [flag.data for flag in heard["source_0/voice_activity"]][:2] == [False, True]
    assert max(track.data for track in heard["source_0/track"]) == 1
    assert any(message.markers for message in heard["markers"])


def test_speaking_flag_holds_voice_activity(ros, graph, gss, mixture):
    from std_msgs.msg import Bool

    flag = graph.node.create_publisher(Bool, "speaking", 10)
    voice = graph.collect(Bool, "separated/source_0/voice_activity")
    _, microphones, stream = connected(ros, graph, speaking_topic="speaking", **gss)
    graph.wait(flag.get_subscription_count)
    for passes, speaking in enumerate((True, False), 1):
        flag.publish(Bool(data=speaking))
        graph.spin(0.1)
        microphones.play(mixture)
        graph.wait(lambda: len(stream.audio) > passes * len(mixture) - 512)  # noqa: B023
        assert any(message.data for message in voice) != speaking


def test_a_stalled_node_counts_what_its_queue_lost(ros, graph, gss, mixture):
    node, microphones, stream = connected(ros, graph, queue_depth=5, **gss)
    start = microphones.stamp
    microphones.play(mixture[:2048])
    graph.wait(lambda: stream.messages)
    node.popen.send_signal(signal.SIGSTOP)
    microphones.play(mixture[2048:])
    node.popen.send_signal(signal.SIGCONT)
    graph.wait(lambda: stream.stamps[-1] > start + 3.8e9)
    assert int(graph.values("separation: input")["lost blocks"]) > 0


def test_voice_on_the_loudspeaker_topic_is_cancelled(ros, graph, gss):
    from robobss_ros.evaluation.simulation.robot import Talker, simulate

    robot = simulate([Talker("cori", 45, distance=0.4)], 6)
    settings = gss | {"method": "delay_sum", "loudspeaker_topic": "voice/audio_stamped"}
    loudspeaker = ros.Microphones(graph, "voice")
    loudspeaker.announce(1)
    _, microphones, stream = connected(ros, graph, **settings)
    loudspeaker.connect()
    loudspeaker.stamp = microphones.stamp - 100_000_000
    loudspeaker.play(robot.dry, speed=100)
    graph.spin(0.2)
    microphones.play(robot.mixture)
    microphones.end()
    graph.wait(stream.ended)
    uncancelled = separate(robot.mixture, RATE, **gss | {"method": "delay_sum"})[:, 0]
    assert stream.audio[3 * RATE :].std() < 0.3 * uncancelled[3 * RATE :].std()


def test_an_unused_setting_is_logged_once(ros, graph, gss, mixture):
    node, microphones, stream = connected(ros, graph, **gss)
    microphones.play(mixture[:RATE])
    graph.wait(lambda: stream.messages)
    assert graph.set("separation", post_filter=0.2) == graph.set("separation", gain=3) == ""
    assert node.stop() == 0
    assert node.log.count("no use for post_filter") == 1
