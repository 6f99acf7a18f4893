"""Run the pipeline on a simulated scene, with what its robot would know."""

import tempfile
from pathlib import Path

import numpy as np

from robobss_ros.ego_noise.training import NoiseRecording, train
from robobss_ros.evaluation.scene import TRUTH_RATE, Scene
from robobss_ros.pipeline import Output, Pipeline, Talkers
from robobss_ros.settings import Settings


def pipeline_for(scene: Scene, batch: bool = False, **changes: object) -> Pipeline:
    """A pipeline with the scene's array and motion, and a model trained on its calibration."""
    if scene.microphones is not None:
        changes = {"microphones": scene.microphones.ravel().tolist()} | changes
    settings = Settings().updated(changes)
    with tempfile.TemporaryDirectory() as scratch:
        if (noise := scene.calibration) is not None:
            take = NoiseRecording(
                "calibration", [noise], len(noise) / scene.rate, scene.calibration_motion
            )
            train([take], scene.rate, settings)[0].save(path := Path(scratch, "model.npz"))
            settings = settings.updated({"noise_model": path})
        pipeline = Pipeline(settings, scene.rate, scene.mixture.shape[1], batch)
    for time, reading in scene.motion.readings() if scene.motion else ():
        pipeline.move(time, reading)
    return pipeline


def hear(scene: Scene, batch: bool = False, **changes: object) -> Output:
    """The whole output for the scene."""
    pipeline = pipeline_for(scene, batch, **changes)
    return Output.join([pipeline.push(scene.mixture), pipeline.flush()])


def speaking(scene: Scene, times: np.ndarray) -> np.ndarray:
    """(times, talkers) whose dry speech is then within 13 dB of its mean power."""
    hop = scene.rate // 50
    frames = scene.dry[: len(scene.dry) // hop * hop].reshape(-1, hop, scene.dry.shape[1])
    power = np.mean(frames**2, axis=1)
    loud = power > 0.05 * power.sum(axis=0) / np.maximum(np.count_nonzero(power, axis=0), 1)
    return loud[np.clip(times * 50, 0, len(loud) - 1).astype(int)]


def azimuth_errors(scene: Scene, talkers: Talkers) -> np.ndarray:
    """(frames, talkers, streams) degrees from each true talker; infinite for an idle stream."""
    rows = np.clip(np.rint(talkers.time * TRUTH_RATE), 0, len(scene.azimuths) - 1).astype(int)
    found = np.degrees(talkers.directions[:, None, :, 0])
    return np.nan_to_num(abs((found - scene.azimuths[rows, :, None] + 180) % 360 - 180), nan=np.inf)
