import numpy as np
import pytest
import soundfile

from robobss_ros.cli.main import main
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import MotionLog, Reading, Source
from robobss_ros.ego_noise.training import NoiseRecording, train
from robobss_ros.evaluation.simulation.motors import Drive, legged
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, ring
from robobss_ros.settings import Settings

RATE = 16000
SMALL = {"microphones": ring(4), "room": Room(reverberation=0.15)}


def noise(seconds, level=0.01, channels=2):
    shape = round(seconds * RATE), channels
    return np.random.default_rng(0).normal(0, level, shape).astype(np.float32)


def trained(audio, motion=None, **settings):
    take = NoiseRecording("take", np.array_split(audio, 7), len(audio) / RATE, motion)
    return train([take], RATE, Settings(**settings))


def test_states_come_from_noisy_odometry_and_hold_their_own_noise():
    rng, log = np.random.default_rng(0), MotionLog()
    for time in np.arange(0, 10, 0.02):
        forward, turning = [(0, 0), (0.4, 0), (0, -0.8)][int(time // 4)]
        speeds = np.array([forward, turning, 0]) + rng.normal(0, 0.003, 3)
        names = "linear_x", "angular_z", "linear_y"
        log.add(time, Reading(Source.MEASURED, dict(zip(names, speeds, strict=True))))
    audio = np.concatenate([noise(4.2, 0.001), noise(4, 0.01), noise(1.8, 0.1)])  # motors lag
    model, report = trained(audio, log.motion())
    levels = {name: part.std() for name, part in zip(model.states, model.excerpts, strict=True)}
    assert levels == pytest.approx(
        {"still": 1e-3, "linear_x_0.4": 0.01, "angular_z_0.8": 0.1}, 0.02
    )
    assert set(model.speeds) == {"linear_x", "angular_z"}
    assert [warning.split(" (")[0] for warning in report.warnings] == [
        "Too little audio for angular_z_0.8"
    ]


def test_speech_is_left_out():
    scene = simulate([Talker("john", 60, start=3, stop=5)], 9, snr=5, **SMALL)
    marked = np.c_[scene.mixture, 1e-4 * scene.images[0, :, 0]].astype(np.float32)
    left = {
        reject: np.sum(trained(marked, reject_speech=reject)[0].excerpts[0][:, -1] ** 2)
        for reject in (True, False)
    }
    assert left[True] < 0.05 * left[False]
    assert 1.5 < trained(marked)[1].left_out["of speech"] < 3.5


def test_the_servos_and_feet_of_a_walking_robot_are_not_taken_for_speech():
    drives = [Drive(3, 0.25), Drive(3, 0.5)]
    scene = simulate([Talker("john", 0)], 1, snr=0, body=legged, calibration=drives, **SMALL)
    assert trained(scene.calibration, scene.calibration_motion)[1].left_out["of speech"] < 1


def test_a_long_recording_gives_a_capped_excerpt_from_all_of_it():
    audio = noise(120) + np.linspace(0, 1, 120 * RATE, dtype=np.float32)[:, None]
    model, report = trained(audio, excerpt_seconds=8, reject_speech=False)
    assert report.heard["default"] == pytest.approx(120)
    assert 7.8 < len(model.excerpts[0]) / RATE <= 8
    assert np.ptp(np.quantile(model.excerpts[0], [0.05, 0.95])) > 0.6


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sounds = {"quiet": noise(4), "loud": noise(4, 0.1), "short": noise(0.4), "silent": noise(4, 0)}
    for name, audio in (sounds | {"wide": noise(4, channels=3)}).items():
        soundfile.write(f"{name}.wav", audio, RATE, "FLOAT")
    (tmp_path / "late.csv").write_text("time,linear_x\n1700000000,0.4\n")
    (tmp_path / "motion.csv").write_text("time,state\n0,idle\n2,drive\n")
    return lambda words: (main(["train", "-o", "model.npz", *words.split()]), *capsys.readouterr())


def test_the_command_names_states_by_recording_or_by_label(run):
    status, printed, _ = run("quiet.wav loud.wav --state Idle --state arm")
    assert status == 0 and "-40 dBFS" in printed and "-20 dBFS" in printed
    assert NoiseModel.load("model.npz").states == ("idle", "arm")
    assert run("quiet.wav --motion motion.csv --start 2.5")[0] == 0
    model = NoiseModel.load("model.npz")
    assert (model.states, len(model.excerpts[0])) == (("drive",), 1.5 * RATE)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("silent.wav", "4.0 s of silence"),
        ("short.wav", "too short"),
        ("quiet.wav --motion late.csv", "does not overlap"),
        ("quiet.wav loud.wav --motion motion.csv", "once for each"),
        ("quiet.wav wide.wav", "3 channels"),
        ("quiet.wav -o loud.wav", "not a noise model"),
    ],
)
def test_a_failed_run_says_why_and_leaves_every_file_whole(run, tmp_path, words, cause):
    run("quiet.wav")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, message = run(words)
    assert status == 1 and cause in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
