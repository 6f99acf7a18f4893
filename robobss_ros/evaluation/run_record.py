"""What `robobss separate` noted beside its streams. A folder from elsewhere has none of it."""

import json
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.io.folders import RECORD
from robobss_ros.io.result_folder import TALKERS
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations

_DAMAGED = "is not as `robobss separate` wrote it. Remove it, or separate again."


@dataclass(frozen=True)
class RunRecord:
    """A run's inputs and settings. Its streams cover `start` to `end` seconds of the inputs."""

    inputs: list[Path] = field(default_factory=list)
    motion: str | None = None
    settings: Settings | None = None
    batch: bool = False
    start: float = 0.0
    end: float | None = None
    notes: list[str] = field(default_factory=list)


def read_record(folder: Path) -> RunRecord:
    """The record in a folder of streams, or an empty one."""
    if not (folder / RECORD).is_file():
        return RunRecord()
    try:
        record = json.loads((folder / RECORD).read_bytes())
        job = record["job"]
        names = declarations(Settings).keys() & job["settings"]
        return RunRecord(
            inputs=[Path(each["path"]) for each in job["inputs"]],
            motion=job["motion"] and str(job["motion"]),
            settings=Settings().updated({name: job["settings"][name] for name in names}),
            batch=bool(job["batch"]),
            start=float(job["start"]),
            end=job["end"] and float(job["end"]),
            notes=list(map(str, record["notes"])),
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{folder / RECORD} {_DAMAGED}") from None


def read_talkers(folder: Path, streams: int) -> np.ndarray:
    """Time, azimuth in degrees and voice activity as `(streams, 3, rows)`; no rows if unknown."""
    if not (folder / TALKERS).is_file():
        return np.zeros((streams, 3, 0))
    columns = ("time", "azimuth", "active")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            table = np.genfromtxt(folder / TALKERS, delimiter=",", names=True, ndmin=1)
        return np.array([[table[c][table["stream"] == k] for c in columns] for k in range(streams)])
    except (ValueError, IndexError, Warning):
        raise InputError(f"{folder / TALKERS} {_DAMAGED}") from None
