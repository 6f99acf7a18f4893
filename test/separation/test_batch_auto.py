from dataclasses import replace

import numpy as np
import pytest
import soxr

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.metrics import score
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.motors import Drive, legged
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import ring
from robobss_ros.pipeline import Output, Pipeline, separate
from robobss_ros.separation.auto import batch as batch_auto
from robobss_ros.settings import Settings

RATE = 16000
RING = ring(6, 0.08)
ARRAY = {"microphones": RING.ravel().tolist()}
TALKERS = [Talker("john", 40), Talker("cori", 150)]


@pytest.fixture(scope="module")
def pair():
    return simulate(TALKERS, 6, microphones=RING)


@pytest.fixture(scope="module")
def trotting():
    drives = [Drive(6, 0.5)]
    return simulate(
        TALKERS[:1], 6, microphones=RING, drives=drives, snr=-3, body=legged, calibration=drives
    )


def batch(audio, **settings):
    return separate(audio, RATE, batch=True, **settings)


def gains(scene, streams):
    """(talkers, streams) SDR over the first microphone's."""
    sdr = Projections.of(scene.dry, np.c_[scene.mixture[:, 0], streams]).sdr()
    return np.nan_to_num(sdr[:, 1:] - sdr[:, :1], nan=-99)  # a stream may be silent


def run(audio, cues=(), **settings):
    pipeline = Pipeline(Settings().updated(settings), RATE, audio.shape[1], batch=True)
    for time, cue in cues:
        pipeline.cue(time, **cue)
    return Output.join([pipeline.push(audio), pipeline.flush()]), pipeline.status()


def test_two_talkers_come_first_with_nothing_given_and_other_streams_are_silent(pair):
    streams = batch(pair.mixture, sources=4)
    table = gains(pair, streams[:, :2])
    assert table.max(1).min() > 9
    assert table.max(1).mean() > 12
    assert set(table.argmax(1)) == {0, 1}
    assert not streams[:, 2:].any()


def test_streams_follow_rough_directions_and_an_empty_direction_is_quiet(pair):
    output, _ = run(pair.mixture, microphones=RING.ravel().tolist(), directions="165,280,25")
    assert np.diag(gains(pair, output.audio[:, [2, 0]])).min() > 13
    assert output.audio[:, 1].std() < 0.1 * output.audio[:, 0].std()
    assert output.talkers.active.any(0).tolist() == [True, False, True]


def test_a_talker_without_a_stream_is_kept_out_and_reported(pair):
    output, status = run(pair.mixture, sources=1, **ARRAY)
    assert gains(pair, output.audio).max() > 13
    assert "Raise sources" in " ".join(status.warnings)


def test_the_post_filter_only_takes_away_and_in_step_with_its_strength(pair):
    quiet = [batch(pair.mixture, post_filter=strength, **ARRAY) for strength in (0, 0.5, 1)]
    energies = [np.sum(streams**2) for streams in quiet]
    assert energies[0] > energies[1] > energies[2] > 0.7 * energies[0]
    assert gains(pair, quiet[0]).max(1).min() > 12


def test_output_depends_neither_on_gain_nor_on_threads(pair):
    loud = batch(pair.mixture)
    quiet = batch(pair.mixture * np.float32(1e-4), threads=2) * 1e4
    assert np.linalg.norm(loud - quiet) < 0.02 * np.linalg.norm(loud)


def test_talkers_are_separated_and_located_through_a_turn():
    scene = simulate(TALKERS, 6, drives=[Drive(2.5), Drive(0.5, 0, 1.2), Drive(3)])
    cues = [(2.5, {"yaw_rate": 1.2}), (3.0, {"yaw_rate": 0.0})]
    output, _ = run(scene.mixture, cues, microphones=scene.microphones.ravel().tolist())
    table = gains(scene, output.audio[:, :2])
    assert table.max(1).min() > 11
    found = np.degrees(output.talkers.directions[-1, table.argmax(1), 0])
    np.testing.assert_allclose(found, scene.azimuths[-1], atol=5)


def test_a_noise_model_helps_against_footfalls_and_a_stale_one_does_no_harm(trotting, tmp_path):
    def gain(excerpt):
        NoiseModel(RATE, ("trot",), (excerpt.astype(np.float32),)).save(tmp_path / "model.npz")
        return gains(trotting, batch(trotting.mixture, noise_model=tmp_path / "model.npz")[:, :1])

    without = gains(trotting, batch(trotting.mixture)[:, :1])
    assert gain(trotting.calibration) > max(without + 0.5, 12)
    assert gain(np.roll(trotting.calibration, 2, axis=1)) > without - 0.3


def test_one_clean_talker_comes_to_no_harm():
    scene = simulate(TALKERS[:1], 6, microphones=RING, background_level=-45)
    streams = batch(scene.mixture)
    assert (
        score(scene.dry, streams[:, :1], RATE, microphone=scene.mixture[:, 0])["stoi_gain"][0] > 0
    )
    assert not streams[:, 1].any()


def test_one_short_call_in_a_low_voice_is_kept():
    scene = simulate_hose(Talker("norman", 100, height=0.4, start=8, stop=9), 16, snr=-8, seed=3)
    assert gains(scene, batch(scene.mixture)[:, :1]) > 10


def test_noise_alone_is_turned_down_and_it_says_so():
    output, status = run(np.random.default_rng(0).normal(0, 0.1, (3 * RATE, 4)))
    assert output.audio.std() < 0.01
    assert not output.talkers.active.any()
    assert "No talker" in " ".join(status.warnings)


def test_dead_and_duplicated_channels_and_lost_audio_are_survived(pair):
    audio = pair.mixture.copy()
    audio[:, 1], audio[:, 3], audio[-RATE // 4 :] = 0, audio[:, 2], 0
    assert gains(pair, batch(audio, **ARRAY)).max(1).min() > 10
    assert gains(pair, batch(audio, channel_health=False, **ARRAY)).max() > 10


@pytest.mark.parametrize("samples", [1, 300, 2000, 9000])
@pytest.mark.parametrize("settings", [{}, {"frame": 64}, {"frame": 4096, "sources": 6}])
def test_the_shortest_recordings_give_finite_output(pair, samples, settings):
    output, status = run(pair.mixture[RATE : RATE + samples], **settings)
    assert len(output.audio) == samples
    assert np.abs(output.audio).max() < 4 * np.abs(pair.mixture).max()
    assert not status.events["filter overflows"]


@pytest.mark.parametrize("rate", [8000, 24000])
def test_other_processing_rates_separate_too(pair, rate):
    pipeline = Pipeline(Settings(rate=rate).updated(ARRAY), RATE, len(RING), batch=True)
    streams = Output.join([pipeline.push(pair.mixture), pipeline.flush()]).audio
    assert gains(pair, soxr.resample(streams, rate, RATE)).max(1).min() > 10


def test_one_microphone_left_of_two_still_gives_the_speech(pair):
    output, status = run(pair.images[0, :, :2] * [0, 1])
    assert gains(pair, output.audio[:, :1])[0, 0] > 0
    assert not status.events["filter overflows"]


def test_talkers_keep_their_streams_and_frames_their_order_when_they_are_held_back(monkeypatch):
    monkeypatch.setattr(batch_auto, "_LONGEST_SECONDS", 3.0)
    turns = [
        replace(TALKERS[0], stop=4),
        replace(TALKERS[1], start=5),
        replace(TALKERS[0], start=14),
    ]
    scene = simulate(turns, 18, microphones=ring(4, 0.08))
    scene.dry = np.c_[scene.dry[:, 0] + scene.dry[:, 2], scene.dry[:, 1]]
    output, _ = run(scene.mixture, microphones=scene.microphones.ravel().tolist())
    assert np.diag(gains(scene, output.audio[:, :2])).min() > 8
    assert output.talkers.tracks[-1, :2].tolist() == [1, 2]
