"""Train a noise model on recordings, conditioned as the pipeline will condition live audio."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import Motion
from robobss_ros.ego_noise.training import NoiseRecording, Report, train
from robobss_ros.microphones.arrays import load_array
from robobss_ros.pipeline.frontend import FrontEnd
from robobss_ros.settings import Settings


class TrainingAudio(Protocol):
    """What training needs of a recording. `io.interface.Recording` is one."""

    rate: int
    channels: int

    @property
    def name(self) -> str: ...

    @property
    def duration(self) -> float: ...

    def blocks(self, size: int) -> Iterator[np.ndarray]: ...


def train_on(
    recordings: Sequence[TrainingAudio], motions: Sequence[Motion | None], settings: Settings
) -> tuple[NoiseModel, Report]:
    """Learn from `recordings`, each with its motion in seconds from its first sample."""
    array = load_array(settings)
    faults: dict[int, str] = {}

    def conditioned(recording: TrainingAudio) -> Iterator[np.ndarray]:
        front = FrontEnd(settings, array, recording.rate, recording.channels)
        for block in recording.blocks(recording.rate):
            yield front.push(block)[0]
            faults.update(front.faults)
        yield front.flush()[0]

    takes = [
        NoiseRecording(recording.name, conditioned(recording), recording.duration, motion)
        for recording, motion in zip(recordings, motions, strict=True)
    ]
    model, report = train(
        takes, settings.rate, settings, None if array is None else array.positions
    )
    report.faults = faults
    return model, report
