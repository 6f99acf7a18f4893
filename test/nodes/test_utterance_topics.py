"""Utterances, voices and attention, over real DDS."""

import numpy as np
import pytest

from robobss_ros.cues import Cues
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.io.messages import stamp_of
from robobss_ros.pipeline import Pipeline, Talkers
from robobss_ros.settings import Settings

RATE = 16000


@pytest.fixture(scope="module")
def dialogue():
    """Two people take turns, and the recording ends in the second one's."""
    talkers = [Talker("john", 45, start=0.5, stop=1.8), Talker("ljspeech", 135, start=2.8)]
    return simulate(talkers, 4).mixture.astype(np.float32)


def test_utterances_say_who_when_and_where_and_none_is_lost(ros, graph, gss, dialogue):
    tf2_msgs = pytest.importorskip("tf2_msgs.msg")
    from audio_common_msgs.msg import AudioData, AudioDataStamped
    from std_msgs.msg import Bool, Float32MultiArray

    node = graph.start("separation", output_format="F32LE", **gss)
    said = graph.collect(AudioDataStamped, "separated/utterances")
    active = graph.collect(Float32MultiArray, "separated/active/utterance")
    tf = graph.collect(tf2_msgs.TFMessage, "/tf")
    speaking = graph.collect(Bool, "/humans/voices/person_1/is_speaking", ros.LATCHED)
    voice = graph.collect(AudioData, "/humans/voices/person_1/audio")
    microphones = ros.Microphones(graph)
    microphones.announce(8)
    microphones.connect()
    assert "person_1 has not been heard" in graph.set("separation", attend="person_1")

    # The audio stops in mid-sentence.
    pipeline, began = Pipeline(Settings(**gss), RATE, 8, utterances=True), microphones.stamp
    expected = [*pipeline.push(dialogue).utterances, *pipeline.end_turns()]
    assert {each.stream for each in expected} == {0, 1}
    microphones.play(dialogue)
    graph.wait(lambda: len(said) == len(active) == len(expected))
    last = stamp_of(said[-1])  # its transform comes on another topic, and may be later
    graph.wait(lambda: any(stamp_of(each.transforms[0]) == last for each in tf))
    places = {
        (each.child_frame_id, stamp_of(each)): each.transform.translation
        for message in tf
        for each in message.transforms
    }
    for message, bare, utterance in zip(said, active, expected, strict=True):
        assert message.header.frame_id == f"voice_person_{utterance.person}"
        assert stamp_of(message) == began + utterance.start * 62_500
        audio = np.frombuffer(message.audio.data, np.float32)
        np.testing.assert_allclose(audio, utterance.audio, atol=1e-6)
        np.testing.assert_array_equal(bare.data, audio)
        place = places[message.header.frame_id, stamp_of(message)]
        assert np.degrees(np.arctan2(place.y, place.x)) == pytest.approx(
            [45, 135][utterance.stream]
        )

    # Locked to the first talker, whose voice has its topics by now. Ctrl-C comes in mid-sentence.
    assert "newest are person_1" in graph.set("separation", attend="person_9")
    assert graph.set("separation", attend=45) == ""
    graph.wait_to_hear("separation: attention", "Locked to 45")
    for messages in (said, active, speaking):
        messages.clear()
    stream = ros.Stream(graph)
    graph.spin(0.3)
    microphones.play(dialogue)
    graph.wait(lambda: stream.reached(microphones.stamp - 10**8))
    assert node.stop() == 0
    pipeline.update(pipeline.settings.updated({"attend": 45}))
    expected = [*pipeline.push(dialogue).utterances, *pipeline.flush().utterances]
    locked = [len(each.audio) for each in expected if each.stream == 0]
    graph.wait(lambda: len(said) == len(expected) > len(locked))
    assert [len(each.data) for each in active] == locked
    assert voice
    assert any(each.data for each in speaking)


def test_passers_by_leave_few_topics(ros, graph):
    from robobss_ros.io.pcm import AudioFormat
    from robobss_ros.nodes.session import Separated
    from robobss_ros.nodes.voice_topics import MOST_VOICES, VoiceTopics

    before = len(list(graph.node.publishers))
    voices, mono = VoiceTopics(graph.node, "/humans/voices"), AudioFormat(RATE, 1)
    talkers = Talkers.of(Cues.blank(np.zeros(1), 1, 1), np.ones((1, 1), bool))
    for person in range(1, 101):
        talkers.persons[:] = talkers.tracks[:] = person
        separated = Separated(np.zeros((RATE, 1), np.float32), person * 10**9, talkers, [])
        voices.publish(separated, mono, (person + 1) * 10**9, "microphones")
    topics = [each.topic_name for each in graph.node.publishers]
    kept = [topic.split("/")[3] for topic in topics if topic.endswith("is_speaking")]
    assert kept == [f"person_{person}" for person in range(101 - MOST_VOICES, 101)]
    assert len(topics) <= before + 4 * MOST_VOICES + 2


def test_voices_are_listed_where_hri_msgs_is_installed(ros, graph, gss, dialogue):
    hri_msgs = pytest.importorskip("hri_msgs.msg")
    graph.start("separation", **gss)
    lists = graph.collect(hri_msgs.IdsList, "/humans/voices/tracked")
    microphones = ros.Microphones(graph)
    microphones.announce(8)
    microphones.connect()
    microphones.play(dialogue)
    graph.wait(lambda: lists and lists[-1].ids[:2] == ["person_1", "person_2"])
    assert graph.set("separation", background="person_2") == ""
    microphones.end()
    graph.wait(lambda: not lists[-1].ids)
    assert graph.get("separation", "background") == ""
