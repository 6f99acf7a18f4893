"""`robobss separate`: one stream per talker, from one recording or many."""

import argparse
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import TYPE_CHECKING

from robobss_ros.cli import options
from robobss_ros.cli.failures import explain
from robobss_ros.errors import InputError

if TYPE_CHECKING:
    from robobss_ros.offline.jobs import Job, Outcome

_BAR = "{l_bar}{bar}| {n:.0f}/{total:.0f} {unit} [{elapsed}<{remaining}]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="A sound file, a bag, or one mono file per microphone. Several recordings each get "
        "a folder in DIR, and those that are done already are skipped.",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--batch", action="store_true", help="Look ahead for the best quality, instead of causally."
    )
    parser.add_argument(
        "--motion",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="The robot's motion as CSV, once per recording. A bag brings its own.",
    )
    options.add_settings(parser, "method", "array", "directions", "noise_model")
    options.add_span(parser)
    parser.add_argument(
        "--utterances",
        action="store_true",
        help="Also write each turn as a WAV file, and list them by person in utterances.csv.",
    )
    parser.add_argument("--bag", action="store_true", help="Also write the streams as a bag.")
    parser.add_argument(
        "--overwrite", action="store_true", help="Replace results in DIR, and keep no copy."
    )
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="Recordings at a time. The default is one per core."
    )


def run(args: argparse.Namespace) -> None:
    settings = options.settings_from(args)
    from robobss_ros.io.recordings import group_recordings
    from robobss_ros.offline.jobs import Job

    recordings = group_recordings(args.inputs)
    if len(args.motion) not in (0, len(recordings)):
        raise InputError(
            f"there are {len(recordings)} recordings and {len(args.motion)} motion files; "
            "give --motion once for each, in the same order"
        )
    if args.jobs is not None and args.jobs < 1:
        raise InputError("--jobs must be 1 or more")
    motions = args.motion or [None] * len(recordings)
    jobs = [
        Job(
            inputs,
            folder,
            settings,
            args.batch,
            motion,
            args.start,
            args.end,
            args.bag,
            args.utterances,
        )
        for inputs, folder, motion in zip(
            recordings, _folders(recordings, args.output), motions, strict=True
        )
    ]
    if len(jobs) == 1:
        _run_one(jobs[0], args.overwrite)
    else:
        cores = max((os.cpu_count() or 1) // settings.threads, 1)
        _run_many(jobs, args.overwrite, args.jobs or cores)


def _folders(recordings: list[list[Path]], output: Path) -> list[Path]:
    """Each recording's folder, named by as much of its path as differs from the others'."""
    if len(recordings) == 1:
        return [output]
    paths = [Path(os.path.normpath(files[0].absolute())) for files in recordings]
    common = os.path.commonpath([path.parent for path in paths])
    names = [path.relative_to(common) for path in paths]
    stems = [name.with_suffix("") for name in names]
    if len(set(names)) < len(names):
        raise InputError("a recording is named twice; give each one once")
    return [output / name for name in (stems if len(set(stems)) == len(stems) else names)]


def _tell(outcome: "Outcome", prefix: str = "") -> None:
    for note in outcome.notes:
        options.note(prefix + note)
    print(outcome.summary, flush=True)


def _run_one(job: "Job", overwrite: bool) -> None:
    from tqdm import tqdm

    with tqdm(total=1, unit="s", bar_format=_BAR, disable=None, leave=False) as bar:

        def progress(done: float, total: float) -> None:
            bar.total = total
            bar.update(min(done, total) - bar.n)

        outcome = job.run(overwrite, progress)
    _tell(outcome)


def _run_many(jobs: list["Job"], overwrite: bool, workers: int) -> None:
    from tqdm import tqdm

    waiting, failed = [], 0
    for job in jobs:
        if not overwrite and job.is_done():
            print(f"{job.output}: done already", flush=True)
        else:
            waiting.append(job)
    if not waiting:
        return
    pool = ProcessPoolExecutor(min(workers, len(waiting)))
    try:
        futures = {pool.submit(job.run, overwrite): job for job in waiting}
        finished = as_completed(futures)
        for future in tqdm(
            finished,
            total=len(futures),
            unit="recordings",
            bar_format=_BAR,
            disable=None,
            leave=False,
        ):
            prefix = f"{futures[future].inputs[0]}: "
            with tqdm.external_write_mode():
                try:
                    _tell(future.result(), prefix)
                except (InputError, OSError) as error:
                    options.note(f"{prefix}{explain(error)}")
                    failed += 1
    except BrokenExecutor:
        raise InputError("a worker was killed, perhaps for lack of memory; lower --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)
    if failed:
        raise InputError(f"{failed} of {len(jobs)} recordings failed; running again retries those")
