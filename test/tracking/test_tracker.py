"""Talkers in simulated rooms, where the truth is exact."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.hearing import azimuth_errors, hear, pipeline_for, speaking
from robobss_ros.errors import InputError
from robobss_ros.evaluation.simulation.motors import Drive, legged, wheeled
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, ring
from robobss_ros.pipeline import Output
from robobss_ros.settings import Settings

FREE_FIELD = Room(reverberation=0)
COMPACT = ring(4, 0.032)
CUBE = 0.05 * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1)
LINE = np.outer([-0.03, 0.01, -0.01, 0.03], [0, 1, 0])


@pytest.fixture(scope="module")
def pair():
    return simulate([Talker("cori", 40, start=0.5), Talker("ljspeech", 200, start=2)], 5)


def follow(scene, **settings):
    return hear(scene, method="gss", **settings).talkers


def assert_followed(scene, talkers, degrees):
    """Talker k is found within 0.4 s, and keeps one stream and track k + 1. No others form."""
    errors, talking = azimuth_errors(scene, talkers), speaking(scene, talkers.time)
    for k in range(talking.shape[1]):
        due = talking[:, k] & (talkers.time > talkers.time[talking[:, k].argmax()] + 0.4)
        stream = talkers.tracks[-1].tolist().index(k + 1)
        assert np.median(errors[due, k, stream]) < degrees
        assert set(talkers.tracks[due, stream]) == {k + 1}
    assert talkers.tracks.max() == talking.shape[1]


def test_two_talkers_fill_the_streams_in_order(pair):
    talkers = follow(pair)
    assert_followed(pair, talkers, 2)
    assert talkers.tracks[-1].tolist() == [1, 2, 0, 0]
    assert not talkers.tracks[talkers.time < 0.45].any()


def test_a_compact_array_finds_standing_talkers_over_its_motors():
    people = [Talker("cori", 290, 1.3, 1, start=0.7), Talker("ljspeech", 60, 1.6, 1, start=3)]
    low, drives = Room(centre=(2.7, 2.2, 0.5)), [Drive(6, 0.4)]
    scene = simulate(
        people, 6, microphones=COMPACT, room=low, drives=drives, snr=0, calibration=drives
    )
    talkers = follow(scene)
    assert_followed(scene, talkers, 5)
    np.testing.assert_allclose(
        np.degrees(talkers.directions[-1, talkers.tracks[-1] > 0, 1]), [38, 32], atol=12
    )


@pytest.mark.parametrize(("microphones", "height"), [(CUBE, -0.7), (CUBE, 0.9), (LINE, 0)])
def test_other_geometries(microphones, height):
    talker = Talker("cori", 33, height=height, start=0.3)
    scene = simulate([talker], 2.5, microphones=microphones, room=FREE_FIELD)
    found = np.degrees(follow(scene).directions[-1, 0])
    np.testing.assert_allclose(
        found, [33, np.degrees(np.arctan2(height, 1.5))], atol=4 if height else 9
    )


def test_a_wall_close_behind_gets_no_track():
    corner = Room(centre=(0.5, 0.6, 1.0), reverberation=0.35)
    scene = simulate([Talker("cori", 50, start=0.3)], 5, room=corner)
    assert_followed(scene, follow(scene), 3)


def test_a_walker_keeps_one_track():
    scene = simulate([Talker("ljspeech", 300, walks_to=420)], 6, room=FREE_FIELD)
    assert_followed(scene, follow(scene), 5)


def test_a_silent_talker_keeps_their_stream_through_a_turn():
    turns = [Talker("cori", 20, stop=2.5), Talker("cori", 20, start=5.5)]
    drives = [Drive(3), Drive(2, angular_z=0.8), Drive(3)]
    scene = simulate(turns, 8, room=FREE_FIELD, drives=drives)
    talkers = follow(scene)
    assert talkers.tracks.max() == 1
    assert azimuth_errors(scene, talkers)[talkers.time > 1, 0, 0].max() < 9
    assert follow(replace(scene, motion=None)).tracks.max() == 2
    assert follow(scene, track_timeout=1).tracks[-1].max() > 1


@pytest.mark.parametrize("body", [wheeled, legged])
def test_the_robots_own_noise_gets_no_lasting_track(body):
    drives = [Drive(2), Drive(3, 0.4), Drive(3, 0.2)]
    nobody, calibration = [Talker("cori", 0, level=-200)], [Drive(4), Drive(4, 0.4)]
    scene = simulate(nobody, 8, drives=drives, snr=0, body=body, calibration=calibration)
    talkers = follow(scene)
    assert np.count_nonzero(talkers.tracks) * 0.016 < 2
    assert talkers.active.mean() < 0.01


def test_a_steady_motor_needs_no_model():
    scene = simulate([Talker("cori", 0, level=-200)], 5, drives=[Drive(5, 0.4)], snr=0)
    assert not follow(scene).tracks.any()


def test_ignored_sectors(pair):
    talkers = follow(pair, ignored_sectors="-10:70")
    assert talkers.tracks.max() == 1
    assert azimuth_errors(pair, talkers)[-1, 1, 0] < 3


@pytest.mark.parametrize("text", ["30", "10:10", "0:400", "a:b", "1:2:3", "nan:5"])
def test_bad_sectors_are_refused(text):
    with pytest.raises(InputError, match="150:210"):
        Settings().updated({"ignored_sectors": text})


def test_more_talkers_than_streams_is_reported(pair):
    pipeline = pipeline_for(pair, method="gss", sources=1)
    talkers = pipeline.push(pair.mixture[: round(3.2 * pair.rate)]).talkers
    assert talkers.tracks.max() == 1
    assert any("more talkers" in warning for warning in pipeline.status().warnings)


def test_tracks_ignore_gain_and_block_size(pair):
    whole, pipeline = follow(pair), pipeline_for(pair, method="gss")
    blocks = np.array_split(pair.mixture / 128, 211)
    pieces = Output.join([*map(pipeline.push, blocks), pipeline.flush()]).talkers
    np.testing.assert_array_equal(pieces.tracks, whole.tracks)
    np.testing.assert_array_equal(pieces.active, whole.active)
    np.testing.assert_allclose(pieces.directions, whole.directions, atol=1e-4)


def test_a_dead_microphone_and_a_long_silence_do_no_harm(pair):
    pipeline = pipeline_for(pair, method="gss")
    pipeline.push(np.zeros((20 * pair.rate, 8), np.float32))
    talkers = pipeline.push(pair.mixture * (np.arange(8) > 0)).talkers
    np.testing.assert_allclose(np.degrees(talkers.directions[-1, :2, 0]), [40, -160], atol=4)


@pytest.mark.parametrize("rate", [8000, 48000])
def test_other_processing_rates(pair, rate):
    pipeline = pipeline_for(pair, method="gss", rate=rate)
    found = pipeline.push(pair.mixture).talkers.directions[-1, :2, 0]
    np.testing.assert_allclose(np.degrees(found), [40, -160], atol=4)
