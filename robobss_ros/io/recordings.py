"""One way to read a recording, be it a sound file, a file per microphone or a bag."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from robobss_ros.errors import InputError
from robobss_ros.io.folders import BAG_SUFFIXES, STREAM, files_in, is_result, recording_files
from robobss_ros.io.interface import Recording
from robobss_ros.io.sound_files import SoundFiles, is_mono
from robobss_ros.microphones.arrays import load_array
from robobss_ros.microphones.frames import is_urdf, positions_from_transforms
from robobss_ros.microphones.presets import PRESETS
from robobss_ros.microphones.rotation import rotates
from robobss_ros.settings.inputs import InputSettings

SettingsT = TypeVar("SettingsT", bound=InputSettings)


def is_bag(path: Path) -> bool:
    """Whether `path` names a bag, as a folder or a storage file."""
    if path.is_dir():
        return bool(files_in(path, BAG_SUFFIXES))
    return path.suffix.lower() in BAG_SUFFIXES


def open_recording(
    paths: str | Path | Sequence[str | Path],
    settings: InputSettings,
    start: float | None = None,
    end: float | None = None,
) -> Recording:
    """Open the part from `start` to `end` seconds.

    Several sound files, or a folder of them, are the channels of one array. Several bags are the
    parts of a split one.
    """
    names = [paths] if isinstance(paths, str | Path) else paths
    files = [Path(name).expanduser() for name in names]
    for file in files:
        if not file.exists():
            raise InputError(f"{file} does not exist; give a sound file or a bag")
    recording: Recording
    if all(map(is_bag, files)):
        from robobss_ros.io.bags import Bag

        recording = Bag(files, settings)
    else:
        if len(files) == 1 and files[0].is_dir():
            files = _microphone_files(files[0])
        elif 0 < len(results := [file.name for file in files if is_result(file)]) < len(files):
            raise InputError(
                f"{', '.join(results)} came from an earlier run, not from a microphone; "
                "leave them out, or give the folder"
            )
        recording = SoundFiles(files)
    # Only a preset rotates, and an array of another kind may need the recording to be loaded.
    if settings.array.strip().lower().replace("-", "_") in PRESETS:
        recording.rotates = rotates(load_array(settings), recording.channels)
    recording.select(start, end)
    return recording


def _microphone_files(folder: Path) -> list[Path]:
    files = recording_files(folder)
    if _holds_only_results(folder):
        raise InputError(f"{folder} holds results, not a recording; to read them, name the files")
    if not files or not all(map(is_mono, files)):
        raise InputError(
            f"{folder} is neither a bag nor a folder with one mono file per microphone; "
            "name the files in it"
        )
    streams = [file.name for file in files if STREAM.fullmatch(file.name)]
    if 0 < len(streams) < len(files):
        raise InputError(
            f"{folder} holds {', '.join(streams)}, which may be results; "
            "name the microphones' files"
        )
    return files


def _holds_only_results(path: Path) -> bool:
    return not recording_files(path) and is_result(path / "source_0.wav")


def with_recorded_frames(settings: SettingsT, recording: Recording) -> SettingsT:
    """The settings with `microphone_frames` looked up in the recording's own /tf_static."""
    if not settings.microphone_frames or settings.microphones or is_urdf(settings.array):
        return settings
    transforms = recording.transforms()
    if not transforms:
        raise InputError(
            f"{recording.name} holds no /tf_static in which to find microphone_frames; "
            "give the robot's description with --array robot.urdf"
        )
    positions = positions_from_transforms(transforms, settings.microphone_frames, settings.frame_id)
    return settings.updated({"microphones": positions})


def group_recordings(paths: Sequence[Path]) -> list[list[Path]]:
    """Mono files together are one recording. Otherwise each path is a recording of its own."""
    results = [path for path in paths if _holds_only_results(path)]
    if 0 < len(results) < len(paths):  # as in `separate takes/* -o takes`, run again
        for path in results:
            logging.getLogger(__name__).warning("%s holds results, so it is not read", path)
        paths = [path for path in paths if path not in results]
    return [list(paths)] if all(map(is_mono, paths)) else [[path] for path in paths]
