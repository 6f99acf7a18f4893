"""Scores as people and spreadsheets read them."""

import csv
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from robobss_ros.atomic import replacing
from robobss_ros.evaluation.metrics import Scores

LOWER_IS_BETTER = ("cc", "wer", "phantoms", "azimuth_error")
LABELS = {
    "sdr": "SDR (dB)",
    "sir": "SIR (dB)",
    "sar": "SAR (dB)",
    "si_sdr": "SI-SDR (dB)",
    "snr": "SNR (dB)",
    "stoi": "STOI",
    "cc": "CC (dB)",
    "wer": "WER",
    "wcr": "WCR",
}
TURN_LABELS = {  # each with its format
    "turns": ("Turns", ".0f"),
    "heard": ("Heard", ".0%"),
    "calls_heard": ("Calls heard", ".0%"),
    "phantoms": ("Phantoms a minute", ".1f"),
    "right_person": ("Right person", ".0%"),
    "azimuth_error": ("Azimuth error (degrees)", ".1f"),
    "sdr_gain": ("SDR gain (dB)", "+.1f"),
    "stoi": ("STOI", ".2f"),
    "wer": ("Word errors", ".0%"),
}


def cell(scores: Scores, name: str, row: int) -> str:
    """One score, with its gain in brackets if there is one."""
    digits = 1 if "dB" in LABELS[name] else 2
    value, gain = scores[name][row], scores.get(f"{name}_gain")
    if value is None:
        return "-"
    if gain is None or gain[row] is None:
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} ({gain[row]:+.{digits}f})"


def score_rows(scores: Scores) -> list[list[str]]:
    """A header, then a row per metric with a column per talker or, without references, stream."""
    columns = range(len(next(iter(scores.values()))))
    matched = "stream" in scores
    rows = [["", *(f"{'talker ' if matched else 'source_'}{column}" for column in columns)]]
    if matched:
        rows.append(["Stream", *("-" if s is None else f"source_{s}" for s in scores["stream"])])
    for name, label in LABELS.items():
        if name in scores:
            rows.append([label, *(cell(scores, name, column) for column in columns)])
    return rows


def score_table(scores: Scores) -> str:
    """`score_rows` for a terminal."""
    legend = "\nIn brackets: the change from the microphone." if "sdr_gain" in scores else ""
    return markdown(score_rows(scores)) + legend


def turn_rows(
    names: Iterable[str], columns: Collection[Mapping[str, float | None]]
) -> list[list[str]]:
    """A header of `names`, then a row for each of `Tally.figures` that any of `columns` has."""
    rows = [["", *names]]
    for name, (label, form) in TURN_LABELS.items():
        values = [figures.get(name) for figures in columns]
        if any(value is not None for value in values):
            rows.append([label, *("-" if v is None else format(v, form) for v in values)])
    return rows


def markdown(rows: Iterable[Sequence[object]]) -> str:
    """A table with its header first, aligned so that it also reads well as plain text."""
    cells = [[str(value).replace("|", "\\|") for value in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows under the keys of the widest. No cell is one that a spreadsheet would run."""

    def inert(value: Any) -> Any:
        formula = isinstance(value, str | Path) and str(value).lstrip().startswith(tuple("=+-@"))
        return f"'{value}" if formula else value

    names = max((list(row) for row in rows), key=len)
    with (
        replacing(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        table = csv.DictWriter(file, names, lineterminator="\n")
        table.writeheader()
        table.writerows({name: inert(value) for name, value in row.items()} for row in rows)
