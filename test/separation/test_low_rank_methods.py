"""The low-rank methods through the pipeline, on a robot that drives off mid-sentence."""

import numpy as np
import pytest

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.states import state_changes
from robobss_ros.ego_noise.training import NoiseRecording, train
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, ring
from robobss_ros.pipeline import Pipeline, separate
from robobss_ros.settings import Settings
from robobss_ros.settings.engine import LOW_RANK_METHODS

RATE = 16000
SMALL = {"microphones": ring(4), "room": Room(reverberation=0.15)}
FORMS = [(method, batch) for method in LOW_RANK_METHODS for batch in (False, True)]


@pytest.fixture(scope="module")
def scene():
    drives = [Drive(2), Drive(4, 0.4)]
    return simulate([Talker("john", 60)], 6, drives=drives, snr=-5, calibration=drives, **SMALL)


@pytest.fixture(scope="module")
def model(scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    take = NoiseRecording("calibration", [scene.calibration], 6, scene.calibration_motion)
    train([take], RATE, Settings())[0].save(path)
    return path


@pytest.fixture(scope="module")
def run(scene, model):
    def separated(method, batch, audio=scene.mixture, blocks=1, **changes):
        settings = Settings().updated({"method": method, "noise_model": model, **changes})
        pipeline = Pipeline(settings, RATE, 4, batch)
        for time, state in state_changes(scene.motion, NoiseModel.load(model), 0.3, 0.5):
            pipeline.cue(time, state=state)
        parts = [pipeline.push(block).audio for block in np.array_split(audio, blocks)]
        parts.append(pipeline.flush().audio)
        assert not pipeline.status().events["filter overflows"]
        return np.concatenate(parts)

    return separated


def gain(scene, streams):
    signals = np.c_[streams[:, 0], scene.mixture[:, 0]]
    return -np.diff(Projections.of(scene.dry, signals).sdr()[0]).item()


@pytest.mark.parametrize("batch", [False, True])
def test_every_method_puts_speech_first_and_the_supervised_one_is_best(scene, run, batch):
    outputs = {method: run(method, batch) for method in LOW_RANK_METHODS}
    gains = {method: gain(scene, streams) for method, streams in outputs.items()}
    assert min(gains.values()) > (4 if batch else 2)
    assert gains.pop("supervised_mnmf") > max(gains.values()) + 2
    image, speech = scene.images[0, :, 0], outputs["supervised_mnmf"][:, 0]
    assert speech @ image / (image @ image) == pytest.approx(0.85, abs=0.2)  # a microphone's scale


def test_each_stage_can_be_switched_off(scene, run):
    whole = run("supervised_mnmf", True)
    switches = {"trained_bases": False, "sampler": False, "shape": 1, "deformation_order": 0}
    switches |= {
        "restart": False,
        "covariance_stage": False,
        "dereverberate": False,
        "post_filter": 0,
    }
    for name, value in switches.items():
        output = run("supervised_mnmf", True, **{name: value})
        assert not np.array_equal(output, whole) and gain(scene, output) > 5, name


@pytest.mark.parametrize(("method", "batch"), FORMS)
def test_output_depends_on_neither_blocks_nor_threads_nor_gain(scene, run, method, batch):
    audio = scene.mixture[: 2 * RATE]
    output = run(method, batch, audio)
    np.testing.assert_array_equal(run(method, batch, audio, blocks=37, threads=2), output)
    assert np.std(100 * run(method, batch, audio / 100) - output) < 0.01 * output.std()


@pytest.mark.parametrize(("method", "batch"), FORMS)
def test_duplicate_and_silent_channels_and_silence_do_no_harm(scene, run, method, batch):
    audio = scene.mixture[: 3 * RATE].copy()
    audio[:, 2], audio[:, 3], audio[RATE : 2 * RATE] = audio[:, 1], 0, 0
    for watched in (True, False):
        output = run(method, batch, audio, channel_health=watched)
        assert 0.02 * audio.std() < output[2 * RATE :, 0].std() < 3 * audio.std()


@pytest.mark.parametrize("method", LOW_RANK_METHODS)
@pytest.mark.parametrize("samples", [1, 700])
def test_a_few_samples_give_as_many_finite_ones(scene, run, method, samples):
    output = run(method, True, scene.mixture[RATE : RATE + samples])
    assert len(output) == samples and np.isfinite(output).all()


def test_causal_ilrma_keeps_two_talkers_in_their_streams():
    scene = simulate(
        [Talker("john", 30), Talker("cori", 150)], 9, **SMALL | {"microphones": ring(2)}
    )
    streams = separate(scene.mixture, RATE, method="ilrma")
    spans = slice(3 * RATE, 6 * RATE), slice(6 * RATE, None)
    tables = [Projections.of(scene.dry[span], streams[span]).sdr() for span in spans]
    assert sorted(tables[0].argmax(axis=1)) == [0, 1]
    assert (tables[0].argmax(axis=1) == tables[1].argmax(axis=1)).all()
    assert min(np.ptp(table, axis=1).min() for table in tables) > 5
