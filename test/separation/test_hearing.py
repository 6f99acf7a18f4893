"""Whoever speaks is heard, and nothing else is: voices and situations that are easily missed."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from benchmarks.hearing import hear, pipeline_for
from robobss_ros.ego_noise.speech import speech_like
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.simulation import motors
from robobss_ros.evaluation.simulation.dialogue import Sound, say, stage
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, background, ring, towards
from robobss_ros.evaluation.simulation.speech import DrySpeech, calls, sentences, speech
from robobss_ros.pipeline import Output, Pipeline, separate
from robobss_ros.settings import Settings
from training.material import revoiced

RATE = 16000


def sdr(dry, streams):
    """(talkers, streams), with next to nothing for a silent stream."""
    hiss = 1e-9 * np.random.default_rng(0).standard_normal(streams.shape)
    return Projections.of(dry, streams + hiss).sdr()


def gains(scene, streams):
    """(talkers,) each one's best stream against the first microphone."""
    table = sdr(scene.dry, np.c_[scene.mixture[:, 0], streams])
    return table[:, 1:].max(1) - table[:, 0]


def spoken(output, stream, start, end):
    times = output.talkers.time
    return output.talkers.active[(start < times) & (times < end), stream].mean()


def in_style(said, style):
    audio = revoiced(said.audio, style, np.random.default_rng(3)) if style else said.audio
    return DrySpeech(audio * said.audio.std() / audio.std(), said.text)


@pytest.fixture(scope="module")
def pair():
    return simulate([Talker("john", 30), Talker("cori", 140)], 6, microphones=ring(4, 0.06))


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("style", ["whisper", "held", None])
def test_a_whisper_a_held_call_or_one_interjection_is_kept_beside_another_talker(style, batch):
    said = in_style(sentences("cori")[0] if style == "whisper" else calls("cori")[0], style)
    lines = [say(0, speech("john", 6), 0.3, towards(30, 1.5)), say(1, said, 2, towards(150, 1.5))]
    scene = stage(lines, 6.5)
    output, end = hear(scene, batch), min(2 + len(said.audio) / RATE, 6.5)
    during = slice(2 * RATE, round(end * RATE))
    table = sdr(scene.dry[during, 1:], output.audio[during])[0]
    assert table.max() > 4
    assert spoken(output, table.argmax(), 2, end + 0.3) > 0.4


@pytest.mark.parametrize("word", [0, 1])
def test_a_call_in_a_low_creaky_voice_is_an_utterance(word):
    scene = stage([say(0, in_style(calls("john")[word], "creak"), 1.5, towards(70, 2))], 3.5)
    settings = Settings().updated({"microphones": scene.microphones.ravel()})
    pipeline = Pipeline(settings, RATE, 4, utterances=True)
    (utterance,) = Output.join([pipeline.push(scene.mixture), pipeline.flush()]).utterances
    assert utterance.start < 1.55 * RATE
    assert np.degrees(utterance.direction[0]) == pytest.approx(70, abs=8)


def test_three_recorded_people_in_a_noisy_room_are_all_heard_throughout(shared):
    folder = shared / "scenes/data/aira/noisy-3source"
    mixture, dry = (soundfile.read(folder / f"{name}.flac")[0] for name in ("mix", "dry"))
    corners = [towards(azimuth, 0.21 / 3**0.5) for azimuth in (-60, 60, 180)]
    for batch in (False, True):
        streams = separate(mixture, RATE, batch, microphones=np.ravel(corners))
        for part in (slice(5 * RATE, 17 * RATE), slice(17 * RATE, None)):
            table = sdr(dry[part], np.c_[mixture[part, 0], streams[part]])
            assert (table[:, 1:].max(1) > table[:, 0] + 5).all()


def test_batch_is_no_worse_than_live_for_a_talker_20_db_under_the_motors():
    drives = [Drive(7, 0.4)]
    scene = simulate([Talker("cori", 70, start=1)], 7, drives=drives, snr=-20, calibration=drives)
    scene = replace(scene, microphones=None)
    live, batch = (gains(scene, hear(scene, batch).audio)[0] for batch in (False, True))
    assert batch > live > 10


def test_what_is_heard_outranks_a_command_to_turn(pair):
    obedient = hear(pair)
    pipeline = pipeline_for(pair)
    pipeline.cue(0, yaw_rate=0.5)
    stuck = Output.join([pipeline.push(pair.mixture), pipeline.flush()])
    assert stuck.talkers.tracks.max() == 2
    assert sorted(np.degrees(stuck.talkers.directions[-1, :2, 0])) == pytest.approx(
        [30, 140], abs=4
    )
    assert gains(pair, stuck.audio).mean() > gains(pair, obedient.audio).mean() - 2.5
    assert "command is ignored" in " ".join(pipeline.status().warnings)


def test_people_who_stand_beside_a_television_keep_their_streams_and_places():
    places = {"john": 20, "cori": 110, "ljspeech": 290}
    lines = [
        say(k % 3, sentences(voice)[k // 3], 1 + 3 * k, towards(places[voice], 1.6, 0.6))
        for k, voice in enumerate([*places] * 2)
    ]
    television = Sound(speech("norman", 19).audio, 0, towards(200, 2.2), -7)
    talkers = hear(stage(lines, 19, others=[television])).talkers
    assert talkers.tracks.max() == 4
    for stream in range(4):
        seen = talkers.tracks[:, stream] > 0
        assert len(set(talkers.tracks[seen, stream])) == 1
        assert np.ptp(np.degrees(np.unwrap(talkers.directions[seen, stream, 0]))[30:]) < 8


def test_someone_who_is_silent_while_the_robot_drives_past_keeps_their_track():
    place, said = towards(50, 1.7, 0.6), sentences("cori")
    lines = [say(0, said[0], 0.8, place), say(0, said[1], 7, place)]
    scene = stage(lines, 9.5, drives=[Drive(1), Drive(5.5, 0.3), Drive(3)])
    talkers = hear(scene, method="delay_sum").talkers
    assert talkers.tracks.max() == 1
    before = np.degrees(talkers.directions[np.searchsorted(talkers.time, 6.9), 0, 0])
    assert before == pytest.approx(scene.azimuths[-1, 0], abs=15)


def test_one_caller_beside_a_bending_hose_keeps_one_stream_in_batch():
    caller = Talker("john", 100, height=0.3)
    scene = simulate_hose(caller, 14, snr=0, bend=10)
    calling = (np.arange(len(scene.dry)) / RATE % 5 < 2)[:, None]
    mixture = scene.mixture - scene.images[0] * ~calling
    pipeline = Pipeline(Settings(), RATE, mixture.shape[1], batch=True)
    talkers = Output.join([pipeline.push(mixture), pipeline.flush()]).talkers
    assert talkers.active.any(0).tolist() == [True, False]
    assert len(set(talkers.tracks[talkers.active])) == 1


def test_a_third_talker_without_an_array_is_reported_with_the_remedy():
    scene = simulate([Talker("john", 30), Talker("cori", 140), Talker("ljspeech", 260)], 8)
    pipeline = Pipeline(Settings(), RATE, 8)
    pipeline.push(scene.mixture)
    assert "Raise sources" in " ".join(pipeline.status().warnings)


def test_an_arm_that_whines_up_and_down_is_not_taken_for_speech():
    rng, time = np.random.default_rng(0), np.arange(12 * RATE) / RATE
    arm = sum(motors.motor(np.sin(pace * time), 5 + k, rng) for k, pace in enumerate((1.3, 2.9)))
    response = Room().responses(ring(4), [np.array([0.3, 0.1, -0.2])])[0, :2000]
    noise = np.stack([np.convolve(arm, each)[: len(time)] for each in response.T], 1)
    noise += 0.03 * noise.std() * background(ring(4), len(time), rng)
    assert not speech_like(noise.astype(np.float32), RATE).any()


@pytest.mark.parametrize("settings", [{"rate": 48000}, {"hop": 128}])
def test_another_rate_or_hop_separates_as_well(pair, settings):
    streams = soxr.resample(hear(pair, **settings).audio, settings.get("rate", RATE), RATE)
    assert gains(pair, streams).mean() > gains(pair, hear(pair).audio).mean() - 1.5


@pytest.mark.parametrize(
    "microphones",
    [np.outer(np.arange(4) * 0.04, [0, 1, 0]), ring(2, 0.05), ring(32, 0.1), ring(6, 0.5)],
    ids=["a line", "two", "32", "a metre wide"],
)
def test_unusual_arrays_beat_one_microphone(microphones):
    people = [Talker("john", 25, 1.8), Talker("cori", 280, 1.8)]
    scene = simulate(people, 4, microphones=microphones, room=Room(reverberation=0.2))
    assert gains(scene, hear(scene).audio).min() > 3


def test_a_talker_at_a_given_direction_behind_a_line_of_microphones_is_listed():
    line = np.outer(np.arange(4) * 0.05, [0, 1, 0])
    scene = simulate([Talker("cori", 150)], 3, microphones=line, room=Room(reverberation=0.2))
    talkers = hear(scene, directions="145").talkers
    assert talkers.active.mean() > 0.6
    assert np.degrees(talkers.directions[-1, 0, 0]) == pytest.approx(150, abs=9)


def test_speech_from_no_direction_of_a_wrong_geometry_still_comes_out():
    scene = simulate([Talker("cori", 60, start=0.5)], 7, microphones=ring(6, 0.15))
    output = hear(replace(scene, microphones=scene.microphones[[0, 3, 1, 5, 2, 4]]))
    later = slice(2 * RATE, None)
    assert sdr(scene.dry[later], output.audio[later]).max() > 3
    assert output.talkers.active.any(1).mean() > 0.6


def test_sensitivity_trades_missed_calls_against_phantoms():
    drives = [Drive(6, 0.4)]
    scene = simulate([Talker("john", 60)], 6, microphones=ring(2, 0.03), drives=drives, snr=-7)
    shares = [hear(scene, sensitivity=each).talkers.active.any(1).mean() for each in (0, 0.5, 1)]
    assert shares[0] < shares[1] < shares[2]


def test_a_talker_in_an_ignored_sector_is_in_no_stream(pair):
    streams = hear(pair, ignored_sectors="0:60").audio
    ignored = pair.images[0, :, 0]
    assert gains(pair, streams)[1] > 8
    for stream in streams.T[streams.any(0)]:
        assert abs(np.corrcoef(stream, ignored)[0, 1]) < 0.2


def test_an_utterance_is_cleaner_than_its_stream():
    said = sentences("cori")[0]
    lines = [say(0, speech("john", 6), 0.2, towards(30, 1.5)), say(1, said, 2, towards(130, 1.8))]
    scene = stage(lines, 6.5)
    settings = Settings().updated({"microphones": scene.microphones.ravel()})
    pipeline = Pipeline(settings, RATE, 4, utterances=True)
    output = Output.join([pipeline.push(scene.mixture), pipeline.flush()])
    utterance = next(each for each in output.utterances if each.stream == 1)
    span = slice(utterance.start, utterance.start + len(utterance.audio))
    stream, again = sdr(scene.dry[span, 1:], np.c_[output.audio[span, 1], utterance.audio])[0]
    assert again > stream + 1.5
