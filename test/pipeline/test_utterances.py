"""Utterances through the whole engine. test_dialogue.py has the rules, on made-up streams."""

import csv

import numpy as np
import pytest
import soundfile
from rosbags.highlevel import AnyReader

from robobss_ros.cli.main import main
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import ring
from robobss_ros.io.messages import stamp_of
from robobss_ros.pipeline import Output, Pipeline
from robobss_ros.separation.delay_sum import DelaySum
from robobss_ros.settings import Settings

RATE = 16000
MICROPHONES = ring(4, 0.06)
SETTINGS = Settings(method="delay_sum", microphones=MICROPHONES.ravel(), directions="45")


@pytest.fixture(scope="module")
def scene():
    talkers = [Talker("john", 45, start=1, stop=2.2), Talker("john", 45, start=3.4)]
    return simulate(talkers, 4.6, microphones=MICROPHONES)


def run(blocks, settings=SETTINGS, **options):
    pipeline = Pipeline(settings, RATE, 4, **{"utterances": True} | options)
    return Output.join([*map(pipeline.push, blocks), pipeline.flush()])


@pytest.fixture
def hindsight(monkeypatch):
    """Gives delay_sum a second filtering that inverts the stream. Lists how late each was asked."""
    process, ages = DelaySum.process, []

    def remember(self, spectra, cues):
        self.given = [*getattr(self, "given", []), *process(self, spectra, cues)]
        return np.array(self.given[-len(spectra) :])

    def invert(self, stream, frames):
        ages.append(len(self.given) - frames.stop)
        yield from [None] * 7
        yield -np.array(self.given)[frames, stream]

    monkeypatch.setattr(DelaySum, "process", remember)
    monkeypatch.setattr(DelaySum, "hindsight", invert)
    return ages


@pytest.mark.parametrize("batch", [False, True])
def test_each_turn_is_one_utterance_and_the_last_is_delivered_unfinished(scene, batch):
    output = run([scene.mixture], batch=batch)
    first, second = output.utterances
    assert 0.5 * RATE < first.start < RATE
    assert 2.1 * RATE < first.start + len(first.audio) < 2.8 * RATE
    assert second.start < 3.4 * RATE
    assert np.degrees(first.direction) == pytest.approx([45, 0])
    np.testing.assert_array_equal(second.audio, output.audio[second.start :, 0])


def test_the_second_filtering_is_aligned_amplified_and_the_same_for_any_blocks(scene, hindsight):
    settings = SETTINGS.updated({"gain": 6})
    whole = run([scene.mixture], settings)
    ages = hindsight.copy()
    cuts = np.sort(np.random.default_rng(1).integers(0, len(scene.mixture), 60))
    pieces = run(np.split(scene.mixture, cuts), settings)
    assert hindsight == 2 * ages
    assert len(whole.utterances) == 2
    for one, other in zip(whole.utterances, pieces.utterances, strict=True):
        stream = whole.audio[one.start : one.start + len(one.audio), 0]
        assert one.start == other.start
        np.testing.assert_allclose(one.audio, -stream, atol=1e-5)
        np.testing.assert_allclose(other.audio, -stream, atol=1e-5)


def test_nothing_is_filtered_again_unless_utterances_are_wanted(scene, hindsight):
    assert run([scene.mixture], utterances=False).utterances == hindsight == []


@pytest.mark.parametrize("change", [{"method": "gss"}, {"frame": 2048}, {"directions": "45,200"}])
def test_a_change_in_mid_sentence_loses_none_of_it(scene, change):
    pipeline, cut = Pipeline(SETTINGS, RATE, 4, utterances=True), round(1.7 * RATE)
    outputs = [pipeline.push(scene.mixture[:cut])]
    pipeline.update(SETTINGS.updated(change))
    outputs.append(pipeline.push(scene.mixture[cut : 3 * RATE]))
    heard = np.zeros(3 * RATE, int)
    for each in [*outputs[1].utterances, *pipeline.end_turns()]:
        heard[each.start : each.start + len(each.audio)] += each.stream == 0
    assert set(heard[RATE : round(1.7 * RATE)]) == {1}
    assert heard.max() == 1


def test_the_command_writes_what_the_api_gives(scene, tmp_path):
    folder = scene.write(tmp_path / "scene")
    words = ["separate", folder / "mix.wav", "-o", tmp_path / "out", "--utterances", "--bag"]
    words += ["--array", folder / "array.yaml", "--method", "delay_sum", "--directions", "45"]
    assert main(list(map(str, words))) == 0
    with (tmp_path / "out" / "utterances.csv").open() as file:
        rows = list(csv.DictReader(file))
    expected = run([soundfile.read(folder / "mix.wav")[0]]).utterances
    with AnyReader([tmp_path / "out" / "separated_bag"]) as bag:
        topic = [each for each in bag.connections if each.topic == "/separated/utterances"]
        messages = [bag.deserialize(data, each.msgtype) for each, _, data in bag.messages(topic)]
    assert len(rows) == 2
    for row, message, utterance in zip(rows, messages, expected, strict=True):
        assert message.header.frame_id == f"voice_person_{utterance.person}"
        assert stamp_of(message) == 62_500 * utterance.start
        np.testing.assert_allclose(
            message.audio.data.view("<i2") / 2**15, utterance.audio, atol=1e-4
        )
        audio, rate = soundfile.read(tmp_path / "out" / row["file"])
        assert round(float(row["start"]) * rate) == utterance.start
        assert (row["person"], row["azimuth"]) == (str(utterance.person), "45.0")
        np.testing.assert_allclose(audio, utterance.audio, atol=1e-4)
