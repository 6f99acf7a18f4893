#!/usr/bin/env python3
"""Draw docs/images/before-after.jpg: two talkers at one microphone, and after live `auto`."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from robobss_ros.evaluation.report.lanes import levels
from robobss_ros.evaluation.scene_folder import SceneFolder
from robobss_ros.evaluation.simulation.catalogue import drive_off
from robobss_ros.settings import Settings

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/before-after.jpg"
RANGE = 50  # dB


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scene = SceneFolder(drive_off().write(Path(folder)))
        run, _ = scene.separate(scene.settings(Settings()))
    titles = [
        "Before: one of 8 microphones. Two people talk at once, and the robot drives off at 4 s",
        "After, live: the talker at 45°",
        "After, live: the talker at 135°",
    ]
    spectrograms = [levels(signal, run.rate) for signal in [run.microphone, *run.streams.T]]
    top = np.percentile(spectrograms[0], 99.9)
    figure = Figure((9, 4.2), layout="constrained")
    rows = figure.subplots(len(titles), sharex=True)
    for axes, title, spectrogram in zip(rows, titles, spectrograms, strict=True):
        image = axes.imshow(spectrogram, "magma", aspect="auto", origin="lower")
        image.set(
            extent=(0, len(run.streams) / run.rate, 0, run.rate / 2000), clim=(top - RANGE, top)
        )
        axes.set_title(title, loc="left", fontsize=11)
        axes.set(ylabel="kHz", yticks=[0, 4, 8])
    rows[-1].set_xlabel("seconds")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=100, pil_kwargs={"quality": 85})


if __name__ == "__main__":
    main()
