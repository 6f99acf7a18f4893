"""basis_manager with a real separation node."""

import shutil
import signal
import subprocess

import numpy as np
import soundfile

from benchmarks.measure import ROBOBSS
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.io.bag_types import standard_types
from robobss_ros.nodes.live_training import ModelFolder

MOVING = "linear_x_0.5"


def drive(graph, topic="cmd_vel"):
    """Command 0.5 m/s at 20 Hz until the timer that it returns is cancelled."""
    from geometry_msgs.msg import Twist, Vector3

    publisher = graph.node.create_publisher(Twist, topic, 10)
    return graph.node.create_timer(0.05, lambda: publisher.publish(Twist(linear=Vector3(x=0.5))))


def wait_for(graph, name, value):
    graph.wait(lambda: graph.spin(0.1) or graph.get("separation", name) == value)


def test_state_follows_commands_and_survives_restarts(graph, gss, scene):
    parameters = gss | {"noise_model": scene / "noise.npz"}
    manager, separation = graph.start("basis_manager"), graph.start("separation", **parameters)
    commands = drive(graph)
    wait_for(graph, "state", MOVING)

    assert separation.stop() == 0
    graph.start("separation", **parameters)
    wait_for(graph, "state", MOVING)

    commands.cancel()
    wait_for(graph, "state", "still")

    commands.reset()
    wait_for(graph, "state", MOVING)
    manager.stop(signal.SIGKILL)
    commands.cancel()
    graph.start("basis_manager")
    wait_for(graph, "state", "still")


def test_stale_odometry_admits_all_states_and_a_label_picks_one(graph, gss, scene):
    from nav_msgs.msg import Odometry
    from std_msgs.msg import String

    graph.start("basis_manager", motion_topics=["wheels", "gait"])
    graph.start("separation", noise_model=scene / "noise.npz", **gss)
    odometry = Odometry()
    odometry.twist.twist.linear.x = 0.5
    wheels = graph.node.create_publisher(Odometry, "wheels", 10)
    gait = graph.node.create_publisher(String, "gait", 10)
    timer = graph.node.create_timer(0.05, lambda: wheels.publish(odometry))
    wait_for(graph, "state", MOVING)
    timer.cancel()
    wait_for(graph, "state", "")
    gait.publish(String(data="Still"))
    wait_for(graph, "state", "still")


def test_live_training_takes_over_and_outlives_a_restart_and_a_relaunch(
    graph, gss, scene, tmp_path
):
    from std_srvs.srv import Trigger

    manager = graph.start("basis_manager", model_folder=tmp_path)
    separation = graph.start("separation", **gss)
    graph.wait_to_hear("basis_manager: state", "No noise model")
    graph.wait(lambda: graph.call(Trigger, "basis_manager/start_training").success)
    failed = graph.call(Trigger, "basis_manager/stop_training")
    assert not failed.success
    assert "No audio" in failed.message

    assert graph.call(Trigger, "basis_manager/start_training").success
    recording = {"file": scene / "calibration.wav", "motion_file": scene / "calibration_motion.csv"}
    graph.start("acquisition", wait_for_subscribers=2, block_duration=0.064, **recording)
    graph.wait_to_hear("acquisition: file", "Played")
    trained = graph.call(Trigger, "basis_manager/stop_training")
    assert trained.success, trained.message
    (model,) = tmp_path.iterdir()
    assert set(NoiseModel.load(model).states) == {"still", MOVING}
    wait_for(graph, "noise_model", str(model))

    graph.wait(lambda: graph.values("basis_manager: state")["noise model"] == str(model))
    assert separation.stop() == 0
    separation = graph.start("separation", **gss)
    wait_for(graph, "noise_model", str(model))

    assert (manager.stop(), separation.stop()) == (0, 0)
    manager = graph.start("basis_manager", model_folder=tmp_path)
    graph.start("separation", **gss)
    wait_for(graph, "noise_model", str(model))
    graph.wait(lambda: f"Using the noise model {model}, trained live" in manager.log)


def test_a_saved_model_for_other_microphones_leaves_the_robot_hearing(ros, graph, scene, tmp_path):
    shutil.copy(scene / "noise.npz", ModelFolder(tmp_path, "/robot/separation").new())
    manager = graph.start("basis_manager", model_folder=tmp_path)
    separation = graph.start("separation", method="gss", array="respeaker_usb")
    graph.wait(lambda: "trained for 8 microphones, but the audio has 4" in manager.log)
    assert graph.get("separation", "noise_model") == ""

    separation.stop()
    graph.start("separation", method="iva")  # with no array, only the audio can tell
    microphones = ros.Microphones(graph)
    microphones.announce(2)
    microphones.connect()
    microphones.send(np.zeros((256, 2), np.float32))
    graph.wait(lambda: "trained for 8 microphones, but the audio has 2" in manager.log)
    assert graph.get("separation", "noise_model") == ""


def test_the_latest_model_is_this_nodes_last_whatever_the_clock_said(tmp_path):
    models = ModelFolder(tmp_path, "/robot/separation")
    assert models.latest() is None
    (tmp_path / "noise-robot.separation-999-20990101-000000.npz").touch()
    (latest := models.new()).touch()
    ModelFolder(tmp_path, "/separation").new().touch()
    assert models.latest() == latest


def test_a_bag_gives_the_same_audio_through_nodes_and_command(ros, graph, scene, mixture, tmp_path):
    bag = write_bag(tmp_path / "bag", mixture)
    settings = {"array": scene / "array.yaml", "noise_model": scene / "noise.npz", "method": "auto"}
    options = [f"--set={name}={value}" for name, value in settings.items()]
    # Kernels just compiled round differently from cached ones, so the run that counts comes last,
    # and in a process of its own.
    for name, more in (("first", []), ("no_motion", ["--set=motion_topics=none"]), ("moving", [])):
        command = [*ROBOBSS, "separate", bag, "-o", tmp_path / name, *options, *more]
        subprocess.run(command, check=True, cwd=ros.ROOT)
    expected, without = (
        soundfile.read(tmp_path / name / "source_0.wav", dtype="float32")[0]
        for name in ("moving", "no_motion")
    )
    assert not np.array_equal(expected, without)

    graph.start("separation", output_format="F32LE", **settings)
    graph.start("basis_manager")
    stream = ros.Stream(graph)
    graph.wait(lambda: graph.values("basis_manager: state")["noise model"])
    graph.start("acquisition", file=bag, block_duration=0.064, wait_for_subscribers=9)
    graph.wait(lambda: "recorded/command" in graph.values("basis_manager: state")["motion topics"])
    assert graph.set("acquisition", wait_for_subscribers=1) == ""
    graph.wait(stream.ended)
    # Equal, unless the node had to compile a kernel; that matters far less than the motion does.
    assert (stream.audio - expected).std() < 0.1 * (without - expected).std()


def write_bag(path, mixture):
    """The mixture, with commands to drive and turn from 1 s to 2.5 s and silence after them."""
    from array import array

    from audio_common_msgs.msg import AudioDataStamped, AudioInfo
    from geometry_msgs.msg import TwistStamped
    from rclpy.serialization import serialize_message
    from rosbags.rosbag2 import Writer

    from robobss_ros.nodes.topics import time_message

    start, types = 10**18, standard_types()
    info = AudioInfo(channels=8, sample_rate=16000, sample_format="F32LE", coding_format="wave")
    messages = [(start, "/audio/audio_info", info)]
    for first in range(0, len(mixture), 800):
        audio, command, stamp = AudioDataStamped(), TwistStamped(), start + first * 62_500
        audio.header.stamp = command.header.stamp = time_message(stamp)
        audio.audio.data = array("B", mixture[first : first + 800].tobytes())
        if first >= 16000:
            command.twist.linear.x, command.twist.angular.z = 0.5, 0.1
        messages += [(stamp, "/cmd_vel", command)] * (first < 40000)
        messages.append((stamp + 50_000_000, "/audio/audio_stamped", audio))
    with Writer(path, version=8) as writer:
        connections = {}
        for stamp, topic, message in messages:
            if topic not in connections:
                kind = f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], stamp, serialize_message(message))
    return path
