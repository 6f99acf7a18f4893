"""The `robobss` command. A verb's module is imported only when it is called."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from robobss_ros import __version__
from robobss_ros.atomic import sparing
from robobss_ros.cli.failures import DESKTOP, GET_DESKTOP, explain
from robobss_ros.errors import InputError
from robobss_ros.io.folders import recording_files

VERBS = {
    "separate": "write one stream per talker from recordings or bags",
    "train": "learn the robot's own noise from recordings of it moving",
    "locate": "list and plot where the talkers are",
    "check": "find faulty channels, or set up a robot and write its parameter file",
    "devices": "list the capture devices and what they support",
    "export": "get the audio out of a bag",
    "evaluate": "score separated streams",
    "report": "write an HTML report of one run or several",
    "mix": "make test scenes from your robot's noise and speech",
    "sweep": "try settings on test scenes, and write the best",
    "reproduce": "rerun the experiments of either paper",
    "warmup": "compile the kernels, and measure each method's load on this machine",
    "demo": "run the nodes on a simulated scene",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="robobss", description="Hear each talker over other talkers and the robot's motors."
    )
    parser.add_argument("--version", action="version", version=f"robobss {__version__}")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for name, summary in VERBS.items():
        verb = verbs.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name == chosen:
            module = importlib.import_module(f"{__package__}.{name}")
            module.add_arguments(verb)
            verb.set_defaults(run=module.run)
    return parser


def _attach_negative_values(words: Sequence[str]) -> list[str]:
    """Join `--directions -45,45` with `=`, since argparse takes such a value for an option."""
    joined: list[str] = []
    for word in words:
        negative_list = word[:1] == "-" and word[1:2].isdigit() and ("," in word or ":" in word)
        if negative_list and joined and joined[-1].startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _inputs(args: argparse.Namespace) -> list[Path]:
    """Every file that an argument other than the output may name."""
    given = (value for name, value in vars(args).items() if name != "output")
    words = (word for value in given for word in (value if isinstance(value, list) else [value]))
    # Unlike Path's, these two take any text without an error.
    paths = (os.path.expanduser(w) for w in words if isinstance(w, str | Path))  # noqa: PTH111
    return [file for path in filter(os.path.exists, paths) for file in recording_files(Path(path))]


def _own_the_process() -> None:
    # The matrices are small: BLAS threads would spin, and `threads` sets the parallelism instead.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A terminated verb cleans up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # Numba's many objects are never garbage. Searching them is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a verb. Bad input gives one message and status 1."""
    words = _attach_negative_values(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        _own_the_process()
    logging.basicConfig(format="robobss: %(message)s")
    try:
        args = _parser(words[0] if words else None).parse_args(words)
        with sparing(_inputs(args)):
            args.run(args)
    except (InputError, OSError) as error:
        print(f"robobss: {explain(error)}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        if (library := str(error.name).partition(".")[0]) not in DESKTOP:
            raise
        print(f"robobss: This needs {library}, which {GET_DESKTOP}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
