"""Install from a wheel, a git URL and with colcon, and run each read-only, away from the checkout.

It installs the last commit. Run it with ROS 2 sourced and as root, which the read-only mounts need.
`--prepare` is the part that needs the network; the rest can then run without one.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import table, write_results

CHECKOUT = Path(__file__).parents[1]
JOB = "robobss separate scene/mix.wav --array matrix_creator --method gss --overwrite -o out"


def shell(script, folder, env=None):
    """Run `script` in bash, and return its output and how long it took."""
    began = time.perf_counter()
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{script}\nfailed:\n{done.stdout}{done.stderr}")
    return done.stdout, time.perf_counter() - began


def environments():
    """One with nothing of this shell's Python or ROS, and one with its ROS but not the checkout."""
    own = {key: value for key, value in os.environ.items() if "BOOTSTRAP" not in key}
    bare = {k: v for k, v in own.items() if k not in ("PYTHONPATH", "AMENT_PREFIX_PATH")}
    paths = own.get("PYTHONPATH", "").split(":")
    return bare, own | {"PYTHONPATH": ":".join(p for p in paths if p and Path(p) != CHECKOUT)}


def prepare(folder):
    bare, ros = environments()
    folder.mkdir(parents=True)
    shell(f"git clone -q '{CHECKOUT}' source", folder)
    for name in ("wheel", "git"):
        shell(f"'{sys.executable}' -m venv {name}", folder, bare)
    shell(
        "wheel/bin/pip wheel -q --no-deps ./source\nwheel/bin/pip install -q $(ls *.whl)[desktop]",
        folder,
        bare,
    )
    shell('git/bin/pip install -q "robobss_ros[desktop] @ git+file://$PWD/source"', folder, bare)
    shell(
        f"'{sys.executable}' -m colcon build --base-paths source --install-base colcon", folder, ros
    )
    shell("rm -rf source build log", folder)


def check(folder, name, activate, env):
    work = folder / f"work-{name}"
    work.mkdir(exist_ok=True)
    env = env | {"XDG_CACHE_HOME": str(work / "cache")}

    def run(script):
        protected = f"mount --bind -o ro ../{name} ../{name}; . ../{name}/{activate}; {script}"
        return shell(f"unshare --mount bash -ec '{protected}'", work, env)

    run(f"! touch ../{name}/probe && [[ $(command -v robobss) == {folder / name}/* ]]")
    run("robobss demo --prepare -o .")
    first, second = run(JOB)[1], run(JOB)[1]
    demo = "needs ROS"
    if name == "colcon":
        lines = run("robobss demo")[0].splitlines()
        how = "`ros2 launch`" if any("[launch]" in line for line in lines) else "`robobss-node`"
        demo = (
            next(line for line in lines if line.startswith("Heard")).split(",")[0] + f", by {how}"
        )
    return [name, f"{first:.1f}", f"{second:.1f}", demo]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the installs")
    parser.add_argument("--prepare", action="store_true", help="only install")
    args = parser.parse_args()
    folder = args.folder.absolute()
    if not folder.exists():
        prepare(folder)
    if args.prepare:
        return
    bare, ros = environments()
    rows = [check(folder, name, "bin/activate", bare) for name in ("wheel", "git")]
    rows.append(check(folder, "colcon", "local_setup.bash", ros))
    write_results(
        "installs",
        "Installs",
        "Each install is mounted read-only, with its source deleted and an empty kernel cache. "
        f"The job is `{JOB}` on the demo's scene. The pip installs have no ROS.",
        table(["Install", "First job, compiling (s)", "Second job (s)", "`robobss demo`"], rows),
        arguments="FOLDER",
    )


if __name__ == "__main__":
    main()
