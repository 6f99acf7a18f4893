"""What a recogniser gets from dialogues of real voices, by the judge that comes with them.

python -m benchmarks.spoken_commands JUDGE.py SCENES [--words]
"""

import argparse
import functools
import importlib
import sys
from pathlib import Path

from benchmarks.measure import table, write_results

OUTPUTS = {
    "Live streams": ([], False),
    "Live utterances": ([], True),
    "Batch streams": (["--batch"], False),
}
"""The options of `robobss separate`, and whether its utterances are scored."""
FIGURES = {
    "wer": ("Word errors (%)", ".0f"),
    "heard": ("Heard (%)", ".0f"),
    "calls": ("Short calls heard (%)", ".0f"),
    "phantoms": ("Phantoms a minute", ".1f"),
    "person": ("Right track or person (%)", ".0f"),
    "azimuth": ("Azimuth error (degrees)", ".1f"),
    "sdr": ("SDR gain (dB)", ".1f"),
    "stoi": ("STOI", ".2f"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--words", action="store_true", help="live only; needs the `words` extra")
    args = parser.parse_args()
    sys.path.insert(0, str(args.judge.parent))
    judge = importlib.import_module(args.judge.stem)
    if args.words:
        import torch

        whisper = judge._whisper()[1]
        whisper.generate = torch.autocast("cpu", torch.bfloat16)(whisper.generate)
    parts = []
    for output, (options, utterances) in OUTPUTS.items():
        offer = functools.partial(judge.pieces_of, options=options, utterances=utterances)
        words = args.words and not options
        results = judge.run(sorted(args.scenes.glob("*-*")), offer, words)
        rows = [
            [label, *(format(result[name], form) for result in results.values())]
            for name, (label, form) in FIGURES.items()
            if words or name != "wer"
        ]
        parts.append(f"## {output}\n\n{table(['', *(f'`{family}`' for family in results)], rows)}")
    write_results(
        "spoken_commands",
        "Spoken commands",
        "`auto` with default settings. [Results](../../docs/results.md#dialogues) describes the "
        "scenes and the figures, and gives other tools' scores."
        + " Whisper ran in bfloat16, which is faster and may change a few words."
        * args.words,
        *parts,
        arguments="JUDGE.py SCENES" + " --words" * args.words,
    )


if __name__ == "__main__":
    main()
