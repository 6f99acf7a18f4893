"""The kernels against the networks that are trained. These tests need PyTorch."""

import argparse

import numpy as np
import pytest
import soundfile

from robobss_ros.dsp.stft import stft
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.microphones.geometry import Array
from robobss_ros.speech import detector, masker
from robobss_ros.speech.bands import BANDS
from robobss_ros.speech.weights import arranged

torch = pytest.importorskip("torch")
detection = pytest.importorskip("training.detection")
masking = pytest.importorskip("training.masking")
speech = pytest.importorskip("training.speech")


@pytest.fixture(scope="module")
def scene():
    return simulate([Talker("cori", 40)], 2)


def untrained(task):
    torch.manual_seed(0)
    network = task.network().requires_grad_(False)
    for parameter in network.parameters():
        parameter *= 2  # so that the gates leave their linear range
    return network, arranged(speech.matrices(network))


def test_the_detector_is_the_one_that_is_trained(scene, monkeypatch):
    network, weights = untrained(detection)
    monkeypatch.setattr(detector, "shipped", lambda *_: weights)
    framing = detector.detector_framing(16000)
    running, rows = detector.Detector(framing, 8, Array(scene.microphones)), []
    for spectrum in stft(scene.mixture, framing)[:20]:
        running.push(spectrum)
        inputs = running.features.bands.reshape(-1, BANDS), running.features.votes
        rows.append(
            [np.array(x) for x in (*inputs, running.masks[0], running.speaks, running.azimuths)]
        )
    features, votes, *outputs = map(np.array, zip(*rows, strict=True))
    expected = network(torch.tensor(features)[:, None], detection.by_section(votes)[:, None])
    for found, logits in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(found, logits.sigmoid()[:, 0], atol=1e-3)


def test_the_masker_is_the_one_that_is_trained():
    network, weights = untrained(masking)
    features = torch.randn(20, 1, masker.FEATURES, BANDS) / 2
    running = masker.Masker(weights, np.zeros((BANDS, 2), int))
    masks, speaks = map(np.array, zip(*map(running.estimate, features[:, 0].numpy()), strict=True))
    for found, logits in zip((masks[:, 0], masks[:, 1], speaks), network(features), strict=True):
        np.testing.assert_allclose(found, logits.sigmoid()[:, 0], atol=1e-3)


@pytest.mark.parametrize("name", ["detector", "masker"])
def test_training_is_seeded_and_resumes(name, scene, tmp_path, monkeypatch):
    for kind, audio in (("speech", scene.dry), ("noise", np.sin(np.arange(32000.0) ** 1.1))):
        (tmp_path / kind).mkdir()
        soundfile.write(tmp_path / kind / "clip.wav", 0.5 * audio / abs(audio).max(), 16000)
    monkeypatch.setattr(speech, "_FIRST_EXAMPLES", 1)

    def train(folder, steps):
        places = {"work": tmp_path / folder, "output": tmp_path / folder}
        sounds = {kind: [tmp_path / kind] for kind in ("speech", "noise")}
        speech.train(name, argparse.Namespace(steps=steps, seed=1, **places, **sounds))
        return dict(np.load(tmp_path / folder / f"{name}-checkpoint.npz"))

    first, again, further = train("a", 2), train("b", 2), train("a", 3)
    key = "trunk.encode.weight"
    np.testing.assert_array_equal(first[key], again[key])
    assert further["step"] == 3
    assert 0 < np.abs(further[key] - first[key]).max() < 0.01
