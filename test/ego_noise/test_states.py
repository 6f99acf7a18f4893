import math
from types import SimpleNamespace as Message

import numpy as np
import pytest

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import Reading, Source, TopicReader, reading_of
from robobss_ros.ego_noise.states import StateRule, VelocityRule

SPEEDS = {"linear_x": np.array([0, 0.4, 0]), "angular_z": np.array([0, 0, 0.8])}
MODEL = NoiseModel(16000, ("still", "drive", "turn"), (np.ones((1, 2), np.float32),) * 3, SPEEDS)


def moving(linear, angular=0.0, source=Source.HELD):
    return Reading(source, {"linear_x": linear, "angular_z": angular})


@pytest.fixture
def rule():
    return StateRule(MODEL, lag=0.25, timeout=0.5)


@pytest.mark.parametrize(
    ("reading", "state"),
    [
        (moving(0.35), "drive"),
        (moving(-0.4), "drive"),
        (moving(5), "drive"),
        (moving(0.2), "still,drive"),
        (moving(0, -0.7), "turn"),
        (Reading(Source.HELD, {"linear_x": 0.4}, "turn"), "turn"),
        (Reading(Source.HELD, label="unheard_of"), ""),
        (Reading(Source.MEASURED, {"elbow": 1.0}), ""),
    ],
)
def test_any_motion_gets_the_nearest_states(rule, reading, state):
    rule.observe(0, reading)
    assert rule.state == state


def test_a_state_starts_with_its_command_and_outlasts_it(rule):
    assert rule.observe(0, moving(0.4)) == [(0, "drive")]
    assert rule.observe(1, moving(0)) == [(1, "still,drive")]
    assert rule.advance(9) == [(1.25, "still")]


@pytest.mark.parametrize("speed", np.linspace(0.05, 0.35, 13))
def test_jitter_at_any_boundary_does_not_flap(rule, speed):
    jitter = np.random.default_rng(0).uniform(-0.01, 0.01, 200)
    changes = [rule.observe(k, moving(speed + offset)) for k, offset in enumerate(jitter)]
    assert sum(map(len, changes)) <= 2


def test_silent_commands_mean_standing_still_and_stale_odometry_means_anything(rule):
    rule.observe(0, moving(0.4, source=Source.COMMANDED))
    assert rule.advance(9) == [(0.5, "still,drive"), (0.75, "still")]
    other = StateRule(MODEL, lag=0.25, timeout=0.5)
    other.observe(0, moving(0.4, source=Source.MEASURED))
    assert other.advance(math.inf) == [(0.5, "")]


def test_odometry_outranks_a_command_until_it_goes_stale():
    rule = VelocityRule(timeout=0.5)
    assert rule.observe(0, moving(0.1, 0.3, Source.MEASURED)) == [(0, (0.3, 0.1, False))]
    assert rule.observe(0.25, moving(0.4, 0.8, Source.COMMANDED)) == []
    assert rule.advance(9) == [(0.5, (0.8, 0.4, True)), (0.75, (0, 0, True))]


def test_beside_a_gyroscope_only_driving_is_commanded():
    rule = VelocityRule(timeout=0.5)
    rule.observe(0, Reading(Source.MEASURED, {"angular_z": 0.3}))
    assert rule.observe(0.1, moving(0, 0.8, Source.COMMANDED)) == []
    assert rule.observe(0.2, moving(0.4, 0.8, Source.COMMANDED)) == [(0.2, (0.3, 0.4, True))]


def test_a_late_reading_takes_effect_at_once(rule):
    rule.advance(5)
    assert rule.observe(3, moving(0.4)) == [(5, "drive")]


def test_messages_become_readings():
    twist = Message(linear=Message(x=0.4, y=0, z=math.nan), angular=Message(x=0, y=0, z=-1))
    command = reading_of(twist)
    assert command.source == Source.COMMANDED and "linear_z" not in command.speeds
    assert (command.speeds["linear_x"], command.speeds["angular_z"]) == (0.4, -1)
    assert reading_of(Message(twist=twist)) == command
    odometry = Message(pose=None, twist=Message(twist=twist))
    assert reading_of(odometry) == Reading(Source.MEASURED, command.speeds)
    joints = Message(name=["Left Wheel", "arm"], velocity=[2.0])
    assert reading_of(joints) == Reading(Source.MEASURED, {"left_wheel": 2.0})
    assert reading_of(Message(data="Arm, up")).label == "arm_up"


@pytest.mark.parametrize("velocity", [[], [0.0, 0.0], [math.nan, math.nan]])
def test_joints_without_speeds_get_them_from_their_positions(velocity):
    reader, step = TopicReader(), math.tau / 4096
    for time in np.arange(0, 2, 0.02):
        wheel, arm = math.remainder(40 * time, math.tau), step * round(0.5 * time / step)
        joints = Message(name=["wheel", "arm"], position=[wheel, arm], velocity=velocity)
        speeds = reader.read(time, joints).speeds
        if time >= 0.1:
            assert speeds == pytest.approx({"wheel": 40, "arm": 0.5}, abs=0.02)


def test_a_joints_own_speed_outranks_its_positions():
    reader = TopicReader()
    for time, speed in enumerate([0.3, 0.0, 0.0]):
        joints = Message(name=["arm"], position=[time], velocity=[speed])
        assert reader.read(time, joints).speeds == {"arm": speed}
