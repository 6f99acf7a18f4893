"""Separation quality on a folder of scenes, scored by the judge that comes with them.

    python -m benchmarks.quality JUDGE.py SCENES [--only ROW]...

Rows that are not rerun keep their scores, which are stored beside the page.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import table, write_results

FAMILIES = ("talkers8", "talkers4", "turning", "ego", "hose", "compact")
REAL_AND_UNEQUAL = ("aira_clean", "aira_noisy", "unequal")
WITH_ARRAY = ("talkers8", "talkers4", "turning", "compact")
WITH_MODEL = ("ego", "hose")
ROWS = {
    "auto": FAMILIES + REAL_AND_UNEQUAL,
    "auto --set post_filter=0": FAMILIES,
    "gss": WITH_ARRAY,
    "ghdss": WITH_ARRAY,
    "delay_sum": WITH_ARRAY,
    "supervised_mnmf": WITH_MODEL,
    "auto --batch": FAMILIES + REAL_AND_UNEQUAL,
    "supervised_mnmf --batch": WITH_MODEL,
}
STORED = Path(__file__).with_name("results") / "quality.json"


def judged(judge: Path, scenes: Path, row: str, family: str) -> list[float]:
    """The family's mean gains of SDR and STOI."""
    with tempfile.TemporaryDirectory() as folder:
        means = Path(folder) / "means.json"
        command = [sys.executable, judge, scenes, "--only", family, "--json", means]
        subprocess.run([*command, "--", "--method", *row.split()], check=True, capture_output=True)
        return [round(value, 3) for value in json.loads(means.read_text())[family]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--only", action="append", choices=ROWS)
    args = parser.parse_args()
    scores = json.loads(STORED.read_text()) if args.only else {}
    jobs = [(row, family) for row in args.only or ROWS for family in ROWS[row]]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda job: judged(args.judge, args.scenes, *job), jobs)
        for (row, family), result in zip(jobs, results, strict=True):
            scores.setdefault(row, {})[family] = result
    STORED.write_text(json.dumps(scores) + "\n")

    def page_of(families: tuple[str, ...]) -> str:
        rows = [
            [f"`{row}`", *("{:.1f}, {:.2f}".format(*s[f]) if f in s else "" for f in families)]
            for row in ROWS
            if (s := scores[row]).keys() & set(families)
        ]
        return table(["`--method`", *(f"`{family}`" for family in families)], rows)

    write_results(
        "quality",
        "Separation quality",
        "Mean gains over microphone 0, with default settings: SDR in dB, then STOI. "
        "[Results](../../docs/results.md) describes the scenes and gives other tools' scores.",
        page_of(FAMILIES),
        page_of(REAL_AND_UNEQUAL),
        arguments="JUDGE.py SCENES",
    )


if __name__ == "__main__":
    main()
