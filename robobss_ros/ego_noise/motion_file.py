"""Motion files: CSV with a ``time`` column, as programs and spreadsheets save it."""

from __future__ import annotations

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from robobss_ros.ego_noise.motion import (
    TWIST_COLUMNS,
    Motion,
    MotionLog,
    Reading,
    Source,
    column_name,
    plain_name,
    state_name,
)
from robobss_ros.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 20
MAX_NAME = 200
SEPARATORS = ",;\t"
BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
# What each unit is in seconds, metres per second and radians per second.
TIMES = {"s": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60}
LINEAR = {"m/s": 1, "cm/s": 0.01, "mm/s": 0.001, "km/h": 1 / 3.6}
ANGULAR = {"rad/s": 1, "deg/s": math.pi / 180, "rpm": math.tau / 60}
SPEED_UNITS = {"", "%", *LINEAR, *ANGULAR}
MEASURE = re.compile(r"[+-]?\d{1,20}(?:[.,]\d{1,20})?(\D{0,30})")
SPELLINGS = {
    r"milli(?=sec|met)": "m",
    r"sec(ond)?s?": "s",
    r"min(ute)?s?": "min",
    r"met(er|re)s?": "m",
    r"rad(ian)?s?": "rad",
    r"deg(ree)?s?|°|^d(?=ps$)": "deg",
    r"(([\s_]|(?<=[a-z]))p(er)?[\s_]*|\s*/\s*|[\s_]+)(?=[sh]$)": "/",
}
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
    header_line, separator, names, units = _find_header(lines)
    rows = _rows(lines, header_line, separator, names)
    first = next(rows, None)
    if first and _are_units(first[1]):
        stated = {name: unit for name, unit in first[1].items() if _is_given(unit)}
        for name in stated.keys() & units.keys():
            if _scale(name, stated[name]) != _scale(name, units[name]):
                raise InputError(f"{name} is in {units[name]} and in {stated[name]}. Keep one.")
        units, first = units | stated, None
    scales = dict.fromkeys(names, 1.0) | {name: _scale(name, unit) for name, unit in units.items()}
    log = MotionLog()
    words: dict[str, str] = {}  # the first complaint about each column that holds text
    numeric: set[str] = set()  # those whose text is a speed, as in '50 %', and so no remark
    source = Source.HELD
    for line, cells in itertools.chain([first] if first else [], rows):
        stamp = cells.pop("time", "")
        time = _number(stamp, separator)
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
                speeds[name] = speed * scales[name]
            elif _is_given(cell):
                words.setdefault(name, f"line {line} has {cell[:40]!r} under {name}")
                if (measure := MEASURE.fullmatch(cell)) and _spelled(measure[1]) in SPEED_UNITS:
                    numeric.add(name)
        log.add(time * scales["time"], Reading(source, speeds, label))
    motion = log.motion()
    if motion is None:
        raise InputError("it has no rows below the header. Add one for each change of motion.")
    for name, complaint in words.items():
        if name in motion.columns.keys() | numeric or name.startswith(("linear_", "angular_")):
            raise InputError(f"{complaint}. Give a plain number, or leave the cell empty.")
    if not motion.columns and not any(motion.labels):
        raise InputError(f"it has neither speeds nor states. Give columns {EXAMPLE}.")
    return motion


def _is_given(cell: str) -> bool:
    return cell.casefold() not in BLANKS


def _are_units(cells: dict[str, str]) -> bool:
    """Whether a row gives units."""
    time, numbers = cells.get("time", ""), any(map(NUMBER.fullmatch, cells.values()))
    return not numbers and (not _is_given(time) or _spelled(time) in TIMES)


def _spelled(unit: str) -> str:
    """Spell a unit one way: ``"[Degrees per sec]"`` becomes ``"deg/s"``."""
    unit = unit.casefold().strip("()[]_ ")
    for pattern, spelling in SPELLINGS.items():
        unit = re.sub(pattern, spelling, unit)
    return unit


def _scale(name: str, unit: str) -> float:
    """What turns the column into SI units. A joint may have any unit, such as % of full power."""
    if name != "time" and name not in TWIST_COLUMNS:
        return (LINEAR | ANGULAR).get(_spelled(unit), 1)
    known = TIMES if name == "time" else LINEAR if name.startswith("linear") else ANGULAR
    if _spelled(unit) not in known:
        raise InputError(f"{name} is in {unit[:40]!r}. Give it in one of {', '.join(known)}.")
    return known[_spelled(unit)]


def _heading(cell: str) -> tuple[str, str]:
    """A column's name, and its unit if it has one: in brackets, or after a name that we know."""
    if bracketed := re.fullmatch(r"(.*)[(\[]([^(\[]*)[)\]]\s*", cell):
        return column_name(bracketed[1]), bracketed[2]
    if suffixed := re.fullmatch(r"(time|.*(?:linear|angular).*?[\W_][xyz])[\s_/]+(.+)", cell, re.I):
        name, unit = column_name(suffixed[1]), _spelled(suffixed[2])
        if unit in TIMES if name == "time" else name in TWIST_COLUMNS and unit in LINEAR | ANGULAR:
            return name, unit
    return column_name(cell), ""


def _find_header(lines: list[str]) -> tuple[int, str, list[str], dict[str, str]]:
    """The header's line number, its separator, its column names, and the units that it gives."""
    for number, line in enumerate(lines[:MAX_TITLE_ROWS], 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            headings = [_heading(cell.strip()[:MAX_NAME]) for cell in cells]
            names = [name for name, _ in headings]
            named = [name for name in names if name]
            if "time" not in named or len(named) < 2:
                continue
            if twice := [name for name, count in Counter(named).items() if count > 1]:
                raise InputError(f"line {number} names {twice[0]} twice. Keep one of them.")
            units = {name: unit for name, unit in headings if _is_given(unit)}
            return number, separator, names, units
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
