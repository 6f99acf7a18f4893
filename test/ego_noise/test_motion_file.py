import numpy as np
import pytest

from robobss_ros.ego_noise import motion_file
from robobss_ros.ego_noise.motion_file import read_motion
from robobss_ros.errors import InputError

CLEAN = "time,linear_x,angular_z,state\n0,0,0,idle\n1.5,0.4,0,drive\n3.25,0.4,-0.8,turn\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
SAVED = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title and empty rows": "Run 3,,,\n\n" + CLEAN.replace("\n", "\n,,,\n"),
    "case, spaces and units": "Time (s), Linear.X [m/s], Angular Z, STATE\n"
    + "".join(ROWS).upper(),
    "row of units": HEADER + "s,m/s,rad/s,\n" + "".join(ROWS),
    "a message's field names": CLEAN.replace("linear_", "twist.linear.").replace(
        "angular_", "/odom/twist/twist/angular/"
    ),
    "newest first": HEADER + "".join(ROWS[::-1]),
    "index and remarks": f",{HEADER[:-1]},note\n" + "".join(f"7,{row[:-1]},ok\n" for row in ROWS),
}


@pytest.fixture
def read(tmp_path):
    def from_content(content):
        path = tmp_path / "motion.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_motion(path)

    return from_content


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_files_as_spreadsheets_save_them_read_as_the_clean_file(read, text):
    motion = read(text)
    assert motion.time.tolist() == [0, 1.5, 3.25]
    assert {name: column.tolist() for name, column in motion.columns.items()} == {
        "linear_x": [0, 0.4, 0.4],
        "angular_z": [0, 0, -0.8],
    }
    assert motion.labels == ("idle", "drive", "turn")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        (HEADER, "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("1.5", "#REF!"), "line 3 has the time '#REF!'"),
        (CLEAN.replace("-0.8", "(0.8)"), r"line 4 has '\(0.8\)' under angular_z"),
        (CLEAN.replace(".", ","), "more cells than the header"),
        (CLEAN.replace("time", "time (frames)"), "time is in 'frames'"),
        (CLEAN.replace("angular_z", "angular_z [deg]"), "angular_z is in 'deg'.*rad/s"),
        (HEADER + "s,ft/s,rad/s,\n" + ROWS[0], "linear_x is in 'ft/s'"),
        ("time,angular_z (rad/s)\ns,deg/s\n0,1", "in rad/s and in deg/s"),
        (CLEAN.replace("angular_z", "Linear X"), "twice"),
        ("time,linear_x,arm\n0,0,50 %", "'50 %' under arm"),
        ('time,linear_x,arm\n0,0,"0,5"', "'0,5' under arm"),
        ("time,note\n0,hello\n", "neither speeds nor states"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "head",
    [
        "time (ms),linear_x (cm/s),angular_z (deg/s),elbow (rpm)",
        "Time [milliseconds],Linear X [cm / sec],Angular Z [°/s],Elbow [RPM]",
        "time_ms,linear_x_cm_s,imu.angular_velocity.z degrees per second,elbow(rpm)",
        "time,linear_x,angular_z,elbow\nms,cm/s,dps,rpm",
        "time (ms),linear_x,angular_z,elbow\n\n,(cm/s),[deg/s],rpm",
    ],
)
def test_units_are_converted_wherever_they_are_named(read, head):
    ((time, reading),) = read(f"{head}\n1500,40,90,30\n").readings()
    assert time == 1.5
    assert reading.speeds == pytest.approx(
        {"linear_x": 0.4, "angular_z": np.pi / 2, "elbow": np.pi}
    )


def test_names_that_only_resemble_a_twists_stay_as_they_are(read):
    names = ["time_step", "linear_acceleration_x", "accel_linear_x", "angular_z_error"]
    assert [*read(f"time,{','.join(names)}\n0,1,2,3,4\n").columns] == names


def test_a_huge_file_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(motion_file, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than"):
        read(CLEAN)


def test_the_last_row_still_holds_after_a_late_start(read):
    late = read(CLEAN).shifted(-60)
    late.check_overlap(10, "audio")
    assert late.labels[-1] == "turn" and late.time[-1] == 0


def test_damaged_files_give_ordered_finite_motion_or_a_refusal(read):
    rng, accepted = np.random.default_rng(0), 0
    pieces = [*(bytes([b]) for b in b',;\t\n\r"\0\xff-.e ('), b"1e999", b"nan", b"time", b""]
    for _ in range(400):
        content = bytearray(CLEAN.encode())
        for at in rng.integers(len(content), size=rng.integers(1, 4)):
            content[at : at + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        try:
            motion = read(bytes(content))
        except InputError:
            continue
        accepted += 1
        assert np.isfinite(motion.time).all() and (np.diff(motion.time) >= 0).all()
        assert not any(np.isinf(column).any() for column in motion.columns.values())
    assert 20 < accepted < 380
