"""Which files in a folder are a recording, and which are results."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".zstd")
SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".aif", ".aiff", ".w64", ".rf64", ".caf")
RECORD = "run.json"  # of `robobss separate`
SUMMARY = "summary.json"  # of the evaluation node
STREAM = re.compile(r"source_[0-9]+\.wav")


def natural_order(path: Path) -> list[Any]:
    """A sort key that puts `mic2` before `mic10`."""
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A folder's visible files of these kinds, in natural order."""
    files = (path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    return sorted(files, key=natural_order)


def record_in(folder: Path) -> dict[str, Any]:
    """What `robobss separate` noted there, or nothing if the file is absent or another's."""
    with suppress(OSError, ValueError, RecursionError, TypeError, KeyError):
        record = json.loads((folder / RECORD).read_bytes())
        if isinstance(record["outputs"], dict) and "settings" in record["job"]:
            return dict(record)
    return {}


def is_result(file: Path) -> bool:
    """Whether `robobss separate` or the evaluation node wrote this sound file."""
    if not (STREAM.fullmatch(file.name) or file.name == "microphone.wav"):
        return False
    listed = record_in(file.parent).get("outputs", ())
    return file.name in listed or (file.parent / SUMMARY).is_file()


def recording_files(path: Path) -> list[Path]:
    """The files that are read when `path` is given as a recording."""
    if not path.is_dir():
        return [path]
    sounds = (file for file in files_in(path, SOUND_SUFFIXES) if not is_result(file))
    return files_in(path, BAG_SUFFIXES) or list(sounds)
