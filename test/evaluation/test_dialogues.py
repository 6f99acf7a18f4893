from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from robobss_ros.errors import InputError
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.scene_folder import SceneFolder
from robobss_ros.evaluation.simulation import dialogue, motors, rooms, speech, travel
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.turns import find_turns
from robobss_ros.settings import Settings

RATE = 16000
FREE_FIELD = replace(dialogue.HOME, reverberation=0)


def journey(drives, seconds, room=FREE_FIELD):
    return travel.Journey(room, rooms.ring(2), motors.commands(drives, round(seconds * RATE)))


def test_a_travelling_robot_hears_a_talker_where_the_truth_says():
    place, said = np.array([1.0, 1.0, 0.0]), speech.calls("john")[1]
    lines = [dialogue.say(0, said, start, place) for start in (0.0, 3.5, 7.0)]
    drives = [Drive(1.5), Drive(2, 0.5), Drive(1.5), Drive(2, 0, 0.5), Drive(2)]
    scene = dialogue.stage(
        lines, 8.5, microphones=rooms.ring(4, 0.2), room=FREE_FIELD, drives=drives
    )
    assert [turn.azimuth for turn in scene.turns] == pytest.approx([45, 90, 32.7], abs=0.1)
    for turn in scene.turns:
        audio = scene.mixture[turn.span(RATE)]
        x, y = (correlate(audio[:, k + 2], audio[:, k]).argmax() - len(audio) + 1 for k in (0, 1))
        assert np.degrees(np.arctan2(y, x)) == pytest.approx(turn.azimuth, abs=3)


def test_driving_at_a_tone_raises_it_and_the_reference_follows():
    tone = speech.DrySpeech(np.sin(2 * np.pi * 3430 * np.arange(2 * RATE) / RATE), "")
    line = dialogue.say(0, tone, 0, rooms.towards(0, 3))
    scene = dialogue.stage([line], 2, room=FREE_FIELD, drives=[Drive(2, 1.0)])
    heard = scene.images[0, :, :1]
    assert np.abs(np.fft.rfft(heard[:, 0])).argmax() / 2 == pytest.approx(3440, abs=0.5)
    assert heard[-800:].std() / heard[800:1600].std() == pytest.approx(2.9, abs=0.1)
    assert Projections.of(scene.dry, heard).sdr()[0, 0] > 20


def test_the_room_is_like_a_full_image_source_model():
    room, source = replace(dialogue.HOME, reverberation=0.4), rooms.towards(70, 2, 0.6)
    quick = journey([Drive(1)], 1, room).heard(np.eye(1, 200, 40)[0], source)[:, 0]
    full = room.responses(rooms.ring(2), [source])[0, :, 0]
    assert np.abs(quick).argmax() == np.abs(full).argmax()
    left = [
        10 * np.log10(np.cumsum(h[::-1] ** 2)[::-1][:3300] / np.sum(h**2)) for h in (quick, full)
    ]
    assert left[0][[160, 800]] == pytest.approx(left[1][[160, 800]], abs=2)
    assert left[0][1600] - left[0][3200] == pytest.approx(60 * 0.1 / 0.4, abs=1.5)


def test_a_tour_turns_and_drives_but_keeps_clear_of_people():
    way = journey(travel.tour(60, np.random.default_rng(1)), 60)
    assert np.abs(way.place).max() == pytest.approx(travel.REACH, abs=0.03)
    assert np.abs(np.diff(way.place)).sum() > 4
    assert np.ptp(way.heading) > 2


def test_turns_go_round_and_a_fifth_interrupt():
    rng = np.random.default_rng(0)
    voices = [dialogue.repertoire(voice, rng) for voice in speech.VOICES[:3]]
    turns = [
        (who, at, at + len(said.audio) / RATE)
        for who, said, at in dialogue.take_turns(voices, 900, rng)
    ]
    assert np.ptp(np.bincount([who for who, _, _ in turns])) <= 1
    assert np.mean([b[1] < a[2] for a, b in pairwise(turns)]) == pytest.approx(0.2, abs=0.05)
    assert 0.15 < np.mean([end - start < 1.2 for _, start, end in turns]) < 0.3
    for talker in range(3):
        assert min(b[1] - a[2] for a, b in pairwise(t for t in turns if t[0] == talker)) > 0.99
    with pytest.raises(InputError, match="more --seconds"):
        list(dialogue.take_turns(voices, 3, rng))


def test_turns_are_found_again_in_the_references(talk):
    found = find_turns(talk.dry, RATE)
    assert [turn.talker for turn in found] == [0, 1, 0, 1]
    times = [[(turn.start, turn.end) for turn in turns] for turns in (found, talk.turns)]
    np.testing.assert_allclose(*times, atol=0.2)


def test_mix_writes_a_dialogue_on_the_users_array_with_its_truth(robobss, tmp_path):
    robobss(
        "mix",
        "-o",
        tmp_path,
        "--simulated",
        "television",
        "--seconds",
        24,
        "--array",
        "respeaker_usb",
    )
    scene = SceneFolder(tmp_path / "television-0")
    turns, dry = scene.turns(), scene.sound("dry.wav").read()
    places = [len({t.azimuth for t in turns if t.talker == k}) for k in range(3)]
    assert places == [2, 1, 1]
    for turn in turns:
        assert turn.text
        dry[round(turn.start * RATE) - 100 : round(turn.end * RATE) + 200, turn.talker] = 0
    assert np.abs(dry).max() < 1e-3
    first, last = map(float, scene.settings(Settings()).ignored_sectors.split(":"))
    assert all((turn.azimuth - first) % 360 > (last - first) % 360 for turn in turns)
    rest = scene.sound("mix.wav").read() - sum(scene.images(Settings()))
    assert np.median(rest[:, 0].reshape(24, -1).std(axis=1)) > 0.004


def test_own_speech_takes_turns_over_own_noise(robobss, talk, talk_folder, tmp_path):
    noise = 0.01 * np.random.default_rng(0).standard_normal((24 * RATE, 4))
    soundfile.write(tmp_path / "noise.wav", noise, RATE)
    options = "mix", "-o", tmp_path, "--noise", tmp_path / "noise.wav", "--dialogue", "--snr", 6
    assert "must pause" in robobss(*options, "--recorded", tmp_path / "noise.wav")[2]
    robobss(*options, "--recorded", *(talk_folder / f"image_{k}.wav" for k in (0, 1)))
    scene = SceneFolder(tmp_path / "mix-snr6-seed0")
    images = scene.images(Settings())
    noise = scene.sound("mix.wav").read() - sum(images)
    for talker, image in enumerate(images):
        spoken = np.concatenate([image[t.span(RATE)] for t in scene.turns() if t.talker == talker])
        assert 20 * np.log10(spoken.std() / noise.std()) == pytest.approx(6, abs=0.1)
        assert len(spoken) < 0.6 * len(image)
