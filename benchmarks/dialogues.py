"""What a recogniser would get from simulated dialogues: live streams, utterances and batch.

python -m benchmarks.dialogues [--words] [--only SCENE]... [--takes N] [--seconds S]
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import table, write_results
from robobss_ros.evaluation.pieces import Piece, read_pieces
from robobss_ros.evaluation.runs import Run
from robobss_ros.evaluation.scene_folder import SceneFolder
from robobss_ros.evaluation.simulation.catalogue import DIALOGUES
from robobss_ros.evaluation.simulation.rooms import ring
from robobss_ros.evaluation.tables import TURN_LABELS
from robobss_ros.evaluation.turn_scores import Tally, judge
from robobss_ros.evaluation.words import Recogniser
from robobss_ros.io.recordings import open_recording
from robobss_ros.offline.jobs import Job
from robobss_ros.settings import Settings

# Each has a kind of dialogue, its microphones, and what the page says of it.
FAMILIES = {
    "dialogue": ("dialogue", None, "4 microphones, 64 mm wide"),
    "dialogue8": ("dialogue", ring(), "8 microphones, 200 mm wide"),
    "driving": ("driving", None, "4 microphones, with a noise model and the robot's motion"),
    "television": ("television", None, "4 microphones, with its sector ignored"),
}
FIRST_TAKE = 100  # the tests and the manual's examples use the first few
MICROPHONE = "One microphone, cut at the true turns"
UNEARNED = ("phantoms", "right_person", "azimuth_error")  # by whatever is told the turns


def offers(scene: SceneFolder) -> Iterator[tuple[str, Run, list[Piece]]]:
    """Each output's name, its run and its pieces, with default settings."""
    settings = scene.trained(scene.settings(Settings()), scene.path / "noise.npz")
    for mode in ("Live", "Batch"):
        folder, motion = scene.path / mode, scene.file("motion.csv")
        mixture = [scene.path / "mix.wav"]
        Job(mixture, folder, settings, mode == "Batch", motion, utterances=True).run()
        streams = open_recording(sorted(folder.glob("source_*.wav")), Settings()).read()
        run = scene.run_of(streams, settings)
        if mode == "Live":
            spans = [(turn.span(run.rate), str(turn.talker)) for turn in run.turns]
            cuts = [Piece(s.start, run.microphone[s.start : s.stop + 512], k) for s, k in spans]
            yield MICROPHONE, run, cuts
        for kind, pieces in read_pieces(folder, run).items():
            yield f"{mode} {kind}", run, pieces


def family(name: str, takes: int, seconds: float, recogniser: Recogniser | None) -> str:
    kind, microphones, remark = FAMILIES[name]
    tallies: dict[str, Tally] = defaultdict(Tally)
    for take in range(FIRST_TAKE, FIRST_TAKE + takes):
        with tempfile.TemporaryDirectory() as folder:
            scene = SceneFolder(DIALOGUES[kind](take, seconds, microphones).write(Path(folder)))
            for output, run, pieces in offers(scene):
                tallies[output] += judge(run, run.turns, pieces, recogniser)
    figures = {output: tally.figures() for output, tally in tallies.items()}
    figures[MICROPHONE] |= dict.fromkeys(UNEARNED)
    turns, *names = figures[MICROPHONE]
    rows = [
        [output, *("" if f[n] is None else format(f[n], TURN_LABELS[n][1]) for n in names)]
        for output, f in figures.items()
    ]
    words = f" and {tallies[MICROPHONE].words.words} words" if recogniser else ""
    heading = f"## `{kind}`: {remark}\n\n{figures[MICROPHONE][turns]:.0f} turns{words}."
    return f"{heading}\n\n{table(['Output', *(TURN_LABELS[n][0] for n in names)], rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", action="store_true", help="needs the `words` extra")
    parser.add_argument("--whisper", default="openai/whisper-base")
    parser.add_argument("--takes", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", action="append", choices=FAMILIES, help="and write no page")
    args = parser.parse_args()
    recogniser = Recogniser(args.whisper) if args.words else None
    parts = [family(name, args.takes, args.seconds, recogniser) for name in args.only or FAMILIES]
    if args.only:
        print(*parts, sep="\n\n")
        return
    write_results(
        "dialogues",
        "Dialogues",
        f"`auto` with default settings, on {args.takes} [simulated dialogues]"
        f"(../../docs/evaluation.md#dialogues) of {args.seconds:g} s for each table, with seeds "
        f"from {FIRST_TAKE}. Streams are cut by `speech.csv`, and the figures are the [scores by "
        "turn](../../docs/evaluation.md#scores-by-turn). The same three synthetic voices speak in "
        "every scene, so real people and rooms may well score lower."
        + f" Word errors are `{args.whisper}`'s, against the script."
        * args.words,
        *parts,
        arguments=f"--takes {args.takes} --seconds {args.seconds:g}"
        + f" --words --whisper {args.whisper}" * args.words,
    )


if __name__ == "__main__":
    main()
