"""What `robobss separate` noted beside its streams. A folder from elsewhere has none of it."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.io.folders import RECORD
from robobss_ros.io.result_folder import TALKERS, describe_input, sha256
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations

DAMAGED = "is not as `robobss separate` wrote it. Remove it, or separate again."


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
    marks: dict[Path, dict[str, Any]] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)

    def check_unchanged(self, paths: Iterable[str | Path]) -> None:
        """Refuse any of `paths` that was an input, and holds another recording now."""
        for path in (Path(path).resolve() for path in paths):
            if path in self.marks and not self.marks[path].items() <= describe_input(path).items():
                raise InputError(
                    f"{path} has changed since it was separated, so gains over it would be false. "
                    "Separate it again, or give the original with --mixture."
                )

    def fate(self, name: str, path: str) -> str:
        """What became of the run's `motion` or `noise_model` file at `path`; "" if nothing."""
        if not Path(path).is_file():
            return "is gone"
        return "" if self.hashes.get(name) in (None, sha256(Path(path))) else "has changed"


def read_record(folder: Path) -> RunRecord:
    """The record in a folder of streams, or an empty one."""
    if not (folder / RECORD).is_file():
        return RunRecord()
    try:
        record = json.loads((folder / RECORD).read_bytes())
        job = record["job"]
        names = declarations(Settings).keys() & job["settings"]
        # Release 0.1.0, which knew no utterances, hashed only the ends of a recording.
        mark = "fingerprint" if "utterances" in job else "modified"
        return RunRecord(
            inputs=[Path(each["path"]) for each in job["inputs"]],
            motion=job["motion"] and str(job["motion"]),
            settings=Settings().updated({name: job["settings"][name] for name in names}),
            batch=bool(job["batch"]),
            start=float(job["start"]),
            end=job["end"] and float(job["end"]),
            notes=list(map(str, record["notes"])),
            marks={Path(each["path"]): {mark: each[mark]} for each in job["inputs"]},
            hashes=dict(job["sha256"]),
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{folder / RECORD} {DAMAGED}") from None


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
        raise InputError(f"{folder / TALKERS} {DAMAGED}") from None
