"""`robobss locate`: where the talkers in a recording are."""

import argparse
import importlib.util
from pathlib import Path

from robobss_ros.atomic import replacing
from robobss_ros.cli import options
from robobss_ros.cli.failures import GET_DESKTOP
from robobss_ros.errors import InputError

TABLE, PLOT = "directions.csv", "directions.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="A sound file, a bag, or one mono file per microphone.",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help=f"Also write {TABLE} and {PLOT} there."
    )
    parser.add_argument(
        "--motion", type=Path, metavar="FILE", help="The robot's motion as CSV. A bag has its own."
    )
    options.add_settings(parser, "array", "noise_model")
    options.add_span(parser)
    parser.add_argument("--overwrite", action="store_true", help="Replace those files in DIR.")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from robobss_ros.io.recordings import open_recording, with_recorded_frames
    from robobss_ros.microphones.arrays import load_array
    from robobss_ros.offline.replay import motion_of, replay
    from robobss_ros.offline.survey import Survey
    from robobss_ros.pipeline import Pipeline

    given = options.settings_from(args)
    recording = open_recording(args.inputs, given, args.start, args.end)
    settings = with_recorded_frames(given, recording)
    if load_array(settings) is None:
        raise InputError(
            "locate needs the microphones' positions. Give --array a preset or a file."
        )
    if args.output and args.output.is_file():
        raise InputError(f"{args.output} is a file. Give -o a folder.")
    for name in (TABLE, PLOT) if args.output and not args.overwrite else ():
        if (args.output / name).exists():
            raise InputError(f"{args.output / name} exists. Add --overwrite, or choose another -o.")

    # The cheapest method, since the tracker alone says who speaks.
    settings = settings.updated({"method": "delay_sum", "directions": "", "frame": 0, "hop": 0})
    pipeline = Pipeline(settings, recording.rate, recording.channels)
    survey, notes = Survey(), dict.fromkeys(recording.warnings)
    if settings.noise_model:
        notes["The tracker has no use for noise_model."] = None
    with tqdm(
        total=recording.duration, unit="s", unit_scale=True, disable=None, leave=False
    ) as bar:
        for output in replay(recording, pipeline, motion_of(recording, args.motion)):
            survey.add(output.talkers)
            status = pipeline.status()
            faults = [f"microphone {index}: {fault}" for index, fault in status.faults.items()]
            notes |= dict.fromkeys(faults + status.warnings)
            bar.update(len(output.audio) / settings.rate)
    for note in notes:
        options.note(note)
    print(survey.summary())
    if args.output:
        with replacing(args.output / TABLE) as table:
            survey.write_table(table)
        if not importlib.util.find_spec("matplotlib"):
            options.note(f"Wrote {args.output / TABLE}. The plot {GET_DESKTOP}")
            return
        with replacing(args.output / PLOT) as plot:
            survey.write_plot(plot, recording.duration)
        print(f"Wrote {args.output / TABLE} and {args.output / PLOT}.")
