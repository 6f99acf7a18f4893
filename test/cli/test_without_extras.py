"""A robot has no simulator and no plots."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from robobss_ros.cli.failures import DESKTOP

ROOT = Path(__file__).parents[2]
WITHOUT = f"""
import json, sys
sys.modules.update(dict.fromkeys({DESKTOP}))
from robobss_ros.cli.main import main
for words in json.loads(sys.argv[1]):
    print(words[0], main(words), file=sys.stderr)
"""


def test_verbs_that_need_the_extra_say_how_to_get_it_and_the_others_run(tmp_path):
    audio, out = tmp_path / "in.wav", tmp_path / "out"
    soundfile.write(audio, np.random.default_rng(0).normal(0, 0.01, (16000, 6)), 16000)
    given = [audio, "--array=respeaker_usb", "-o"]
    runs = [
        ["separate", *given, out, "--method=delay_sum", "--directions=0"],
        ["locate", *given, tmp_path],
        ["report", out, "-o", tmp_path / "report.html"],
        ["reproduce", "adaptive-step", "-o", tmp_path / "paper"],
    ]
    command = [sys.executable, "-c", WITHOUT, json.dumps(runs, default=str)]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    assert "separate 0" in said and (tmp_path / "directions.csv").exists()
    for ending in ("locate 0", "report 1", "reproduce 1"):
        assert f"`scripts/install --desktop`.\n{ending}" in said


def test_the_extra_is_what_a_robot_goes_without():
    robot, desktop = (
        subprocess.check_output([sys.executable, ROOT / "scripts/requirements.py", *x], text=True)
        for x in ([], ["desktop"])
    )
    assert {line.split(">")[0] for line in desktop.removeprefix(robot).split()} == set(DESKTOP)
    assert not any(library in robot for library in DESKTOP)
