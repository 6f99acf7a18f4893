"""Motion files: CSV with a ``time`` column, as programs and spreadsheets save it."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from robobss_ros.ego_noise.motion import Motion, MotionLog, Reading, Source, plain_name, state_name
from robobss_ros.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 20
SEPARATORS = ",;\t"
SECONDS = ("s", "sec", "seconds")
BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
EXAMPLE = "such as 'time,linear_x,angular_z' or 'time,state'"


def read_motion(path: str | Path) -> Motion:
    """Read a motion file; docs/ego-noise.md gives the format.

    Raises:
        InputError: naming the file, and the line and value where there is one.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES >> 20} MB. Keep 50 rows a second.")
        return _parse(path.read_text(encoding="utf-8-sig").split("\n"))
    except OSError as error:
        cause = f"{error.strerror}. Check the path."
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as 'CSV UTF-8'."
    except csv.Error as error:
        cause = f"{error}. Save it again as CSV."
    except InputError as error:
        cause = str(error)
    raise InputError(f"Cannot read the motion file {path}: {cause}")


def _parse(lines: list[str]) -> Motion:
    header_line, separator, names = _find_header(lines)
    log = MotionLog()
    words: dict[str, str] = {}  # the first complaint about each column that holds text
    source = Source.HELD
    for line, cells in _rows(lines, header_line, separator, names):
        stamp = cells.pop("time", "")
        time = _number(stamp, separator)
        if time is None and line == header_line + 1 and _are_units(stamp, cells):
            continue
        if time is None:
            raise InputError(
                f"line {line} has the time {stamp[:40]!r}. "
                "Give seconds from the first audio sample, as a plain number."
            )
        label = state_name(cells.pop("state", "")) or None
        if said := plain_name(cells.pop("source", "")):
            source = Source.HELD_MEASURED if said == "measured" else Source.HELD
        speeds = {}
        for name, cell in cells.items():
            speed = _number(cell, separator)
            if speed is not None:
                speeds[name] = speed
            elif cell.casefold() not in BLANKS:
                words.setdefault(name, f"line {line} has {cell[:40]!r} under {name}")
        log.add(time, Reading(source, speeds, label))
    motion = log.motion()
    if motion is None:
        raise InputError("it has no rows below the header. Add one for each change of motion.")
    for name, complaint in words.items():
        if name in motion.columns or name.startswith(("linear_", "angular_")):  # else remarks
            raise InputError(f"{complaint}. Give a plain number, or leave the cell empty.")
    if not motion.columns and not any(motion.labels):
        raise InputError(f"it has neither speeds nor states. Give columns {EXAMPLE}.")
    return motion


def _are_units(time: str, cells: dict[str, str]) -> bool:
    """Whether a row gives units, and gives the time in seconds."""
    numbers = any(NUMBER.match(cell) for cell in cells.values())
    return not numbers and (time == "-" or plain_name(time) in SECONDS)


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its separator, and its column names without their units."""
    for number, line in enumerate(lines[:MAX_TITLE_ROWS], 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [plain_name(re.sub(r"[(\[][^(\[]*[)\]]\s*$", "", cell)) for cell in cells]
            named = [name for name in names if name]
            if "time" not in named or len(named) < 2:
                continue
            time = cells[names.index("time")]
            if plain_name(time).removeprefix("time").lstrip("_") not in ("", *SECONDS):
                raise InputError(f"its header says {time!r}. Give the time in seconds.")
            if len(set(named)) < len(named):
                raise InputError(f"line {number} names a column twice. Keep one of each.")
            return number, separator, names
    raise InputError(f"it has no header with a 'time' column. Start it with a line {EXAMPLE}.")


def _rows(
    lines: list[str], header_line: int, separator: str, names: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds anything, as its line number and its cells by column name."""
    reader = csv.reader(
        lines[header_line:], delimiter=separator, skipinitialspace=True, strict=True
    )
    width = max(column for column, name in enumerate(names, 1) if name)
    for row in reader:
        cells = [cell.strip() for cell in row]
        line = header_line + reader.line_num
        if not any(cells):
            continue
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the header. "
                "Name every column, and write decimals with a point."
            )
        yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _number(cell: str, separator: str) -> float | None:
    """The finite number in `cell`, or None. A comma is a decimal mark unless it parts cells."""
    text = cell.casefold().replace("\N{MINUS SIGN}", "-")
    if separator != ",":
        text = text.replace(",", ".")
    if len(text) > 64 or not NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return None
    return float(text)
