"""Turns and attention, on made-up streams whose voice activity is known."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from robobss_ros.cues import Cues
from robobss_ros.dsp.stft import Framing
from robobss_ros.errors import InputError
from robobss_ros.pipeline import Output, Pipeline, Talkers, dialogue
from robobss_ros.settings import Settings

RATE, HOP = 8000, 400
FRAMING = Framing(RATE, 2 * HOP, HOP)
KNOWN_AGAIN = 9
"""The track that proves to be person 1."""


class ByTrack:
    """Stands for the recognition of voices, which noise would not serve."""

    def __init__(self, rate):
        self.renamed, self.numbers = {}, set()

    def guess(self, track):
        return track

    def identify(self, audio, track, *_):
        if track == KNOWN_AGAIN:
            self.renamed[track] = 1
        return self.renamed.get(track, track)


class Room:
    """Three streams, whose talkers are persons 1, 2 and 3 at 0, 90 and 200 degrees in the room."""

    def __init__(self, **settings):
        self.settings = Settings(rate=RATE, **settings)
        self.dialogue = dialogue.Dialogue(self.settings)
        self.places = 2 * np.exp(1j * np.radians([0, 90, 200]))
        self.tracks, self.yaw, self.position = [1, 2, 3], 0.0, 0j
        self.samples, self.utterances = 0, []

    def set(self, **changes):
        self.settings = self.settings.updated(changes)
        self.dialogue.attention.configure(self.settings)

    def talk(self, seconds, *streams, audio=None):
        """Let `streams` speak. Returns the streams that were attended to meanwhile."""
        frames = round(seconds * RATE / HOP)
        active = np.tile(np.isin(range(3), streams), (frames, 1))
        azimuths = np.angle(self.places - self.position) - self.yaw
        cues = replace(
            Cues.blank((self.samples + HOP * np.arange(1, frames + 1)) / RATE, 1),
            directions=np.tile(np.c_[azimuths, np.zeros(3)], (frames, 1, 1)),
            tracks=np.tile(self.tracks, (frames, 1)),
            yaw=np.full(frames, self.yaw),
            position=np.tile([self.position.real, self.position.imag], (frames, 1)),
        )
        audio = np.float32(active.repeat(HOP, 0) * (1 if audio is None else audio[:, None]))
        output = Output(self.samples, audio, Talkers.of(cues, active))
        pause = self.settings.utterance_pause
        self.utterances += self.dialogue.push(
            output, FRAMING, pause, lambda *_: iter(())
        ).utterances
        self.samples += len(audio)
        return set(output.talkers.attended.tolist())

    def said(self):
        """Each new utterance's person, negative if it was not the active talker's."""
        self.talk(0.5)
        said, self.utterances = self.utterances, []
        return [each.person if each.attended else -each.person for each in said]


@pytest.fixture(autouse=True)
def persons_by_track(monkeypatch):
    monkeypatch.setattr(dialogue, "Persons", ByTrack)


def spans(utterances):
    return [(each.start / RATE, (each.start + len(each.audio)) / RATE) for each in utterances]


def test_a_turn_starts_early_spans_a_breath_and_ends_when_the_talker_changes():
    room = Room()
    for seconds, streams in (1, ()), (1, (0,)), (0.1, ()), (0.9, (0,)):
        room.talk(seconds, *streams)
    room.tracks[0] = 4
    room.talk(1, 0)
    room.talk(0.15)
    assert spans(room.utterances) == [(0.65, 3), (3, 4)]
    assert room.said() == [1, 4]


@pytest.mark.parametrize("depth", [0.001, 0.3])
def test_a_monologue_is_cut_between_words_with_none_lost_or_doubled_in_constant_memory(depth):
    rng, room = np.random.default_rng(0), Room()
    words = [np.r_[np.ones(n), np.full(800, depth)] for n in rng.integers(1000, 2800, 400)]
    speech = np.float32(np.concatenate(words)[: 100 * RATE] * rng.choice([-1, 1], 100 * RATE))
    heard, memory = 0, []
    tracemalloc.start()
    for second in speech.reshape(-1, RATE):
        room.talk(1, 0, audio=second)
        while room.utterances:
            piece = room.utterances.pop()
            assert piece.start == heard
            assert 7 * RATE < len(piece.audio) <= 12 * RATE
            heard += len(piece.audio)
            np.testing.assert_array_equal(piece.audio, speech[piece.start : heard])
            assert abs(speech[heard - 200 : heard + 200]).max() < 1
        memory.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    (rest,) = room.dialogue.end_turns(lambda *_: iter(()))
    np.testing.assert_array_equal(rest.audio, speech[heard:])
    assert max(memory[60:]) < 1.2 * max(memory[:40])


def test_a_newcomer_interrupts_and_both_utterances_arrive_whole():
    room = Room()
    assert room.talk(2, 0) == {0}
    assert room.talk(1, 0, 1) == {1}
    assert room.talk(1, 0) == {1, 0}
    room.talk(0.5)
    assert spans(room.utterances) == [(1.65, 3), (0, 4)]
    assert room.said() == [2, 1]


def test_a_television_is_named_and_neither_keeps_nor_takes_a_persons_turn():
    room = Room()
    room.talk(20, 2)
    assert np.degrees(room.dialogue.attention.persistent()) % 360 == pytest.approx([200])
    assert room.talk(1, 0, 2) == room.talk(0.6, 0) == room.talk(2, 0, 2) == {0}
    assert room.said()[-2:] == [1, -3]


@pytest.mark.parametrize("target", ["person_2", "voice_person_2", 80])
def test_a_lock_holds_through_a_turn_of_the_robot_until_it_is_released(target):
    room = Room()
    room.talk(1, 1)
    assert room.said() == [2]
    room.set(attend=target)
    room.yaw = np.radians(90)
    assert room.talk(2, 1) == room.talk(1, 0, 1) == room.talk(1, 0) == {1}
    assert room.said() == [2, -1]
    room.set(attend="")
    assert room.talk(1, 0) == {0}
    assert room.said() == [1]


def test_a_lock_on_a_newcomer_follows_them_when_they_are_recognised():
    room = Room()
    room.tracks[1] = KNOWN_AGAIN
    room.talk(1, 1)
    room.set(attend=f"person_{KNOWN_AGAIN}")
    assert room.said() == [1]
    room.talk(1, 0, 2)
    assert room.said() == [1, -3]


@pytest.mark.parametrize("mark", ["person_3", -150])
def test_background_stays_marked_while_the_robot_turns_and_drives(mark):
    room = Room()
    room.places[2] *= 2
    room.talk(1, 2)
    room.said()
    room.set(background=mark)
    for _ in range(20):
        room.yaw, room.position = room.yaw + 0.1, room.position - 0.1 + 0.15j
        assert room.talk(1, 2) == {-1}
    room.set(background=f"{mark},person_1")
    assert room.talk(1, 0, 1, 2) == {1}
    assert room.said() == [2]
    assert room.dialogue.attention.persistent() == []


def test_someone_who_walks_past_a_marked_place_is_heard():
    room = Room(background="45")
    for azimuth in range(-40, 130, 10):
        room.places[0] = 2 * np.exp(1j * np.radians(azimuth))
        room.talk(0.2, 0)
    assert room.said() == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"attend": "person_7"}, "person_7 has not been heard"),
        ({"background": "person_7"}, "person_7 has not been heard"),
        ({"attend": "Maria"}, "as in person_2"),
        ({"attend": "nan"}, "azimuth from -360"),
        ({"attend": "10,20"}, "one person or one azimuth"),
        ({"attend": 10}, "only where talkers are located"),
        ({"attend": 10, "background": 10}, "both"),
        ({"background": range(33)}, "at most 32"),
    ],
)
def test_a_mark_that_cannot_be_met_is_refused_with_the_cause(change, cause):
    pipeline = Pipeline(Settings(method="ica"), 16000, 2)
    with pytest.raises(InputError, match=cause):
        pipeline.update(pipeline.settings.updated(change))
    assert pipeline.settings == Settings(method="ica")
