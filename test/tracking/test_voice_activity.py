import pytest

from benchmarks.hearing import hear, pipeline_for, speaking
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.robot import Talker, simulate

GSS = {"method": "gss", "directions": "45,135"}


@pytest.fixture(scope="module")
def turns():
    people = [Talker("cori", 45, start=1, stop=4), Talker("norman", 135, start=5)]
    return simulate(people, 8, drives=[Drive(8, 0.3)], snr=5)


@pytest.mark.parametrize("frame", [512, 2048])
def test_each_stream_is_active_for_its_own_talker_alone(turns, frame):
    talkers = hear(turns, frame=frame, **GSS).talkers
    talking = speaking(turns, talkers.time)
    for k in range(2):
        first, last = talkers.time[talking[:, k]][[0, -1]]
        active = talkers.time[talkers.active[:, k]]
        assert talkers.active[talking[:, k], k].mean() > 0.7
        assert first - 0.15 < active[0] < first + 0.4
        assert active[-1] < last + 0.8


def test_nobody_is_active_while_the_robot_speaks(turns):
    pipeline = pipeline_for(turns, **GSS)
    pipeline.cue(0.5, speaking=True)
    pipeline.cue(4.5, speaking=False)
    active = pipeline.push(turns.mixture).talkers.active
    assert active.any(axis=0).tolist() == [False, True]
