import numpy as np
import pytest

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.evaluation.metrics import score
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, ring
from robobss_ros.pipeline import Pipeline, separate
from robobss_ros.settings import Settings

RATE = 16000
ARRAY = {"microphones": ring().ravel()}


def scores(scene, streams, ordered=True):
    return score(scene.dry, streams, RATE, microphone=scene.mixture[:, 0], ordered=ordered)


def saved(noise, folder):
    NoiseModel(RATE, ("driving",), (noise.astype(np.float32),)).save(folder / "noise.npz")
    return folder / "noise.npz"


@pytest.fixture(scope="module")
def pair():
    return simulate([Talker("john", 30), Talker("cori", 140, start=1)], 8)


@pytest.fixture(scope="module")
def driving():
    drives = [Drive(7, 0.4)]
    return simulate([Talker("norman", 70, start=0.5)], 7, drives=drives, snr=-5, calibration=drives)


@pytest.mark.parametrize(
    ("given", "least"),
    [
        (ARRAY | {"directions": "30,140"}, 13.5),
        (ARRAY | {"directions": "45,125"}, 13.5),
        (ARRAY, 13),
        ({}, 3),
    ],
    ids=["directions", "directions 15 degrees off", "geometry", "nothing"],
)
def test_it_separates_two_talkers_with_whatever_it_is_given(pair, given, least):
    result = scores(pair, separate(pair.mixture, RATE, **given))
    assert np.mean(result["sdr_gain"]) > least


def test_it_removes_ego_noise_and_a_stale_model_does_no_harm(driving, tmp_path):
    def gain(**settings):
        return scores(driving, separate(driving.mixture, RATE, sources=1, **settings))["sdr_gain"][
            0
        ]

    without = gain()
    assert gain(noise_model=saved(driving.calibration, tmp_path)) > 11
    stale = saved(np.roll(driving.calibration, 3, 1), tmp_path)
    assert gain(noise_model=stale) > without - 0.3

    pipeline = Pipeline(Settings(noise_model=stale), RATE, 8)
    pipeline.push(driving.mixture)
    assert "does not fit" in pipeline.status().warnings[0]


def test_without_geometry_it_follows_a_walker_and_ignores_a_turn_that_moves_nothing(
    driving, tmp_path
):
    drives = [Drive(12, 0.4)]
    walker = Talker("john", 40, walks_to=140)
    scene = simulate([walker], 12, drives=drives, snr=-4, calibration=drives)
    streams = separate(scene.mixture, RATE, noise_model=saved(scene.calibration, tmp_path))
    assert scores(scene, streams)["stoi_gain"][0] > 0.22

    settings = Settings(noise_model=saved(driving.calibration, tmp_path))
    still, turning = Pipeline(settings, RATE, 8), Pipeline(settings, RATE, 8)
    turning.cue(2, yaw_rate=0.8)
    np.testing.assert_array_equal(*(each.push(driving.mixture).audio for each in (still, turning)))


def test_a_stream_is_quiet_once_its_talker_has_stopped():
    scene = simulate([Talker("john", 30), Talker("cori", 140, stop=3)], 7)
    streams = separate(scene.mixture, RATE, **ARRAY)[-2 * RATE :]
    levels = np.sort(streams.std(0))
    assert levels[-2] < 0.01 * levels[-1]


def test_one_clean_talker_comes_to_no_harm():
    scene = simulate([Talker("ljspeech", 200, distance=1)], 5, background_level=-50)
    assert scores(scene, separate(scene.mixture, RATE, **ARRAY))["stoi_gain"][0] >= 0


def test_a_dead_first_channel_costs_little(pair):
    mixture = pair.mixture * (np.arange(8) > 0)
    result = scores(pair, separate(mixture, RATE, directions="30,140", **ARRAY))
    assert np.mean(result["sdr_gain"]) > 13


def test_the_post_filter_quietens_pauses_unless_it_is_off(driving):
    mixture = np.concatenate([driving.mixture, driving.calibration[: 2 * RATE]])
    linear, filtered = (separate(mixture, RATE, post_filter=s, **ARRAY) for s in (0, 1))
    pause = slice(-RATE, -RATE // 4)
    assert filtered[pause, 0].std() < 0.3 * linear[pause, 0].std()


def test_the_first_sentence_after_a_long_wait_is_as_clean_as_after_a_fresh_start(tmp_path):
    scene = simulate(
        [Talker("norman", 200)],
        6,
        room=Room(reverberation=0.45),
        drives=[Drive(6, 0.4)],
        snr=-5,
        calibration=[Drive(35, 0.4)],
        seed=1,
    )
    calibration, wait = np.split(scene.calibration, [5 * RATE])
    model = saved(calibration, tmp_path)
    fresh, late = (
        scores(scene, separate(audio, RATE, noise_model=model)[-6 * RATE :])["sdr_gain"][0]
        for audio in (scene.mixture, np.concatenate([wait, scene.mixture]))
    )
    assert late > fresh - 0.7
