"""Read what users recorded on their own robot, for `mixing`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.evaluation.bss_eval import MAX_TALKERS
from robobss_ros.evaluation.mixing import Noise, TalkerInput, placed, timed
from robobss_ros.evaluation.runs import Paths, read_at
from robobss_ros.evaluation.scene_folder import MAX_SECONDS
from robobss_ros.evaluation.simulation.speech import RATE
from robobss_ros.io.interface import Recording
from robobss_ros.io.recordings import open_recording, with_recorded_frames
from robobss_ros.microphones.arrays import load_array
from robobss_ros.microphones.channels import microphone_channels
from robobss_ros.offline.replay import motion_of
from robobss_ros.settings import Settings

MAX_RESPONSE_SECONDS = 10


class Material:
    """Reads files made with the array that recorded `noise`, keeping only its microphones."""

    def __init__(self, settings: Settings, noise: Paths, start: float, end: float | None) -> None:
        self._noise = open_recording(noise, settings, start, end)
        self._settings = with_recorded_frames(settings, self._noise)
        array = load_array(self._settings)
        self._channels = microphone_channels(self._settings, array, self._noise.channels)
        self.positions = None if array is None else array.positions
        angles = [[math.degrees(angle) for angle in pair] for pair in settings.bearings]
        self.directions = [pair if pair[1] else pair[0] for pair in np.round(angles, 3).tolist()]
        if self.directions and array is None:
            raise InputError("--directions needs the microphones' positions. Give --array too.")
        if settings.reference >= len(self._channels):
            raise InputError(f"reference_microphone must be under {len(self._channels)}.")

    def noise(self, motion: str | None, paths: Paths = ()) -> Noise:
        """The noise, or another recording of noise, with its `motion` file or its bag's motion."""
        recording = open_recording(paths, self._settings) if paths else self._noise
        return Noise(self._microphones(recording, MAX_SECONDS), motion_of(recording, motion))

    def voices(
        self,
        speech: Paths,
        responses: Paths,
        recorded: Paths,
        distance: float,
        reverberation: float,
    ) -> list[TalkerInput]:
        """The talkers: `recorded` whole, or `speech` through `responses` or from the directions."""
        count = len(recorded or responses or self.directions)
        if not 0 < count <= MAX_TALKERS or (recorded and (responses or speech)):
            raise InputError(
                f"Place 1 to {MAX_TALKERS} talkers in one way: --directions with --array, or "
                "--responses, either with optional --speech; or --recorded alone."
            )
        for name, given in (("--speech", speech), ("--directions", self.directions)):
            if given and len(given) != count:
                raise InputError(f"There are {count} talkers, so {name} needs {count} too.")
        if recorded:
            reference = self._settings.reference
            return [
                TalkerInput(
                    audio=self._microphones(self._open(path), MAX_SECONDS), reference=reference
                )
                for path in recorded
            ]
        if responses:
            paths = [
                timed(self._microphones(self._open(p), MAX_RESPONSE_SECONDS)) for p in responses
            ]
        else:
            assert self.positions is not None
            paths = placed(self.positions, self._settings.bearings, distance, reverberation)
        return [
            TalkerInput(h, self._dry(speech[k]) if speech else None) for k, h in enumerate(paths)
        ]

    def _open(self, path: str | Path) -> Recording:
        return open_recording(path, self._settings)

    def _dry(self, path: str | Path) -> np.ndarray:
        recording = self._open(path)
        if recording.channels != 1:
            raise InputError(
                f"{recording.name} has {recording.channels} channels. Give mono speech, or use "
                "--recorded if the robot's array recorded it."
            )
        return _read(recording, [0], MAX_SECONDS)

    def _microphones(self, recording: Recording, longest: float) -> np.ndarray:
        count = len(self._channels)
        if recording.channels not in (self._noise.channels, count):
            raise InputError(
                f"{recording.name} has {recording.channels} channels, but {self._noise.name} has "
                f"{count} microphones. Record both with the same array."
            )
        whole = recording.channels == self._noise.channels
        return _read(recording, self._channels if whole else list(range(count)), longest)


def _read(recording: Recording, channels: Sequence[int], longest: float) -> np.ndarray:
    if recording.duration > longest:
        raise InputError(f"{recording.name} lasts over {longest} s. Give a shorter part of it.")
    audio = read_at(recording, RATE, list(channels))
    if not audio.any():
        raise InputError(f"{recording.name} is silent. Check the file and the channel map.")
    return audio
