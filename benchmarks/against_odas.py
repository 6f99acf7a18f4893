"""CPU per extra second of audio, `robobss separate` beside ODAS.

    python -m benchmarks.against_odas ODASLIVE

Each command runs on a short and a long recording, so that start-up drops out of the difference.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.measure import ROBOBSS, run, table, write_results
from benchmarks.odas import odas_command
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import background

SECONDS, AZIMUTHS = 15, (45, 135)
ROWS = (
    ("gss", True, 40),
    ("ghdss", True, 40),
    ("delay_sum", True, 40),
    ("gss", False, 20),
    ("auto", False, 8),
)
"""The method, whether it is given the directions, and how many scenes make the long recording."""
ODAS_SCENES = 8


def per_second(commands: list[list[object]], scenes: int, repeats: int) -> float:
    """Milliseconds of CPU per extra second, from the least time of a short and a long command."""
    times = np.min([[run(command).cpu for command in commands] for _ in range(repeats)], axis=0)
    return 1000 * (times[1] - times[0]) / ((scenes - 1) * SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("odas", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    scene = simulate([Talker("john", AZIMUTHS[0]), Talker("cori", AZIMUTHS[1])], SECONDS)
    audio = scene.mixture * (0.03 / scene.mixture.std())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scene.write(folder)

        def odas(scenes: int, given: bool) -> list[object]:
            (place := folder / f"odas-{scenes}").mkdir(exist_ok=True)
            repeated, azimuths = np.tile(audio, (scenes, 1)), AZIMUTHS if given else ()
            return odas_command(args.odas, repeated, scene.microphones, azimuths, place)

        def robobss(scenes: int, method: str, given: bool) -> list[object]:
            if not (path := folder / f"{scenes}.wav").exists():
                soundfile.write(path, np.tile(audio, (scenes, 1)), scene.rate, "PCM_24")
            options = ["--method", method, "--array", folder / "array.yaml", "--overwrite"]
            options += ["--directions", ",".join(map(str, AZIMUTHS))] * given
            return [*ROBOBSS, "separate", path, "-o", folder / "out", *options]

        peer = {
            given: per_second([odas(n, given) for n in (1, ODAS_SCENES)], ODAS_SCENES, args.repeats)
            for given in (True, False)
        }
        rows = []
        for method, given, scenes in ROWS:
            commands = [robobss(n, method, given) for n in (1, scenes)]
            run(commands[0])  # compiles the kernels
            own = per_second(commands, scenes, args.repeats)
            figures = f"{own:.1f}", f"{peer[given]:.1f}", f"{own / peer[given]:.2f}"
            rows.append([f"`{method}`", "given" if given else "tracked", *figures])
        audio[:] = 0.003 * background(scene.microphones, len(audio), np.random.default_rng(0))
        for path in folder.glob("[0-9]*.wav"):
            path.unlink()
        idle = per_second([odas(n, False) for n in (1, ODAS_SCENES)], ODAS_SCENES, args.repeats)
        own = per_second([robobss(n, "auto", False) for n in (1, 20)], 20, args.repeats)
        rows.append(
            ["`auto`", "tracked, nobody speaks", f"{own:.1f}", f"{idle:.1f}", f"{own / idle:.2f}"]
        )
    write_results(
        "against_odas",
        "CPU beside ODAS",
        "Milliseconds of CPU per extra second of audio, for whole commands that read and write "
        "files: 8 microphones, two talkers in a simulated room. ODAS runs its localisation, "
        "tracking, GSS and post-filter; `robobss separate` reads 24-bit WAV and also watches the "
        "channels' health and lists the speech.",
        table(["`--method`", "Directions", "robobss", "ODAS", "Ratio"], rows),
        arguments="ODASLIVE",
    )


if __name__ == "__main__":
    main()
