"""A test scene: what a robot would record, the truth about it, and its folder of files."""

import csv
import json
from dataclasses import asdict, dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from robobss_ros.atomic import replacing
from robobss_ros.ego_noise.motion import Motion, Source
from robobss_ros.evaluation.turns import TrueTurn
from robobss_ros.settings import Settings

TRUTH_RATE = 20  # rows a second in motion and direction tables


@dataclass
class Scene:
    """One recording with its references.

    Attributes:
        mixture: `(samples, microphones)`.
        dry: each talker's speech before the room, `(samples, talkers)`.
        images: each talker's part of the mixture, `(talkers, samples, microphones)`.
        microphones: positions `(microphones, 3)`, if the separator is to know them.
        directions: one azimuth in degrees per talker, if the separator is to know them.
        azimuths: the true azimuths in the array's frame, `(rows, talkers)` at `TRUTH_RATE`.
        motion: what the robot does meanwhile.
        calibration: ego-noise alone, `(samples, microphones)`, with `calibration_motion`.
        turns: who speaks when, if the scene is a dialogue.
        ignored_sectors: where a television stands, for the setting of that name.
    """

    rate: int
    mixture: np.ndarray
    dry: np.ndarray
    images: np.ndarray
    transcripts: list[str] = field(default_factory=list)
    microphones: np.ndarray | None = None
    directions: list[float] | None = None
    azimuths: np.ndarray | None = None
    motion: Motion | None = None
    calibration: np.ndarray | None = None
    calibration_motion: Motion | None = None
    turns: list[TrueTurn] = field(default_factory=list)
    ignored_sectors: str = ""

    def __post_init__(self) -> None:
        """Bring the mixture to a recording's level, where neither it nor a part of it clips."""
        parts = [self.mixture, self.images, self.calibration]
        peak = max(np.abs(part).max() for part in parts if part is not None)
        gain = float(min(0.03 / self.mixture.std(), 0.9 / peak))
        self.mixture, self.images = self.mixture * gain, self.images * gain
        if self.calibration is not None:
            self.calibration = self.calibration * gain

    def write(self, folder: Path) -> Path:
        """Write the files that docs/evaluation.md lists, and return the folder."""
        sounds = {"mix": self.mixture, "dry": self.dry, "calibration": self.calibration}
        sounds |= {f"image_{talker}": image for talker, image in enumerate(self.images)}
        for name, audio in sounds.items():
            if audio is not None:
                with replacing(folder / f"{name}.wav") as path:
                    soundfile.write(path, audio, self.rate, "PCM_24", format="WAV")
        tables = {"motion": self.motion, "calibration_motion": self.calibration_motion}
        if self.azimuths is not None:
            names = [f"azimuth_{talker}" for talker in range(self.dry.shape[1])]
            tables["azimuths"] = timed_table(names, self.azimuths)
        for name, table in tables.items():
            if table is not None:
                _write_table(folder / f"{name}.csv", table)
        if self.microphones is not None:
            rows = "".join(f"  - [{x:.5f}, {y:.5f}, {z:.5f}]\n" for x, y, z in self.microphones)
            with replacing(folder / "array.yaml") as path:
                path.write_text("microphones:\n" + rows)
        with replacing(folder / "scene.json") as path:
            facts = {
                "directions": self.directions,
                "ignored_sectors": self.ignored_sectors,
                "transcripts": self.transcripts,
                "turns": list(map(asdict, self.turns)),
            }
            path.write_text(json.dumps(facts, indent=1) + "\n")
        return folder


def timed_table(names: list[str], rows: np.ndarray) -> Motion:
    """Values `(rows, names)` at `TRUTH_RATE`, each of which holds until the next."""
    count = len(rows)
    columns = dict(zip(names, rows.T, strict=True))
    return Motion(
        np.arange(count) / TRUTH_RATE,
        columns,
        (None,) * count,
        np.full(count, Source.HELD, np.int8),
    )


def _write_table(target: Path, table: Motion) -> None:
    """Write a motion file. Its rows hold, so a command topic that fell silent gets a stop."""
    rows: list[dict[str, Any]] = []
    timeout, commanded = Settings().motion_timeout, table.time[table.sources == Source.COMMANDED]
    last_commands = set(commanded[np.diff(commanded, append=np.inf) > timeout].tolist())
    for time, reading in table.readings():
        speeds = {name: f"{speed:.6g}" for name, speed in reading.speeds.items()}
        label = {"state": reading.label} if reading.label else {}
        rows.append({"time": round(time, 4), **speeds, **label})
        if reading.source == Source.COMMANDED and time in last_commands:
            rows.append({"time": round(time + timeout, 4)} | dict.fromkeys(speeds, 0))
    rows.sort(key=itemgetter("time"))
    if past := [row for row in rows if row["time"] <= 0]:  # they add up to the row at the start
        rows[: len(past)] = [{k: v for row in past for k, v in row.items()} | {"time": 0}]
    names = ["time", *table.columns, *(["state"] if any(table.labels) else [])]
    with replacing(target) as path, path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
