import numpy as np
import pytest
import soundfile
import yaml

from robobss_ros.cli.main import main
from robobss_ros.errors import InputError
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.io import device_list
from robobss_ros.microphones.arrays import load_array
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.inspection import Inspection
from robobss_ros.microphones.presets import PRESETS, presets_for
from robobss_ros.settings import Settings
from robobss_ros.settings.parameter_file import read_parameter_file

RATE = 16000
SQUARE, LINE = (
    load_array(Settings(array=name, mounting=(yaw,))).positions
    for name, yaw in (("respeaker_usb", 130.0), ("ps3_eye", -40.0))
)


@pytest.fixture(scope="module")
def takes():
    """Someone in front and on the left, as the square's four channels and then the line's."""
    microphones = np.r_[SQUARE, LINE]
    return [
        simulate([Talker("john", azimuth, height=0.4)], 3, microphones=microphones).mixture
        for azimuth in (0, 90)
    ]


def set_up(folder, takes, *options):
    for name, audio in zip(("front", "left"), takes, strict=True):
        soundfile.write(folder / f"{name}.wav", audio, RATE)
    recordings = ["--front", folder / "front.wav", "--left", folder / "left.wav"]
    return main(["check", *map(str, [*recordings, "-o", folder / "robot.yaml", *options])])


@pytest.mark.parametrize(
    ("preset", "wiring"),
    [
        ("respeaker_usb", [0, 1, 2, 3]),
        ("respeaker_usb", [0, 3, 2, 1]),
        ("respeaker_usb", [1, 0, 2, 3]),
        ("ps3_eye", [4, 5, 6, 7]),
    ],
    ids=["turned", "mirrored", "swapped", "line"],
)
def test_the_written_file_puts_each_channel_where_its_microphone_is(
    tmp_path, takes, preset, wiring
):
    given = [audio[:, wiring] * [1, -1, 0.5, 1] for audio in takes]
    assert set_up(tmp_path, given, "--array", preset, "--set", "frame_id=1e3") == 0
    settings = Settings().updated(read_parameter_file(tmp_path / "robot.yaml"))
    truth = np.r_[SQUARE, LINE][wiring][list(settings.channel_map) or slice(None)]
    np.testing.assert_allclose(load_array(settings).positions, truth, atol=0.004)
    text = (tmp_path / "robot.yaml").read_text()
    assert 'frame_id: "1e3"' in text
    assert "channel_map" not in yaml.safe_load(text)["/**"]["ros__parameters"]


def test_no_file_is_written_on_a_guess_or_over_another(tmp_path, takes, capsys):
    front, left = (audio[:, :4] for audio in takes)
    hum = np.random.default_rng(0).normal(0, 0.01, (len(left), 1)).repeat(4, axis=1)
    hum += np.random.default_rng(1).normal(0, 0.003, hum.shape)
    for given, array, cause in (
        ([front, front], "respeaker_usb", "degrees apart, not 90"),
        ([front, hum], "respeaker_usb", "nobody was heard on the robot's left"),
        ([front, left], "", "give --array"),
    ):
        assert set_up(tmp_path, given, "--array", array) == 1
        assert cause in capsys.readouterr().err
        assert not (tmp_path / "robot.yaml").exists()
    (tmp_path / "robot.yaml").write_text("mine")
    assert set_up(tmp_path, [front, left], "--array", "respeaker_usb") == 1
    assert (tmp_path / "robot.yaml").read_text() == "mine"
    assert set_up(tmp_path, [front, left], "--array", "respeaker_usb", "--overwrite") == 0


@pytest.mark.parametrize(
    ("channels", "positions"),
    [(0, 100 * SQUARE), (0, 10 * SQUARE), (0, SQUARE / 10), (4, SQUARE)],
    ids=["centimetres", "ten times", "a tenth", "a square's for a line"],
)
def test_wrong_positions_fit_in_no_order(takes, channels, positions):
    blocks = np.array_split(np.concatenate(takes, dtype=np.float32), 46)
    for order in ([0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3]):
        inspection = Inspection([blocks], RATE, [channels + m for m in order], Array(positions))
        assert inspection.order() == "No order fits: check the positions and units."


def test_each_preset_says_where_x_points(capsys):
    assert main(["devices", "--presets"]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert lines[1] == "x points towards channel 3, and y towards channel 4"
    assert sum(line.startswith("x points") for line in lines) == len(PRESETS)


NAMES = {
    "ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:1,0)": ["respeaker_usb"],
    "reSpeaker XVF3800 4-Mic Array: USB Audio (hw:2,0)": ["respeaker_xvf3800"],
    "ReSpeaker Lite: USB Audio (hw:3,0)": [],
    "nanoSHARC micArray16 UAC2.0: USB Audio (hw:4,0)": ["minidsp_uma16"],
    "micArray RAW SPK: USB Audio (hw:5,0)": ["minidsp_uma8"],
}


def test_a_preset_opens_its_own_device_and_names_the_right_one_for_another(monkeypatch):
    devices = [device_list.Device(n, name, 16, RATE) for n, name in enumerate(NAMES)]
    monkeypatch.setattr(device_list, "list_devices", lambda: devices)
    for name, presets in NAMES.items():
        assert presets_for(name) == presets
        for preset in presets:
            assert device_list.find_device(PRESETS[preset].device, preset).name == name
    for remedy in ("respeaker_xvf3800", "a geometry file"):
        del devices[0]
        for name in ("ReSpeaker", devices[0].name):
            with pytest.raises(InputError, match=f"no respeaker_usb; set array to {remedy}"):
                device_list.find_device(name, "respeaker_usb")
