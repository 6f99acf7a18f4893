import subprocess
import sys

import pytest

from robobss_ros.cli.main import main
from robobss_ros.cli.warmup import verdict
from robobss_ros.microphones.arrays import read_array
from robobss_ros.pipeline import Pipeline, warmup
from robobss_ros.settings import Settings

AFTER_WARM_UP = """
import gc
from numba.core.dispatcher import Dispatcher
from robobss_ros.evaluation.simulation.dialogue import dialogue
from robobss_ros.pipeline import Pipeline, warmup
from robobss_ros.settings import Settings

def compiled():
    kernels = [each for each in gc.get_objects() if type(each).__mro__[1:2] == (Dispatcher,)]
    return {(each.__name__, form) for each in kernels for form in each.signatures}

scene = dialogue(0, 12, driving=True)
warmup.compile_kernels()
before = compiled()
pipeline = Pipeline(Settings(microphones=tuple(scene.microphones.ravel())), 16000, 4, False, True)
for time, reading in scene.motion.readings():
    pipeline.move(time, reading)
outputs = [pipeline.push(block) for block in (scene.mixture * [1, 0.5, 1, 1]).reshape(-1, 256, 4)]
assert before and any(output.utterances for output in outputs)
print(sorted(name for name, _ in compiled() - before))
"""


def test_compiles_and_measures_on_the_users_array(capsys):
    assert main(["warmup", "--array", "respeaker_usb", "--method", "gss", "--block", "0.064"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert warmup.kernels_cached()
    assert lines[1] == "4 microphones at 16000 Hz, in blocks of 64 ms"
    name, load = lines[3].split()[:2]
    assert name == "gss"
    assert float(load.removesuffix("%")) > 0


def test_nothing_is_left_to_compile_when_people_speak_to_a_driving_robot():
    """A kernel that the rehearsal missed would stall a node for seconds."""
    said = subprocess.run([sys.executable, "-c", AFTER_WARM_UP], capture_output=True, text=True)
    assert said.stdout.split() == ["[]"], said.stderr


def test_the_rehearsal_is_taken_for_two_talkers():
    """Otherwise kernels would stay uncompiled, and the load would be that of silence."""
    audio = warmup.rehearsal(read_array("respeaker_usb"), 3, 16000)
    pipeline = Pipeline(Settings().updated({"array": "respeaker_usb"}), 16000, 4)
    assert pipeline.push(audio).talkers.tracks.any(0).sum() == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--channels 1", "2 to 32"),
        ("--channels 4 --array respeaker_usb", "either"),
        ("--block nan", "0.002 to 1"),
        ("--channels 2 --directions 0,90,180", "cannot separate"),
    ],
)
def test_bad_options_are_refused_before_compiling(capsys, words, cause):
    assert main(["warmup", *words.split()]) == 1
    captured = capsys.readouterr()
    assert cause in captured.err
    assert not captured.out


def test_an_overload_names_the_remedy():
    assert [verdict(load)[:8] for load in (0.1, 0.6, 1.2)] == ["fits", "tight", "too slow"]
    assert "lighter method" in verdict(1.2)
