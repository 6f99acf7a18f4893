"""Motion that the verbs cannot use as given is used rightly, or named."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks.rigs import EPOCH, Recorder
from robobss_ros.cli.main import main
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.io.pcm import AudioFormat

RATE = 16000
NOISE = np.random.default_rng(0).normal(0, 0.01, (4 * RATE, 2)).astype(np.float32)
CHEAP = ["--method=delay_sum", "--directions=0", "--set=microphones=0,0.05,0,0,-0.05,0"]
TEST = Path(__file__).parents[1]
MODEL = f"--noise-model={TEST / 'ego_noise' / 'format_1.npz'}"


@pytest.fixture
def run(capsys, caplog):
    """A verb's exit status, and all that it said."""
    return lambda *words: (main(list(map(str, words))), "".join(capsys.readouterr()) + caplog.text)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("time,angular_z\n0,0\n1000,0.5\n3000,0", 1, "'time (ms)'"),
        ("time,angular_z\n" + "".join(f"{n},0.5\n" for n in range(0, 4000, 20)), 1, "'time (ms)'"),
        ("time,angular_z\n0,0\n2,0.5\n60,0", 0, "'time (ms)'"),
        ("time,angular_z\n0,0\n1,45\n2,0", 0, "angular_z reaches 45"),
        ("time,yaw_rate\n0,0\n1,0.5", 0, "yaw_rate has no effect"),
        ("time,state\n0,still\n1,drvie", 0, "no state drvie"),
    ],
    ids=["sparse ms", "dense ms", "perhaps ms", "degrees", "unknown column", "unknown label"],
)
def test_a_motion_file_that_misleads_is_refused_or_noted(run, tmp_path, text, status, words):
    audio, motion = tmp_path / "mix.wav", tmp_path / "motion.csv"
    soundfile.write(audio, NOISE, RATE)
    motion.write_text(text)
    found, said = run("separate", audio, "-o", tmp_path / "out", "--motion", motion, MODEL, *CHEAP)
    assert found == status and words in said


def test_sound_motion_gets_no_note_however_short_the_selected_part(run, tmp_path):
    audio, motion = tmp_path / "mix.wav", tmp_path / "motion.csv"
    soundfile.write(audio, NOISE, RATE)
    motion.write_text("time,linear_x,state,arm\n0,0,still,0\n3.5,0.4,,0")
    options = ["--motion", motion, "--end", 0.5, MODEL, *CHEAP]
    status, said = run("separate", audio, "-o", tmp_path / "out", *options)
    assert status == 0 and "no effect" not in said and "milliseconds" not in said


@pytest.fixture
def bag(tmp_path):
    """No odom, a gyroscope, and an arm that reports positions alone and moves from 2 s on."""
    ros, form, none = Recorder(), AudioFormat(RATE, 2), np.zeros(0)
    entries = [ros.info(form), *ros.audio(NOISE, form)]
    spin = ros.make("geometry_msgs/Vector3", 0.0, 0.0, 0.7), np.zeros(9)
    level = ros.make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.zeros(9)
    for time in np.arange(0, 4, 0.05):
        header = ros.header(stamp := EPOCH + round(time * 1e9))
        angle = np.array([0.5 * max(time - 2, 0)])
        joints = ros.make("sensor_msgs/JointState", header, ["arm"], angle, none, none)
        imu = ros.make("sensor_msgs/Imu", header, *level, *spin, *spin)
        entries += [(stamp, "/joint_states", joints), (stamp, "/imu", imu)]
    return ros.write(tmp_path / "bag", entries)


@pytest.mark.parametrize(
    ("topics", "states"),
    [("joint_states", {"still", "arm_0.5"}), ("imu", {"angular_z_0.7"})],
)
def test_a_bags_joint_positions_or_gyroscope_give_states(run, bag, tmp_path, topics, states):
    model = tmp_path / "noise.npz"
    assert run("train", bag, "-o", model, f"--set=motion_topics={topics}")[0] == 0
    assert set(NoiseModel.load(model).states) == states


def test_the_robots_parameter_file_runs_on_a_bag_that_lacks_its_topics(run, bag, tmp_path):
    options = ["--params-file", TEST.parent / "config" / "robot.yaml", "--array=", *CHEAP]
    options += ["--set=speaking_topic=speaking", "--set=loudspeaker_topic=voice"]
    status, said = run("separate", bag, "-o", tmp_path / "out", *options)
    assert status == 0
    for topic in ("odom", "speaking", "voice"):
        assert f"has no '{topic}'" in said
