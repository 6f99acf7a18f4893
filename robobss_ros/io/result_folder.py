"""A folder of results that appears whole or not at all, with a record of what made it."""

from __future__ import annotations

import fcntl
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from robobss_ros.atomic import check_not_input, sparing
from robobss_ros.errors import InputError
from robobss_ros.io.folders import RECORD, STREAM, record_in, recording_files

SPEECH = "speech.csv"
TALKERS = "talkers.csv"
UTTERANCES = "utterances"
BAG = "separated_bag"
_NAMES = (SPEECH, TALKERS, UTTERANCES, f"{UTTERANCES}.csv", BAG, RECORD)
_STAGING = ".partial"
_CHUNK = 1 << 20


def sha256(path: Path) -> str:
    """The hash of a whole file."""
    return _hashed(hashlib.sha256(), path).hexdigest()


def fingerprint(path: Path) -> str:
    """A hash of all of a file, or of the names and contents of all that a folder holds."""
    if not path.is_dir():
        return _fingerprint([path])
    files = sorted(filter(Path.is_file, path.rglob("*")))
    return _fingerprint(files, b"\0".join(bytes(file.relative_to(path)) for file in files))


def describe_input(path: Path) -> dict[str, Any]:
    """What tells whether a recording is still the one that was read."""
    files = recording_files(path)
    modified = max((each.stat().st_mtime_ns for each in files), default=0)
    return {"path": str(path.resolve()), "modified": modified, "fingerprint": _fingerprint(files)}


def _fingerprint(files: list[Path], names: bytes = b"") -> str:
    digest = hashlib.sha256(names)
    for file in files:
        digest.update(b"%d" % file.stat().st_size)
        _hashed(digest, file)
    return digest.hexdigest()[:32]


def _hashed(digest: hashlib._Hash, path: Path) -> hashlib._Hash:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest


class ResultFolder:
    """The place for the results of `job`, which says in JSON's terms all that they depend on."""

    def __init__(self, path: Path, job: dict[str, Any]) -> None:
        self.path = path
        self.kept: Path | None = None  # where earlier results were moved
        self.findings: dict[str, Any] = {}  # goes into the record beside the job
        self._job = json.loads(json.dumps(job))

    def is_done(self) -> bool:
        """Whether the folder holds this very job's results, all present and unchanged."""
        record = record_in(self.path)
        return record.get("job") == self._job and record.get("outputs") == _marks(self.path)

    @contextmanager
    def writing(self, overwrite: bool, inputs: Iterable[Path]) -> Iterator[Path]:
        """Yield an empty folder, whose files become the results on success.

        Results that differ from this job's move to `earlier/N`, and files that no job wrote are
        refused. With `overwrite`, both are replaced, but never `inputs`.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; give -o a folder")
        with sparing(file for path in inputs for file in recording_files(path)):
            for path in [*_results(self.path), self.path / _STAGING]:
                check_not_input(path)
        with ExitStack() as cleanup:
            for folder in reversed([self.path, *self.path.parents]):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    cleanup.callback(_remove_if_empty, folder)
            self._lock(cleanup)
            if not overwrite:
                self._refuse_strangers()
            staging = self.path / _STAGING
            shutil.rmtree(staging, ignore_errors=True)  # what a killed run left
            staging.mkdir()
            cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
            yield staging
            self._commit(staging, keep=not overwrite and not self._is_repeated())

    def _is_repeated(self) -> bool:
        """Whether the folder holds nothing that this run has not made again."""
        record = {"job": self._job, **self.findings, "outputs": _marks(self.path)}
        return bool(record_in(self.path) == json.loads(json.dumps(record)))

    def _lock(self, cleanup: ExitStack) -> None:
        descriptor = os.open(self.path, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing to {self.path}; choose another -o") from None
        except OSError:
            pass  # some network file systems cannot lock a folder

    def _refuse_strangers(self) -> None:
        record = record_in(self.path)
        known = [RECORD, *record["outputs"]] if record else []
        if strangers := [path.name for path in _results(self.path) if path.name not in known]:
            raise InputError(
                f"{self.path} holds {', '.join(strangers)}, which no finished run of `robobss "
                "separate` wrote; choose another -o, or replace them with --overwrite"
            )

    def _commit(self, staging: Path, keep: bool) -> None:
        record = {"job": self._job, **self.findings, "outputs": _marks(staging)}
        (staging / RECORD).write_text(json.dumps(record, indent=2) + "\n")
        for path in filter(Path.is_file, staging.rglob("*")):
            with path.open("rb") as file:
                os.fsync(file.fileno())
        fresh, old = _results(staging), _results(self.path)
        aside = staging / "replaced"
        if old and keep:
            places = (self.path / "earlier" / str(number) for number in itertools.count(1))
            aside = self.kept = next(place for place in places if not place.exists())
        aside.mkdir(parents=True)
        for path in old:
            path.rename(aside / path.name)
        for path in fresh:  # the record comes last
            path.rename(self.path / path.name)


def _results(folder: Path) -> list[Path]:
    streams = sorted(path for path in folder.glob("source_*") if STREAM.fullmatch(path.name))
    return streams + [folder / name for name in _NAMES if os.path.lexists(folder / name)]


def _marks(folder: Path) -> dict[str, str]:
    present = filter(Path.exists, _results(folder))
    return {path.name: fingerprint(path) for path in present if path.name != RECORD}


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
