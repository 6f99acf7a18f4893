"""Persons, with voices that the speaker model has not heard."""

import functools
import math
import pickle

import numpy as np
import pytest

from robobss_ros.evaluation.simulation.speech import RATE, VOICES, calls, sentences
from robobss_ros.tracking.persons import MOST_PERSONS, Persons, Sighting
from robobss_ros.tracking.speaker_embedding import Voice

WOMAN, MAN, OTHER_WOMAN, OTHER_MAN = VOICES
SILENCE = np.zeros(RATE, np.float32)


@functools.cache
def said(voice, sentence):
    """With noise 15 dB down."""
    audio = sentences(voice)[sentence].audio
    return audio + np.random.default_rng(sentence).normal(0, 0.18 * audio.std(), len(audio))


class Room:
    def __init__(self):
        self.persons, self.now, self.silenced = Persons(RATE), 0.0, set()

    def hear(self, audio, track, degrees=math.nan, position=(0, 0), pause=1.0):
        start = self.now + pause
        self.now = start + len(audio) / RATE
        bearing = math.radians(degrees)
        return self.persons.identify(
            audio, track, start, self.now, bearing, np.array(position), self.silenced
        )


def test_a_guess_is_the_tracks_last_person_and_a_newcomer_keeps_it():
    room = Room()
    assert [room.persons.guess(track) for track in (7, 3, 7)] == [1, 2, 1]
    assert [room.hear(said(MAN, 0), 3, 90), room.hear(said(WOMAN, 0), 7, 0)] == [2, 1]
    assert room.persons.guess(9) == 3
    assert room.hear(said(MAN, 1), 9, 200) == room.persons.guess(9) == 2
    assert room.persons.renamed == {3: 2}


def test_four_people_stay_four_and_are_known_at_new_places():
    room = Room()
    before, _, moved, after = (
        [room.hear(said(v, sentence), track + k, turn + 90 * k) for k, v in enumerate(VOICES)]
        for sentence, (track, turn) in enumerate([(1, 0), (1, 0), (5, 45), (5, 45)])
    )
    assert before == after == [room.persons.renamed.get(n, n) for n in moved] == [1, 2, 3, 4]
    assert sum(np.equal(moved, before)) >= 3


def test_people_who_swap_places_keep_their_numbers_and_a_stranger_there_gets_a_new_one():
    room = Room()
    turns = [(WOMAN, 1), (MAN, 2), (WOMAN, 1), (MAN, 2), (MAN, 1), (WOMAN, 2), (OTHER_WOMAN, 1)]
    heard = [room.hear(said(v, k % 6), track, 90 * track) for k, (v, track) in enumerate(turns)]
    assert heard == [1, 2, 1, 2, 2, 1, 3]


@pytest.mark.parametrize(("silenced", "person"), [(set(), 1), ({1}, 2), ({2}, 2)])
def test_a_bearing_alone_joins_nobody_to_a_silenced_person(silenced, person):
    room = Room()
    room.hear(said(WOMAN, 0), 1, 0)
    room.silenced = silenced
    assert room.hear(SILENCE, 2, 5) == person
    assert (2 in room.persons.renamed) == (not silenced)


def test_a_silenced_person_is_still_known_by_their_track_or_their_voice():
    room = Room()
    room.silenced = {room.hear(said(WOMAN, 0), 1, 0)}
    assert room.hear(SILENCE, 1, 0) == room.hear(said(WOMAN, 1), 2, 120) == 1


def test_voices_alone_tell_people_apart_in_one_stream_without_directions():
    room = Room()
    assert [room.hear(said(v, k), -1) for k in range(3) for v in (WOMAN, MAN)] == [1, 2] * 3


def test_without_a_voice_the_place_decides_also_after_the_robot_has_driven():
    room, places = Room(), (1.5 + 1.5j, 1.5 - 1.5j)

    def from_(x, first_track):
        bearings = np.angle(np.array(places) - x, deg=True)
        return [room.hear(SILENCE, first_track + k, b, (x, 0)) for k, b in enumerate(bearings)]

    assert from_(0, 1) == from_(0.7, 3) == from_(2.2, 5) == [1, 2]
    assert room.hear(SILENCE, 7, 0, (2.2, 0)) not in (1, 2)


def test_one_voice_in_two_places_at_once_is_two_people():
    for pause, second in (1, 1), (-2, 2):
        room = Room()
        room.hear(said(MAN, 0), 1, 0)
        assert room.hear(said(MAN, 1), 2, 120, pause=pause) == second


def test_someone_unrecognised_at_a_new_place_gets_their_number_back():
    room = Room()
    assert [room.hear(said(MAN, k), 1, 0) for k in range(2)] == [1, 1]
    assert room.hear(calls(MAN)[0].audio[: RATE // 10], 2, 120) == 2
    assert room.hear(said(MAN, 2), 2, 120) == room.persons.guess(2) == 1
    assert room.persons.renamed == {2: 1}


def test_a_thousand_passers_by_grow_nothing_and_do_not_displace_a_regular():
    room, rng = Room(), np.random.default_rng(0)
    assert {room.hear(said(WOMAN, k), 1, 0) for k in range(5)} == {1}
    numbers = np.zeros(1000, int)
    for k in range(1000):
        if k == 200:
            size = len(pickle.dumps(room.persons))
        voice, room.now = Voice(rng.normal(size=64), 3.0), room.now + 2
        room.persons.guess(-k)
        sighting = Sighting(k + 2, room.now - 1, room.now, math.nan, 0j)
        numbers[k] = room.persons.assign(voice, sighting)
    assert len(pickle.dumps(room.persons)) < size + 800  # a byte for each, as numbers get longer
    assert len(set(numbers)) > 25 * MOST_PERSONS
    assert [room.hear(said(WOMAN, k), 2000, 0) for k in (5, 0)][-1] == 1
