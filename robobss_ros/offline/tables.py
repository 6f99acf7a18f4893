"""Tables of when each stream holds speech, of where its talker is, and of utterances."""

import cmath
import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from robobss_ros.io.pcm import AudioFormat
from robobss_ros.io.sound_writer import sound_writer
from robobss_ros.pipeline.output import Talkers, Utterance

_PAUSE = 0.3  # s; a shorter silence does not end a stretch of speech
_LAG = 0.45  # s by which voice activity starts late and ends late, together
_ROWS_PER_SECOND = 10


def _place(azimuth: float, elevation: float) -> str:
    """Two cells of degrees."""
    shown = round(azimuth % 360, 1) % 360  # 359.96 rounds up to 360
    return "," if math.isnan(azimuth) else f"{shown:.1f},{elevation:.1f}"


class UtteranceFiles:
    """Writes each utterance as a WAV file in a new `folder`, and lists them in `folder`.csv."""

    def __init__(self, folder: Path, rate: int) -> None:
        folder.mkdir()
        self._folder, self._rate = folder, rate
        self._rows: list[tuple[int, str]] = []

    def add(self, utterance: Utterance) -> None:
        start, samples = utterance.start, len(utterance.audio)
        name = f"{len(self._rows) + 1:04d}_person_{utterance.person}.wav"
        mono = AudioFormat(self._rate, 1, "F32LE")
        with sound_writer(self._folder / name, mono, samples) as write:
            write(utterance.audio)
        stream = "" if utterance.stream < 0 else utterance.stream
        row = (
            f"{self._folder.name}/{name},{start / self._rate:.6f},"
            f"{(start + samples) / self._rate:.6f},{utterance.person},"
            f"{_place(*np.degrees(utterance.direction))},{stream},"
            f"{utterance.track or ''},{utterance.attended:d}\n"
        )
        self._rows.append((start, row))

    def write_list(self) -> None:
        header = "file,start,end,person,azimuth,elevation,stream,track,attended\n"
        rows = (row for _, row in sorted(self._rows))
        self._folder.with_suffix(".csv").write_text(header + "".join(rows))


class TalkerTable:
    """Writes each stream's direction, track and voice activity as CSV, ten times a second."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._next = file, 0
        file.write("time,stream,azimuth,elevation,track,active\n")

    def add(self, talkers: Talkers) -> None:
        """Take the next frames."""
        chosen = []
        for row, time in enumerate(talkers.time.tolist()):
            if time * _ROWS_PER_SECOND >= self._next:
                self._next = math.floor(time * _ROWS_PER_SECOND) + 1
                chosen.append(row)
        rows = talkers[np.array(chosen, np.intp)]
        columns = rows.time, np.degrees(rows.directions), rows.tracks, rows.active
        for time, *streams in zip(*(column.tolist() for column in columns), strict=True):
            for k, ((azimuth, elevation), track, active) in enumerate(zip(*streams, strict=True)):
                place = _place(azimuth, elevation)
                self._file.write(f"{time:.3f},{k},{place},{track},{active:d}\n")


@dataclass
class Stretch:
    """Speech in one stream from one talker. Times are seconds."""

    stream: int
    track: int
    start: float
    end: float
    pointer: complex  # the sum of its frames' azimuths as unit vectors; 0 if unknown
    tail: np.ndarray  # the last of those, from after the talker had stopped

    @property
    def azimuth(self) -> float:
        """The mean while they spoke, in radians. NaN if unknown."""
        spoken = self.pointer - self.tail.sum()
        pointer = spoken if abs(spoken) > 0.5 else self.pointer
        return cmath.phase(pointer) if pointer else math.nan


class SpeechList:
    """Gathers stretches of speech from frames that are `hop` seconds apart."""

    def __init__(self, hop: float) -> None:
        self.stretches: list[Stretch] = []
        self._hop, self._tail = hop, max(round(_LAG / hop), 1)
        self._latest: dict[int, Stretch] = {}

    def add(self, talkers: Talkers) -> None:
        """Take the next frames."""
        # Each run of frames with the same number is speech of one track; 0 is no speech.
        marks = np.zeros((len(talkers.time) + 2, talkers.active.shape[1]), np.int64)
        marks[1:-1] = talkers.active * (talkers.tracks + 1)
        streams, rows = (indices.tolist() for indices in np.nonzero((marks[1:] != marks[:-1]).T))
        for stream, first, after in zip(streams, rows, rows[1:], strict=False):
            if mark := int(marks[first + 1, stream]):
                start = talkers.time[first] - self._hop / 2
                end = talkers.time[after - 1] + self._hop / 2
                units = np.nan_to_num(np.exp(1j * talkers.directions[first:after, stream, 0]))
                tail = units[-self._tail :].copy()
                self._extend(Stretch(stream, mark - 1, start, end, complex(units.sum()), tail))

    def write(self, path: Path, duration: float) -> None:
        """Write CSV, with times cut to the `duration` of the streams."""
        with path.open("w", newline="") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["stream", "start", "end", "track", "azimuth"])
            for each in sorted(self.stretches, key=lambda each: (each.start, each.stream)):
                start, end = max(each.start, 0), min(each.end, duration)
                azimuth = (
                    "" if math.isnan(each.azimuth) else round(math.degrees(each.azimuth)) % 360
                )
                if start < end:
                    table.writerow(
                        [each.stream, f"{start:.3f}", f"{end:.3f}", each.track or "", azimuth]
                    )

    def _extend(self, stretch: Stretch) -> None:
        latest = self._latest.get(stretch.stream)
        if latest and stretch.start - latest.end < _PAUSE and latest.track in (0, stretch.track):
            latest.end, latest.track = stretch.end, stretch.track
            latest.pointer += stretch.pointer
            latest.tail = np.r_[latest.tail, stretch.tail][-self._tail :]
        else:
            self._latest[stretch.stream] = stretch
            self.stretches.append(stretch)
