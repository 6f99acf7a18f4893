"""Scenes on disk, made here or recorded elsewhere, and the separation of one."""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.evaluation.runs import Run, check_references, read_at, reference_channel
from robobss_ros.evaluation.turns import TrueTurn
from robobss_ros.io.folders import natural_order
from robobss_ros.io.interface import Recording
from robobss_ros.io.recordings import open_recording
from robobss_ros.offline.replay import motion_of, replay
from robobss_ros.pipeline import Pipeline
from robobss_ros.pipeline.training import train_on
from robobss_ros.settings import Settings

MAX_SECONDS = 1200


@dataclass(frozen=True)
class SceneFolder:
    """A folder with `mix.wav`, `dry.wav` and any of the other files that `Scene.write` leaves."""

    path: Path

    def file(self, name: str) -> Path | None:
        """The path of one of its files, if it has that one."""
        return self.path / name if (self.path / name).is_file() else None

    def _stated(self, name: str) -> Any:
        """An entry of `scene.json`: an empty list if it is not given, None if that is no JSON."""
        path = self.file("scene.json")
        try:
            return (json.loads(path.read_bytes()).get(name) if path else None) or []
        except (ValueError, AttributeError, RecursionError):
            return None

    def turns(self) -> list[TrueTurn]:
        """Who speaks when, if `scene.json` says."""
        dry, entry, turns = self.sound("dry.wav"), None, []
        try:
            for entry in self._stated("turns"):
                turns.append(turn := TrueTurn(**entry))
                if not (
                    type(turn.talker) is int
                    and 0 <= turn.talker < dry.channels
                    and 0 <= turn.start < turn.end <= dry.duration + 0.01
                    and math.isfinite(turn.azimuth or 0)
                    and isinstance(turn.text, str)
                ):
                    raise TypeError
        except (TypeError, OverflowError):
            raise InputError(
                f"{self.path / 'scene.json'} must be JSON with turns such as "
                '{"turns": [{"talker": 0, "start": 1.5, "end": 3.2, "azimuth": 45, "text": "Hi"}]}'
                f". The talker is one of dry.wav's {dry.channels} channels, from 0, and times are "
                f"seconds up to {dry.duration:.2f}." + (f" Mend {entry!r:.200}." if entry else "")
            ) from None
        return sorted(turns, key=lambda turn: turn.start)

    def fact(self, name: str) -> list[Any]:
        """`directions` or `transcripts` from `scene.json`, one per talker; empty if not given."""
        path, values = self.path / "scene.json", self._stated(name)
        if not isinstance(values, list) or len(values) not in (0, self.sound("dry.wav").channels):
            raise InputError(
                f'{path} must be JSON such as {{"directions": [45, 135]}}, and its {name} must '
                "list one entry for each channel of dry.wav."
            )
        return list(map(str, values)) if name == "transcripts" else values

    def sound(self, name: str) -> Recording:
        """Open one of its sound files."""
        recording = open_recording(self.path / name, Settings())
        if recording.duration > MAX_SECONDS:
            raise InputError(f"{recording.name} lasts over {MAX_SECONDS} s. Use shorter scenes.")
        return recording

    def images(self, settings: Settings) -> list[np.ndarray]:
        """Each talker's part of the mixture, `(samples, channels)`; none unless all are there."""
        names = [f"image_{k}.wav" for k in range(self.sound("dry.wav").channels)]
        if not all(map(self.file, names)):
            return []
        mixture, *images = (self.sound(name) for name in ["mix.wav", *names])
        if len({(each.rate, each.samples, each.channels) for each in [mixture, *images]}) > 1:
            raise InputError(f"The images in {self.path} must match mix.wav. Remove them if not.")
        return [read_at(image, settings.rate) for image in images]

    def settings(self, base: Settings) -> Settings:
        """`base` with the scene's own array, directions and ignored sectors, where it has them."""
        changes: dict[str, Any] = {}
        if array := self.file("array.yaml"):
            layout = ("microphones", "microphone_frames", "mounting", "channel_map")
            changes = dict.fromkeys(layout, ()) | {"array": array, "loopback_channel": -1}
        if directions := self.fact("directions"):
            changes["directions"] = directions
        if sectors := self._stated("ignored_sectors"):
            changes["ignored_sectors"] = sectors
        return base.updated(changes)

    def trained(self, settings: Settings, model: Path, noise: Path | None = None) -> Settings:
        """`settings` with a `model` of the calibration, if any, or of the mixture's own `noise`."""
        if not (calibration := noise or self.file("calibration.wav")):
            return settings
        take = open_recording(calibration, settings)
        motion = self.file("motion.csv" if noise else "calibration_motion.csv")
        train_on([take], [motion_of(take, motion)], settings)[0].save(model)
        return settings.updated({"noise_model": model})

    def separate(
        self, settings: Settings, batch: bool = False, noise: Path | None = None
    ) -> tuple[Run, list[str]]:
        """Train on the calibration, if any, and separate. Also gives the pipeline's events.

        `noise` is the mixture's own noise, to train on instead.
        """
        mixture = self.sound("mix.wav")
        with tempfile.TemporaryDirectory() as scratch:
            settings = self.trained(settings, Path(scratch, "model.npz"), noise)
            pipeline = Pipeline(settings, mixture.rate, mixture.channels, batch)
        outputs = replay(mixture, pipeline, motion_of(mixture, self.file("motion.csv")))
        streams = np.concatenate([output.audio for output in outputs])
        return self.run_of(streams, settings), sorted(pipeline.status().events)

    def run_of(self, streams: np.ndarray, settings: Settings) -> Run:
        """Separated `streams` beside the scene's references and its reference microphone."""
        dry, mixture = self.sound("dry.wav"), self.sound("mix.wav")
        if abs(dry.duration - mixture.duration) > 0.01:
            raise InputError(f"{dry.name} and {mixture.name} must be equally long. Cut or pad one.")
        references = read_at(dry, settings.rate)
        check_references(references, dry.name)
        microphone = read_at(mixture, settings.rate, [reference_channel(mixture, settings)])[:, 0]
        samples = min(map(len, (streams, references, microphone)))
        return Run(
            settings.rate,
            streams[:samples],
            references[:samples],
            microphone[:samples],
            turns=self.turns(),
        )


def find_scenes(paths: list[Path]) -> list[SceneFolder]:
    """The scenes that `paths` name, each of which is a scene or a folder of scenes."""
    scenes = []
    for path in paths:
        inside = sorted(path.iterdir(), key=natural_order) if path.is_dir() else []
        folders = [f for f in [path, *inside] if (f / "mix.wav").is_file()]
        if not folders:
            raise InputError(
                f"{path} holds no scene folder with mix.wav and dry.wav. Try `robobss mix`."
            )
        scenes += [SceneFolder(f) for f in folders if f == path or not f.name.startswith(".")]
    return scenes
