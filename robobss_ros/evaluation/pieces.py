"""Audio that a run offers as one person's speech: an utterance, or a stream where it speaks."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.evaluation.run_record import DAMAGED
from robobss_ros.evaluation.runs import Run, read_at
from robobss_ros.io.interface import Recording
from robobss_ros.io.recordings import open_recording
from robobss_ros.io.result_folder import SPEECH, UTTERANCES
from robobss_ros.settings import Settings

_LEAD = 0.25  # s of a stream before a row of speech.csv, since voice activity starts late


@dataclass(frozen=True)
class Piece:
    """`audio` `(samples,)` from sample `start` of a run. `azimuth` is in degrees, or NaN."""

    start: int
    audio: np.ndarray
    person: str
    azimuth: float = math.nan

    @property
    def stop(self) -> int:
        return self.start + len(self.audio)


def read_pieces(folder: Path, run: Run) -> dict[str, list[Piece]]:
    """The `streams` and the `utterances` that `folder` lists, cut to the part that `run` holds."""
    tables = {"streams": folder / SPEECH, UTTERANCES: folder / f"{UTTERANCES}.csv"}
    offers = {}
    for kind, table in tables.items():
        if not table.is_file():
            continue
        try:
            with table.open(newline="", encoding="utf-8-sig") as file:
                pieces = [_piece(row, kind, folder, run) for row in csv.DictReader(file)]
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, OverflowError, csv.Error):
            raise InputError(f"{table} {DAMAGED}") from None
        offers[kind] = sorted((p for p in pieces if len(p.audio)), key=lambda p: p.start)
    return offers


def _piece(row: dict[str, str], kind: str, folder: Path, run: Run) -> Piece:
    start, stop = (
        round((float(row[name]) - run.start) * run.rate) + run.shift for name in ("start", "end")
    )
    azimuth, samples = float(row["azimuth"] or "nan"), len(run.streams)
    if kind != UTTERANCES:
        start = max(start - round(_LEAD * run.rate), 0)
        stream = int(row["stream"])
        person = row["track"] or f"source_{stream}"
        return Piece(start, run.streams[start : max(stop, 0), stream], person, azimuth)
    audio = np.zeros(0, np.float32)
    if stop > 0 and start < samples:
        audio = read_at(_inside(folder, row["file"]), run.rate)[max(-start, 0) : samples - start, 0]
    return Piece(max(start, 0), audio, row["person"], azimuth)


def _inside(folder: Path, name: str) -> Recording:
    """Reports are passed on, so a table cannot make one hold a sound from elsewhere."""
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise ValueError(name)
    return open_recording(folder / name, Settings())
