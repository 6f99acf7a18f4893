import numpy as np
import pytest
import soxr

from robobss_ros.evaluation.simulation import rooms
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.speech import RATE, speech
from robobss_ros.pipeline import Output, Pipeline
from robobss_ros.pipeline.frontend import FrontEnd
from robobss_ros.settings import Settings

RING = rooms.ring(4)
SECONDS = 6
LATE = slice(4 * RATE, 6 * RATE)


@pytest.fixture(scope="module")
def near():
    return simulate([Talker("john", 40)], SECONDS, microphones=RING).mixture.astype(np.float32)


@pytest.fixture(scope="module")
def voice():
    wide = speech("ljspeech", SECONDS + 2)[0][: SECONDS * RATE].astype(np.float32)
    return soxr.resample(soxr.resample(wide, RATE, 14000), 14000, RATE)


def echo_of(voice, near, lead, place=(0.1, -0.1, -0.2)):
    """The loudspeaker as the microphones hear it: `lead` seconds late, 15 dB over the talker."""
    response = rooms.Room().responses(RING, [np.array(place)])[0]
    echo = rooms.heard(np.pad(voice, (round(lead * RATE), 0)), response)[: len(near)]
    return near.std() * rooms.at_level(echo, 15)


def condition(audio, rate=RATE, block=RATE, played=(), **settings):
    front = FrontEnd(Settings(**settings), None, rate, audio.shape[1])
    for each in played:
        front.play(*each)
    parts = [front.push(audio[n : n + block])[0] for n in range(0, len(audio), block)]
    return np.concatenate([*parts, front.flush()[0]]), front


def misfit(audio, wanted):
    """In dB."""
    return 10 * np.log10(np.sum((audio - wanted) ** 2) / np.sum(wanted**2))


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_any_rate_and_offset_give_the_same_signal_whatever_the_blocks(near, rate):
    wanted = soxr.resample(soxr.resample(near[: 2 * RATE], RATE, 7000), 7000, RATE)
    given = soxr.resample(wanted, RATE, rate) + np.float32([0.2, 0, -0.1, 0])
    audio, _ = condition(given, rate)
    assert misfit(audio, wanted) < -25
    assert np.array_equal(condition(given, rate, block=777)[0], audio)


def test_garbage_is_counted_and_lost_audio_stays_silent_under_an_offset(near):
    given = near[:RATE] + 0.2
    given[5000:5100], given[6000], given[7000], given[9000:10000] = np.nan, -np.inf, 1e30, 0
    audio, front = condition(given)
    assert front.events["samples not finite"] == 102 * 4
    assert not audio[9000:10000].any()
    assert misfit(audio[10000:], near[10000:RATE]) < -25


def test_a_short_run_of_garbage_in_one_channel_is_bridged_and_a_long_one_is_dead(near):
    given = near[: 2 * RATE] + np.float32([0, 0.2, 0, 0])
    clean, _ = condition(given)
    given[RATE : RATE + 100, 1] = np.nan
    audio, front = condition(given)
    assert (front.events["samples not finite"], front.events["dead channels"]) == (100, 0)
    assert misfit(audio[RATE:], clean[RATE:]) < -20
    assert np.array_equal(condition(given, block=37)[0], audio)
    given[RATE:, 1] = np.nan
    assert condition(given)[1].faults[1].endswith("dead")


def test_a_faulty_microphone_is_zeroed_unless_health_is_off(near):
    given = soxr.resample(near[:RATE], RATE, 48000)
    given[24000:, 1] = 0.005
    audio, front = condition(given, 48000, block=500)
    assert (front.faults, audio[8160:, 1].any(), audio[7900:8000, 1].all()) == (
        {1: "dead"},
        False,
        True,
    )
    audio, front = condition(given, 48000, channel_health=False)
    assert (front.faults, audio[8160:, 1].all()) == ({1: "dead"}, True)


@pytest.mark.parametrize("lead", [0, 0.2])
def test_the_robots_voice_is_cancelled_while_a_person_talks(near, voice, lead):
    chunks = np.array_split(soxr.resample(voice, RATE, 22050), 50)  # sent all at once
    played = [(0, chunk, 22050) for chunk in chunks]
    audio, front = condition(near + echo_of(voice, near, lead), played=played)
    assert misfit(audio[LATE], near[LATE]) < -12
    assert misfit(audio, near) < -5
    assert not front.events


def test_a_loopback_channel_works_at_any_gain_and_block_size(near, voice):
    given = np.c_[near + echo_of(voice, near, 0.01), voice][: 3 * RATE + 77]
    audio, _ = condition(given, loopback_channel=4)
    assert misfit(audio[2 * RATE :], near[2 * RATE : len(given)]) < -8
    assert np.array_equal(condition(given, block=333, loopback_channel=4)[0], audio)
    assert misfit(100 * condition(given / 100, loopback_channel=4)[0], audio) < -40


def test_it_learns_again_when_the_playback_latency_jumps(near, voice):
    echo = echo_of(voice, near, 0.05)
    echo[2 * RATE :] = echo_of(voice, near, 0.12)[2 * RATE :]
    audio, front = condition(near + echo, played=[(0, voice, RATE)])
    assert front.events["echo path changes"] == 1
    assert misfit(audio[LATE], near[LATE]) < -8


def test_a_muted_loudspeaker_costs_less_than_a_second_and_a_silent_one_nothing(near, voice):
    plain, _ = condition(near)
    audio, front = condition(near, played=[(0, voice, RATE)])
    assert np.array_equal(audio[RATE:], plain[RATE:])
    assert front.events["loudspeaker not heard"] == 1
    assert np.array_equal(condition(near, played=[(0, 0 * voice, RATE)])[0], plain)


def run(audio, voice=None):
    pipeline = Pipeline(
        Settings(method="gss", microphones=RING.ravel(), directions="40,315"), RATE, 4
    )
    if voice is not None:
        pipeline.play(0, voice, RATE)
    return [pipeline.push(block) for block in np.array_split(audio, len(audio) // 100)]


def test_only_a_person_counts_as_voice_and_cancelling_adds_no_delay(near, voice):
    room = 0.05 * near.std() * rooms.background(RING, len(near), np.random.default_rng(0))
    robot = (echo_of(voice, near, 0.2) + room)[: 4 * RATE]
    plain, cancelled = run(robot), run(robot, voice)
    assert [len(each.audio) for each in cancelled] == [len(each.audio) for each in plain]
    assert Output.join(plain).talkers.active.any(axis=1).mean() > 0.5
    assert not Output.join(cancelled).talkers.active.any()
    assert Output.join(run(robot + near[: 4 * RATE], voice)).talkers.active[125:, 0].mean() > 0.5
