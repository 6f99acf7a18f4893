"""The report's tables, with a column for each run, and the sentence that sums them up."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from robobss_ros.evaluation import tables
from robobss_ros.evaluation.metrics import Scores
from robobss_ros.evaluation.turn_scores import Figures

MEANINGS = {
    "SDR": "The talker over everything else: other voices, noise, echo and distortion.",
    "SIR": "The talker over the other talkers alone.",
    "SAR": "All speech over noise and distortion.",
    "SI-SDR": "As SDR, but the room's colouring counts as error too.",
    "SNR": "The whole stream over the part of it that is not the talker.",
    "STOI": "Predicted intelligibility, from 0 to 1.",
    "CC": "The correlation with the most similar other stream. Lower is better.",
    "Heard": "Turns that make up most of the audio offered for one person.",
    "Calls heard": "The same, for turns under 1 s.",
    "Phantoms": "Audio offered as speech that is nobody's, a copy, or over 12 s. Fewer is better.",
    "Right person": "Turns under the same name as the rest of their talker's.",
    "Azimuth error": "The median over turns. Lower is better.",
}
# What decides between runs: how a lead is written, and the least that is worth naming.
_LEADS = {
    "heard": ("{:.0%} of the turns", 0.005),
    "phantoms": ("{:.1f} phantoms a minute", 0.5),
    "sdr": ("{:.1f} dB of SDR", 0.5),
    "stoi": ("{:.2f} of STOI", 0.01),
}


@dataclass
class Table:
    """`rows` with their header first. `best` holds the (row, column) of cells that win."""

    title: str
    rows: list[list[str]]
    best: set[tuple[int, int]] = field(default_factory=set)

    def mark_best(self, row: int, name: str) -> None:
        """Compare a row's numbers as they are shown. Where all are equal, none is best."""
        sign = -1 if name in tables.LOWER_IS_BETTER else 1
        shown = {
            column: sign * float(cell.split()[0].rstrip("%"))
            for column, cell in enumerate(self.rows[row])
            if column and cell != "-"
        }
        if len(set(shown.values())) > 1:
            self.best |= {(row, at) for at, value in shown.items() if value == max(shown.values())}


def talker_tables(labels: Sequence[str], scores: Sequence[Scores]) -> list[Table]:
    """A table for each talker or, without references, one of the streams' correlations."""
    if "stream" not in scores[0]:
        rows = [
            [f"source_{k}", *(tables.cell(s, "cc", k) if k < len(s["cc"]) else "-" for s in scores)]
            for k in range(max(len(s["cc"]) for s in scores))
        ]
        sounding = [row for row in rows if set(row[1:]) != {"-"}]
        return [Table("Between streams", [["CC (dB)", *labels], *sounding])] if sounding else []
    made = []
    for talker in range(len(scores[0]["stream"])):
        made.append(table := Table(f"Talker {talker}", [["", *labels]]))
        for name, label in tables.LABELS.items():
            if any(name in each and each[name][talker] is not None for each in scores):
                table.rows.append([label, *(tables.cell(each, name, talker) for each in scores)])
                table.mark_best(len(table.rows) - 1, name)
    return made


def turn_tables(labels: Sequence[str], figures: Sequence[dict[str, Figures]]) -> list[Table]:
    """A table for each kind of piece that any run offers."""
    made, names = [], {label: name for name, (label, _) in tables.TURN_LABELS.items()}
    for kind in sorted({kind for each in figures for kind in each}, reverse=True):
        rows = tables.turn_rows(labels, [each.get(kind, {}) for each in figures])
        made.append(table := Table(f"{kind.capitalize()}, by turn", rows))
        for row in range(2, len(rows)):
            table.mark_best(row, names[rows[row][0]])
    return made


def meanings(shown: Sequence[Table]) -> dict[str, str]:
    """What the scores in those tables mean."""
    labels = [row[0] for table in shown for row in table.rows]
    return {k: text for k, text in MEANINGS.items() if any(s.startswith(k) for s in labels)}


def headline(
    labels: Sequence[str], scores: Sequence[Scores], figures: Sequence[dict[str, Figures]]
) -> tuple[str, str]:
    """How good the one run is, or which of several is better; and the grounds for that."""
    kind = max(set(figures[0]).intersection(*figures), default=None)  # utterances, if all have them
    if "stream" in scores[0]:
        means = [{n: np.array(s[n], float).mean() for n in ("sdr", "stoi")} for s in scores]
        basis = "Figures are means over the talkers."
    elif kind:
        chosen = [each[kind] | {"sdr": each[kind]["sdr_gain"]} for each in figures]
        means = [{name: np.array(each[name], float) for name in _LEADS} for each in chosen]
        basis = f"Figures are those of the {kind}."
    else:
        return "Nothing could be scored against the talkers.", "Listen, or give --reference."
    lacking = [label for label, mean in zip(labels, means, strict=True) if np.isnan(mean["sdr"])]
    if lacking:
        return f"Not every talker has a stream in {' or '.join(lacking)}.", ""
    if len(labels) > 1:
        verdict, leads = _comparison(labels, means)
        return verdict, " ".join([*leads, basis])
    if "heard" in means[0]:
        heard, phantoms = means[0]["heard"], means[0]["phantoms"]
        return f"{heard:.0%} of the turns were heard, with {phantoms:.1f} phantoms a minute.", basis
    gain = np.array(scores[0].get("sdr_gain", np.nan), float).mean()
    over = "" if np.isnan(gain) else f", {gain:+.1f} dB against the microphone"
    return f"SDR is {means[0]['sdr']:.1f} dB{over}.", basis


def _comparison(labels: Sequence[str], means: list[dict[str, np.ndarray]]) -> tuple[str, list[str]]:
    leads: dict[str, list[str]] = {}
    for name in means[0]:
        values = np.array([m[name] for m in means]) * (-1 if name in tables.LOWER_IS_BETTER else 1)
        second, first = np.argsort(values)[-2:]
        if (lead := values[first] - values[second]) >= _LEADS[name][1]:
            leads.setdefault(labels[first], []).append(_LEADS[name][0].format(lead))
    said = [f"{label} leads by {', '.join(ways)}." for label, ways in leads.items()]
    if len(leads) == 1:
        return f"{next(iter(leads))} is best.", said
    return "The scores disagree." if leads else "No run is clearly best.", said
