"""`robobss evaluate`: score a folder of separated streams and utterances."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from robobss_ros.cli import options
from robobss_ros.errors import InputError
from robobss_ros.settings import Settings

if TYPE_CHECKING:
    from robobss_ros.evaluation.runs import Truth
    from robobss_ros.evaluation.words import Recogniser


def count(text: str) -> int:
    """An option's value that counts something, from 1 up."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more.")
    return int(text)


def add_signals(parser: argparse.ArgumentParser) -> None:
    """Add the options that say what streams are scored against."""
    parser.add_argument(
        "--scene",
        type=Path,
        metavar="DIR",
        help="A scene's folder, which brings the reference, the mixture, and who spoke when.",
    )
    parser.add_argument(
        "--reference",
        nargs="+",
        default=[],
        metavar="FILE",
        help="Each talker's own speech: a channel or a file for each.",
    )
    parser.add_argument(
        "--mixture",
        nargs="+",
        default=[],
        metavar="FILE",
        help="What was separated, as a sound file, mono files or a bag. It adds the gains.",
    )
    parser.add_argument(
        "--ordered", action="store_true", help="Give talker k stream k, not the best match."
    )
    parser.add_argument(
        "--no-align",
        action="store_true",
        help="Leave a stream that is early, or over 512 samples late, where it is.",
    )
    options.add_span(parser)
    options.add_settings(parser, "array")


def truth_from(args: argparse.Namespace) -> "Truth":
    """What the `add_signals` options name."""
    from robobss_ros.evaluation.runs import Truth
    from robobss_ros.evaluation.scene_folder import SceneFolder

    reference, mixture, turns = args.reference, args.mixture, []
    if args.scene:
        if reference or mixture:
            raise InputError("--scene brings the reference and the mixture. Give it alone.")
        reference, mixture = [args.scene / "dry.wav"], [args.scene / "mix.wav"]
        turns = SceneFolder(args.scene).turns()
    settings = options.settings_from(args)
    given = None if settings == Settings() else settings
    return Truth(reference, mixture, given, args.start, args.end, not args.no_align, turns)


def add_words(parser: argparse.ArgumentParser) -> None:
    """Add the options for word scores."""
    parser.add_argument(
        "--words",
        action="store_true",
        help="Add word error and word correct rates. Needs: pip install 'robobss_ros[words]'",
    )
    parser.add_argument(
        "--whisper",
        default="openai/whisper-small",
        metavar="NAME|DIR",
        help="The model for --words (default: %(default)s).",
    )
    parser.add_argument("--language", default="en", help="Its language code (default: en).")


def recogniser_from(args: argparse.Namespace) -> "Recogniser | None":
    """The recogniser that the `add_words` options ask for, if any."""
    from robobss_ros.evaluation.words import Recogniser

    return Recogniser(args.whisper, args.language) if args.words else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="Holds source_0.wav and so on.")
    add_signals(parser)
    add_words(parser)
    parser.add_argument(
        "--transcript",
        action="append",
        default=[],
        metavar="TEXT",
        help="What a talker says; one for each. By default, what Whisper hears in the reference.",
    )
    parser.add_argument("--json", action="store_true", help="Print one list per metric.")


def run(args: argparse.Namespace) -> None:
    from robobss_ros.evaluation.pieces import read_pieces
    from robobss_ros.evaluation.runs import load_run
    from robobss_ros.evaluation.tables import markdown, score_table, turn_rows
    from robobss_ros.evaluation.turn_scores import judge_offers

    args.words |= bool(args.transcript)
    truth = truth_from(args)
    if not truth.reference and (args.words or args.mixture):
        raise InputError("Gains and word scores need each talker's speech. Give --reference.")
    if truth.turns and args.transcript:
        raise InputError("A dialogue's words are the `text` of its turns. Leave --transcript out.")
    signals = load_run(args.folder, truth)
    for note in [
        *signals.notes,
        *(f"{name} is silent." for name in signals.idle if not truth.turns),
    ]:
        options.note(note)
    offers = read_pieces(args.folder, signals)
    if truth.turns and not offers:
        raise InputError(
            f"{args.folder} has neither speech.csv nor utterances.csv, which say what to score in "
            "a dialogue. To score whole streams, give --reference instead of --scene."
        )
    scores = {} if truth.turns else signals.scores(args.ordered)
    if args.transcript and len(args.transcript) != len(scores["stream"]):
        raise InputError(f"Give --transcript once for each of {len(scores['stream'])} talkers.")
    recogniser = recogniser_from(args)
    if recogniser and scores:
        scores |= signals.word_scores(recogniser, scores["stream"], args.transcript)
    figures = {kind: t.figures() for kind, t in judge_offers(signals, offers, recogniser).items()}
    if args.json:
        print(json.dumps({**scores, **({"by_turn": figures} if figures else {})}))
        return
    tables = [
        score_table(scores) if scores else "",
        markdown(turn_rows(figures, figures.values())) if figures else "",
    ]
    print("\n\n".join(filter(None, tables)))
