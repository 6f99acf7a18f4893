import struct
import warnings
import zipfile

import numpy as np
import pytest

from robobss_ros.errors import InputError
from robobss_ros.microphones.arrays import load_array, read_array
from robobss_ros.microphones.channels import microphone_channels
from robobss_ros.microphones.geometry import Array, unit_vectors
from robobss_ros.microphones.presets import PRESETS
from robobss_ros.settings import Settings

POSITIONS = np.array([[0.05, 0, 0], [0, 0.04, 0], [-0.05, -0.04, 0]])
FREQUENCIES = np.linspace(0, 8000, 65)
ROWS = [", ".join(map(str, row)) for row in POSITIONS]
YAML = "microphones:\n" + "".join(f"  - [{row}]\n" for row in ROWS)
ODAS = (
    "raw: { fS = 48000; nChannels = 4; }\nmapping: { map: (4, 1, 2); }\n"
    f"general: {{ mics = ({', '.join(f'{{ mu = ({row}); }}' for row in ROWS)}); }};"
)
URDF = (
    '<robot><joint name="neck"><parent link="base"/><child link="head"/>'
    '<origin xyz="0 0 1" rpy="0 0 1.5707963268"/></joint>'
    + "".join(
        f'<joint><parent link="head"/><child link="m{m}"/>'
        f'<origin xyz="{row.replace(",", "")}"/></joint>'
        for m, row in enumerate(ROWS)
    )
    + "</robot>"
)
FRAMES = ("m0", "m1", "m2")


def hark_xml(points, config=""):
    rows = [f'<position x="{x}" y="{y}" z="{z}" id="{n}"/>' for n, (x, y, z) in enumerate(points)]
    return f"<hark_xml>{config}<positions>{''.join(reversed(rows))}</positions></hark_xml>"


def hark_members(gains=(1, 1, 1)):
    """Transfer functions of `POSITIONS`, with a loudspeaker's delay and each microphone's gain."""
    directions = np.radians([[azimuth, 0] for azimuth in range(0, 360, 30)])
    responses = Array(POSITIONS).steering(directions, FREQUENCIES) * np.c_[list(gains)]
    responses *= 5 * np.exp(-2j * np.pi * FREQUENCIES * 0.002)
    header = struct.pack("<32s32s3i", b"HARK1.3", b"complex", 2, 3, 65)
    config = "<config><samplingRate>16000</samplingRate></config>"
    members = {"source.xml": hark_xml(2 * unit_vectors(directions), config).encode()}
    for index, matrix in enumerate(responses):
        members[f"localization/tf{index:05d}.mat"] = header + matrix.astype("<c8").tobytes()
    return members


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"transferFunction/{name}", content)
    return path


TEXTS = {"a.yaml": YAML, "a.cfg": ODAS, "a.xml": hark_xml(POSITIONS), "a.urdf": URDF}


def test_the_nearer_microphone_leads():
    steering = Array(np.array([[1, 0.0343, 0], [1, -0.0343, 0]])).steering([np.pi / 2, 0], [2500])
    assert steering[:, 0] == pytest.approx([1j, -1j], abs=1e-6)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_every_format_gives_the_same_positions(tmp_path, name, encoding):
    path = tmp_path / name.upper()
    path.write_text(TEXTS[name], encoding, newline="\r\n")
    array = read_array(path, FRAMES, "head")
    assert array.positions == pytest.approx(POSITIONS)
    assert array.channel_map == ((3, 0, 1) if name == "a.cfg" else ())


def test_mounting_turns_the_array_as_a_urdf_joint_does(tmp_path):
    (tmp_path / "a.urdf").write_text(URDF)
    mounted = load_array(Settings(microphones=POSITIONS.ravel(), mounting=90))
    assert mounted.positions[0] == pytest.approx([0, 0.05, 0])
    from_base = read_array(tmp_path / "a.urdf", FRAMES, "base").positions
    assert from_base - [0, 0, 1] == pytest.approx(mounted.positions, abs=1e-9)
    on_edge = load_array(Settings(microphones=POSITIONS.ravel(), mounting="90,90,0"))
    assert on_edge.positions[:2] == pytest.approx(np.array([[0, 0, -0.05], [0.04, 0, 0]]))


def test_measured_functions_replace_the_free_field_at_any_frame_and_mounting(tmp_path):
    gains = np.array([1, 2, 0.5])
    path = write_zip(tmp_path / "a.zip", hark_members(gains))
    assert read_array(path).positions == pytest.approx(POSITIONS, abs=1e-3)
    finer = np.linspace(0, 8000, 513)
    measured = load_array(Settings(array=path, mounting=90)).steering(np.radians([152, 0]), finer)
    expected = Array(POSITIONS).steering(np.radians([60, 0]), finer) * np.c_[gains]
    expected /= np.sqrt(np.mean(gains**2))
    assert measured / measured[0] == pytest.approx(expected / expected[0], abs=1e-2)
    assert np.abs(measured) == pytest.approx(np.abs(expected), abs=1e-2)


def test_real_hark_functions_fit_a_head_sized_array(shared):
    array = read_array(shared / "files" / "hark_measured_tf.zip")
    assert (len(array.positions), 0.05 < array.aperture < 0.5) == (8, True)
    directions = np.radians([[azimuth, 31] for azimuth in range(0, 360, 5)])
    speech = np.linspace(300, 3000, 40)
    measured = array.steering(directions, speech)
    plane = Array(array.positions).steering(directions, speech)
    match = np.abs(np.einsum("dmf,emf->def", measured, plane.conj())).mean(axis=-1)
    assert np.median(np.abs((match.argmax(axis=1) - np.arange(72) + 36) % 72 - 36)) <= 2


def test_real_odas_files_read_and_agree_with_the_presets(shared):
    arrays = {path.stem: read_array(path) for path in (shared / "files" / "odas").glob("*.cfg")}
    assert len(arrays) == 14
    for preset, name in {
        "respeaker_usb": "respeaker_usb_4_mic_array",
        "respeaker_4_hat": "respeaker_4_mic_array",
        "respeaker_6_hat": "respeaker_6_mic_array",
        "matrix_creator": "matrix_creator",
        "matrix_voice": "matrix_voice",
        "minidsp_uma8": "minidsp",
        "ps3_eye": "pseye",
        "pepper": "pepper",
    }.items():
        ours, theirs = PRESETS[preset], arrays[name]
        assert ours.positions == pytest.approx(theirs.positions, abs=1e-4)
        assert microphone_channels(Settings(), ours, theirs.stream_channels) == list(
            theirs.channel_map
        )


def test_a_presets_map_applies_to_its_stream_and_not_to_picked_channels():
    array = read_array("ReSpeaker-USB")
    assert microphone_channels(Settings(loopback_channel=5), array, 6) == [1, 2, 3, 4]
    assert microphone_channels(Settings(), array, 4) == [0, 1, 2, 3]
    assert microphone_channels(Settings(loopback_channel=1), None, 3) == [0, 2]
    with pytest.raises(InputError, match="firmware"):
        microphone_channels(Settings(), array, 1)
    with pytest.raises(InputError, match="choose the right array"):
        microphone_channels(Settings(), array, 8)
    for channel_map in ("0,1,2,6", "1,1,2,3"):
        with pytest.raises(InputError, match="channel map"):
            microphone_channels(Settings(channel_map=channel_map), array, 6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("microphones: [[32, 0, 0], [-32, 0, 0]]", "millimetres"),
        ("microphones: [[0,032, 0, 0], [-0,032, 0, 0]]", "decimal points"),
        ("microphones: [[.nan, 0, 0], [0, 0, 0]]", "number"),
        ("microphones: [[0, 0, 0], [0, 0, 0]]", "one place"),
        ("microphones: [[0, 0, 0]]", "2 to 32"),
        (YAML + "chanel_map: [1, 2, 3]", "unknown key"),
        (YAML + "channel_map: [1, 2]", "one channel for each"),
        ("[" * 5000, "not valid YAML"),
        ("", "microphones:"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_array(tmp_path / "a.yaml")


def mutated(content, random):
    words = [
        b"",
        b"nan",
        b"1e999",
        b"1e300",
        b"-",
        b"[",
        b"(",
        b'"',
        b"\xff",
        b"\0",
        b"{}",
        b"!!x",
        b"0x",
    ]
    for _ in range(random.integers(1, 4)):
        start = random.integers(len(content) + 1)
        word = words[random.integers(len(words))] if random.random() < 0.7 else random.bytes(2)
        content = content[:start] + word + content[start + random.integers(6) :]
    return content


@pytest.mark.parametrize("name", [*TEXTS, "archive.zip", "member.zip"])
def test_a_mangled_file_is_refused_or_usable(tmp_path, name):
    random, path, members = np.random.default_rng(0), tmp_path / name, hark_members()
    whole = TEXTS[name].encode() if name in TEXTS else write_zip(path, members).read_bytes()
    refused = 0
    for _ in range(150):
        if name == "member.zip":
            member = list(members)[random.integers(2)]
            write_zip(path, members | {member: mutated(members[member], random)})
        else:
            path.write_bytes(mutated(whole, random))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                assert np.isfinite(
                    read_array(path, FRAMES, "base").steering([1, 0], FREQUENCIES)
                ).all()
        except InputError:
            refused += 1
    assert refused > 50


def test_a_key_left_empty_takes_its_default(tmp_path):
    (tmp_path / "a.yaml").write_text("microphones: [[0, 0, 0], [0.1, 0, 0]]\ndevice:\nrate:\n")
    array = read_array(tmp_path / "a.yaml")
    assert (array.device, array.rate) == ("", 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("microphones: [[0, 0, 0], [0,05, 0]]", "line 1 holds 05"),
        ("microphones: [[0, 0, 0], [0.1, 0, 0]]\nchannel_map: [1, 010]", "line 2 holds 010"),
        ("microphones: [[0, 0, 0], [0.1, 0, 0]]\nMicrophones: [[0, 0, 0], [1, 0, 0]]", "twice"),
    ],
)
def test_yaml_that_would_be_misread_is_refused(tmp_path, text, cause):
    (tmp_path / "array.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_array(tmp_path / "array.yaml")
