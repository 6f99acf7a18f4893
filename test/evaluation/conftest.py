from dataclasses import replace

import pytest
import soundfile

from robobss_ros.cli.main import main
from robobss_ros.evaluation.simulation.dialogue import HOME, say, stage
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, ring, towards
from robobss_ros.evaluation.simulation.speech import calls, sentences


@pytest.fixture(scope="session")
def pair():
    """Two talkers for 5 s, and a robot that drives off after 2."""
    return simulate(
        [Talker("john", 30), Talker("cori", 150)],
        5,
        microphones=ring(4),
        room=Room(reverberation=0.15),
        drives=[Drive(2), Drive(3, 0.4)],
        snr=10,
        calibration=[Drive(3), Drive(3, 0.4)],
    )


@pytest.fixture(scope="session")
def pair_folder(pair, tmp_path_factory):
    return pair.write(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="session")
def leaky(pair):
    """Each talker with some of the mixture, in the opposite order to the references."""
    return pair.images[::-1, :, 0].T + 0.2 * pair.mixture[:, 1:3]


@pytest.fixture
def robobss(capsys):
    """Run the command, and give its status, output and messages."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def write_streams(tmp_path):
    def write(streams, name="run"):
        (tmp_path / name).mkdir()
        for k, stream in enumerate(streams.T):
            soundfile.write(tmp_path / name / f"source_{k}.wav", stream, 16000, "FLOAT")
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def talk():
    """Two people take four turns in 9 s, one a call and one an interruption. The robot stands."""
    john, cori = towards(40, 1.5, 0.3), towards(200, 1.5, 0.3)
    lines = [
        say(0, sentences("john")[3], 0.5, john),
        say(1, calls("cori")[1], 3.5, cori),
        say(0, sentences("john")[1], 5.0, john),
        say(1, sentences("cori")[5], 6.2, cori),
    ]
    return stage(lines, 9, microphones=ring(4), room=replace(HOME, reverberation=0.15))


@pytest.fixture(scope="session")
def talk_folder(talk, tmp_path_factory):
    return talk.write(tmp_path_factory.mktemp("talk"))


@pytest.fixture(scope="session")
def talk_run(talk_folder, tmp_path_factory):
    """The streams and utterances of `talk`."""
    folder = tmp_path_factory.mktemp("talk_run")
    options = "--method=gss", f"--array={talk_folder / 'array.yaml'}", "--directions=40,200"
    main(["separate", str(talk_folder / "mix.wav"), f"-o={folder}", "--utterances", *options])
    return folder
