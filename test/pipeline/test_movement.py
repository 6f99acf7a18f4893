"""What a method is told about the robot's motion, whichever way that came in."""

import numpy as np
import pytest

from robobss_ros.cues import Cues
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion_file import read_motion
from robobss_ros.errors import InputError
from robobss_ros.pipeline import Pipeline
from robobss_ros.settings import Settings

RATE = 16000
NOISE = np.random.default_rng(0).normal(0, 0.01, (4 * RATE, 2)).astype(np.float32)
STATES = ("still", "drive", "wave")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "noise.npz"
    speeds = {"linear_x": np.array([0, 0.4, 0]), "elbow": np.array([0, 0, 1.0])}
    NoiseModel(RATE, STATES, (NOISE[:RATE],) * 3, speeds).save(path)
    return str(path)


def new(**settings):
    microphones = (0, 0.1, 0, 0, -0.1, 0)
    return Pipeline(
        Settings(method="delay_sum", microphones=microphones, directions="0", **settings), RATE, 2
    )


def told(pipeline, block=RATE, audio=NOISE):
    """The cues that the method gets."""
    separator, seen = pipeline._chain.separator, []
    process = separator.process
    separator.process = lambda spectra, cues: (seen.append(cues), process(spectra, cues))[1]
    for start in range(0, len(audio), block):
        pipeline.push(audio[start : start + block])
    return Cues.join(seen)


def states_at(cues, *times):
    rows = cues.states[np.searchsorted(cues.time, times)]
    return [",".join(np.compress(row, STATES)) for row in rows]


def test_a_robot_that_drives_and_turns_draws_a_circle_whatever_the_blocks():
    runs = []
    for block in (RATE, 333):
        pipeline = new()
        pipeline.cue(3, speed=(0, 0.5), yaw_rate=0, commanded=False)
        pipeline.cue(1, speed=np.pi / 2, yaw_rate=np.pi / 4)
        runs.append(told(pipeline, block))
    cues = runs[0]
    yaw = np.pi / 4 * np.clip(cues.time - 1, 0, 2)
    sideways = 0.5 * np.maximum(cues.time - 3, 0)
    np.testing.assert_allclose(cues.yaw, yaw, atol=1e-9)
    expected = np.stack([2 * np.sin(yaw) - sideways, 2 - 2 * np.cos(yaw)], 1)
    np.testing.assert_allclose(cues.position, expected, atol=1e-9)
    assert np.array_equal(cues.commanded, (cues.time >= 1) & (cues.time < 3))
    assert np.array_equal(cues.position, runs[1].position)


def test_a_measurement_outranks_commands_while_it_is_fresh_and_holds_if_none_comes():
    pipeline = new()
    pipeline.cue(0, speed=0.1, commanded=False)
    pipeline.cue(1, speed=0.2, commanded=False)
    pipeline.cue(1.1, speed=0)
    cues = told(pipeline)
    assert cues.position[-1] == pytest.approx([0.1 + 0.2 * 0.5, 0])
    assert np.array_equal(cues.commanded, cues.time >= 1.5)


@pytest.mark.parametrize("source", ["", "measured"])
def test_the_api_gets_what_a_file_gets(model, tmp_path, source):
    path = tmp_path / "motion.csv"
    path.write_text(f"time,linear_x,elbow,source\n0,0,0,{source}\n1,0.4,0,\n2,0,1,\n")
    from_file, from_api = new(noise_model=model), new(noise_model=model)
    for time, reading in read_motion(path).readings():
        from_file.move(time, reading)
    for time, speed, elbow in ((0, 0, 0), (1, 0.4, 0), (2, 0, 1)):
        from_api.cue(time, speed=speed, joints={"Elbow": elbow}, commanded=not source)
    cues, other = told(from_api), told(from_file)
    assert states_at(cues, 0.5, 1.1, 1.5, 3) == ["still", "still,drive", "drive", "wave"]
    assert set(cues.commanded[cues.time >= 0]) == {not source}
    for name in ("states", "position", "commanded"):
        assert np.array_equal(getattr(cues, name), getattr(other, name))


def test_a_named_state_outranks_the_speeds_from_its_time_on(model):
    pipeline = new(noise_model=model)
    pipeline.cue(2, state="wave")
    for time, speed in ((0, 0), (1, 0.4), (3, 0)):
        pipeline.cue(time, speed=speed, joints={"elbow": 0})
    assert states_at(told(pipeline), 0.5, 1.5, 2.5, 3.5) == ["still", "drive", "wave", "wave"]


def test_a_model_that_comes_later_gets_the_speed_that_holds(model):
    pipeline = new()
    pipeline.cue(0, speed=0.4)
    pipeline.push(NOISE[:RATE])
    pipeline.update(pipeline.settings.updated({"noise_model": model}))
    assert states_at(told(pipeline, audio=NOISE[:RATE]), 1.5) == ["drive"]


@pytest.mark.parametrize("wild", [45, -1e20, 1e308, np.inf, np.nan])
def test_impossible_speeds_are_ignored_and_counted(wild):
    pipeline = new()
    pipeline.cue(0.2, yaw_rate=wild, speed=wild * 10)
    pipeline.cue(0.7, yaw_rate=0, speed=0)
    cues = told(pipeline, audio=NOISE[:RATE])
    assert not cues.yaw.any() and not cues.position.any()
    assert pipeline.status().events["impossible speeds ignored"] == 2


def test_a_malformed_cue_is_refused():
    with pytest.raises(InputError, match="forward, left"):
        new().cue(0, speed=(1, 2, 3))
    with pytest.raises(InputError, match="seconds"):
        new().cue(np.nan, speed=1)
