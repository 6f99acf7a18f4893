import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from benchmarks.rigs import EPOCH, Recorder
from robobss_ros.errors import InputError
from robobss_ros.io.bag_salvage import zstd
from robobss_ros.io.pcm import AudioFormat
from robobss_ros.io.recordings import open_recording, with_recorded_frames
from robobss_ros.settings import Settings

FORM = AudioFormat(16000, 4)
AUDIO = np.random.default_rng(0).integers(-9999, 9999, (256 * 1000, 4)).astype(np.float32) / 32768
SHORT = AUDIO[: 256 * 125]
ROS2, ROS1 = Recorder(), Recorder(ros1=True)
KINDS = ["mcap", "mcap storage", "mcap file", "sqlite3", "sqlite3 message", "ros1", "ros1 lz4"]


def at(seconds):
    return EPOCH + round(seconds * 1e9)


def entries(audio=SHORT, recorder=ROS2):
    return [recorder.info(FORM), *recorder.audio(audio, FORM)]


def write(folder, kind, audio):
    """The bag, and its storage file."""
    storage, _, compression = kind.partition(" ")
    if storage == "ros1":
        return [ROS1.write(folder / "a.bag", entries(audio, ROS1), compression=compression)] * 2
    bag = ROS2.write(folder / "a", entries(audio), storage, compression)
    return bag, next(bag.glob("a.*"))


def humble(recorder, path, messages):
    """A bag that holds no definitions of its types."""
    bag = recorder.write(path, messages, "sqlite3")
    with closing(sqlite3.connect(bag / f"{path.name}.db3")) as database, database:
        database.execute("DROP TABLE message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    return bag


def read(path, *span, **settings):
    return open_recording(path, Settings(**settings), *span)


@pytest.mark.parametrize("kind", [*KINDS, "ros1 bz2"])
def test_every_storage_reads_exactly_as_folder_and_as_file(tmp_path, kind):
    for path in write(tmp_path, kind, SHORT):
        recording = read(path)
        assert np.array_equal(recording.read(), SHORT)
        assert (recording.rate, recording.start_stamp, recording.warnings) == (16000, EPOCH, [])


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_bag_gives_what_it_holds_and_says_how_much(tmp_path, kind):
    bag, file = write(tmp_path, kind, AUDIO)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    recording = read(bag)
    assert 0.6 < recording.samples / len(AUDIO) < 0.8
    assert np.array_equal(recording.read(), AUDIO[: recording.samples])
    assert f"cut short or damaged; reading {recording.duration:.2f} s" in recording.warnings[0]
    file.write_bytes(file.read_bytes()[:60])
    with pytest.raises(InputError, match="no message"):
        read(bag)


def test_split_parts_join_in_numerical_order_and_a_missing_one_is_reported(tmp_path):
    bag = ROS2.write(tmp_path / "whole", entries())
    (bag / "whole.mcap").unlink()
    for index in range(11):
        part = ROS2.write(tmp_path / f"part_{index}", entries()[12 * index : 12 * index + 12])
        shutil.copy(part / f"{part.name}.mcap", bag)
    assert np.array_equal(read(bag).read(), SHORT)
    assert np.array_equal(read(sorted(bag.glob("*.mcap"))).read(), SHORT)
    (bag / "part_10.mcap").unlink()
    assert "119 of 125 messages" in read(bag).warnings[0]


def test_lost_messages_are_gaps_in_their_place(tmp_path):
    messages = entries()
    del messages[51:54]
    recording = read(ROS2.write(tmp_path / "a", messages), 0.5, 1.5)
    expected = SHORT.copy()
    expected[50 * 256 : 53 * 256] = 0
    assert np.array_equal(recording.read(), expected[8000:24000])
    assert [piece for piece in recording.pieces(16000) if isinstance(piece, int)] == [768]
    assert "0.05 s of audio is missing" in recording.warnings[0]


def test_a_humble_bag_without_definitions_reads_in_either_package(tmp_path):
    other = Recorder(mgonzs13=True)
    make, words = other.make, np.rint(SHORT * 32768).astype(np.int16).reshape(125, -1)
    nothing = {kind: np.zeros(0, kind) for kind in ("f4", "i4", "i1", "u1")}
    messages = []
    for index, block in enumerate(words):
        fields = nothing["f4"], nothing["i4"], block, nothing["i1"], nothing["u1"]
        data = make("audio_common_msgs/AudioData", *fields)
        audio = make(
            "audio_common_msgs/Audio", data, make("audio_common_msgs/AudioInfo", 8, 4, 16000, 256)
        )
        stamp = at(0.016 * index)
        messages.append(
            (stamp, "/audio", make("audio_common_msgs/AudioStamped", other.header(stamp), audio))
        )
    info = EPOCH, "/audio_info", audio.info
    bare = [(time, topic, message.audio.audio_data) for time, topic, message in messages]
    bags = (other, [info, *messages]), (other, [info, *bare]), (ROS2, entries())
    for number, (recorder, content) in enumerate(bags):
        recording = read(humble(recorder, tmp_path / f"bag{number}", content))
        assert (np.array_equal(recording.read(), SHORT), recording.warnings) == (True, [])


@pytest.mark.parametrize("storage", ["humble", "mcap", "ros1"])
@pytest.mark.parametrize("driver", ["odas_ros", "naoqi_driver", "naoqi_driver, front first"])
def test_other_drivers_messages_carry_their_own_format(tmp_path, driver, storage):
    recorder, messages = Recorder(ros1=storage == "ros1"), []
    for stamp, block in zip(map(at, np.arange(125) * 0.016), np.split(SHORT, 125), strict=True):
        header, data = recorder.header(stamp), np.frombuffer(FORM.encode(block), np.uint8)
        if driver == "odas_ros":
            kind = "audio_utils/AudioFrame" if recorder.ros1 else "audio_utils_msgs/AudioFrame"
            message = recorder.make(kind, header, "signed_16", 4, 16000, 256, data)
            messages.append((stamp, "/sss", message))
        else:
            order = [2, 3, 0, 1] if "front" in driver else [0, 1, 2, 3]
            fields = (
                np.uint8([3, 5, 0, 2])[order],
                data.view("<i2").reshape(-1, 4)[:, order].ravel(),
            )
            message = recorder.make("naoqi_bridge_msgs/AudioBuffer", header, 16000, *fields)
        messages.append((stamp, "/raw", message))
    path = tmp_path / ("a.bag" if recorder.ros1 else "a")
    bag = (
        humble(recorder, path, messages) if storage == "humble" else recorder.write(path, messages)
    )
    assert (np.array_equal(read(bag).read(), SHORT), read(bag).warnings) == (True, [])


def test_stamps_that_stall_and_catch_up_add_no_silence(tmp_path):
    messages = entries()
    for number in range(41, 71):
        sent = at(1.12 + number / 1e5)
        messages[number] = sent, *messages[number][1:]
        messages[number][2].header = ROS2.header(sent)
    messages[71] = at(1.136), *messages[71][1:]
    recording = read(ROS2.write(tmp_path / "a", messages))
    assert (np.array_equal(recording.read(), SHORT), recording.warnings) == (True, [])


def test_two_publishers_and_a_topic_per_channel_are_named(tmp_path):
    twice = read(ROS2.write(tmp_path / "a", entries() + entries()))
    assert "several nodes published /audio/audio_stamped" in twice.warnings[-1]
    mono, messages = AudioFormat(16000, 1), []
    for topic in ("/audio", "/audio/channel0", "/audio/channel1"):
        messages += [(time, topic, each.audio) for time, _, each in ROS2.audio(SHORT[:, 0], mono)]
    bag = ROS2.write(tmp_path / "b", messages)
    given = {"input_rate": 16000, "input_channels": 1, "input_format": "S16LE"}
    for topic in ("", "/audio", "channel1"):
        with pytest.raises(InputError, match="one topic per channel"):
            read(bag, input_topic=topic, array="respeaker_usb", **given)
    assert np.array_equal(read(bag, input_topic="channel1", **given).read(), SHORT[:, :1])


def test_a_played_bags_unpacked_copy_is_not_read_again(tmp_path):
    bag, packed = write(tmp_path, "mcap file", SHORT)
    packed.with_suffix("").write_bytes(zstd.decompress(packed.read_bytes()))
    assert np.array_equal(read(bag).read(), SHORT)


def test_messages_still_in_sqlites_log_are_read(tmp_path):
    bag, file = write(tmp_path, "sqlite3", SHORT)
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript(
            "CREATE TABLE late AS SELECT * FROM messages WHERE id > 50;"
            "DELETE FROM messages WHERE id > 50; PRAGMA journal_mode=WAL;"
            "INSERT INTO messages SELECT * FROM late"
        )
        killed = shutil.copytree(bag, tmp_path / "killed")
    assert np.array_equal(read(killed).read(), SHORT)


def test_the_format_is_never_guessed(tmp_path):
    bare = ROS2.write(tmp_path / "bare", entries()[1:])
    with pytest.raises(InputError, match="input_format"):
        read(bare, input_rate=16000, input_channels=4)
    given = read(bare, input_rate=16000, input_channels=4, input_format="S16LE")
    assert np.array_equal(given.read(), SHORT)
    late = ROS2.write(tmp_path / "late", [(at(1), *ROS2.info(FORM)[1:]), *entries()[1:]])
    assert np.array_equal(read(late).read(), SHORT)
    with pytest.raises(InputError, match="format:=wave"):
        read(ROS2.write(tmp_path / "mp3", [ROS2.info(FORM, "mp3"), *entries()[1:]]))
    change = at(1.001), *ROS2.info(AudioFormat(48000, 2))[1:]
    changing = read(ROS2.write(tmp_path / "changing", [*entries(), change]))
    assert np.array_equal(changing.read(), SHORT[: 62 * 256])
    assert "changes from" in changing.warnings[0]


def test_a_real_ros1_bag(shared):
    path = shared / "files" / "ros1_audio_without_info.bag"
    recording = read(path, input_rate=22050, input_channels=1, input_format="S16LE")
    audio = recording.read()[:, 0]
    assert recording.duration == pytest.approx(12.1, abs=0.05)
    assert np.corrcoef(audio[1:], audio[:-1])[0, 1] > 0.5


def test_the_stamped_twin_is_preferred_and_other_choices_are_asked_for(tmp_path):
    twin = [(time, "/audio/audio", message.audio) for time, _, message in entries()[1:]]
    bag = ROS2.write(tmp_path / "a", entries() + twin)
    assert read(bag).topic == "/audio/audio_stamped"
    assert np.array_equal(read(bag, input_topic="audio/audio").read(), SHORT)
    mono = AudioFormat(22050, 1)
    voice = [ROS2.info(mono, namespace="/tts"), *ROS2.audio(SHORT[:, :1], mono, 8000, "/tts")]
    bag = ROS2.write(tmp_path / "b", entries() + voice)
    with pytest.raises(InputError, match="input_topic"):
        read(bag)
    times, blocks, rates = zip(
        *read(bag, loudspeaker_topic="tts/audio_stamped").played(), strict=True
    )
    assert times == pytest.approx(np.arange(4) * 8000 / 22050)
    assert (np.array_equal(np.concatenate(blocks), SHORT[:, :1]), set(rates)) == (True, {22050})


@pytest.mark.parametrize("recorder_ahead", [0, 1000])
def test_motion_and_flags_fall_on_the_audios_timeline(tmp_path, recorder_ahead):
    speeds, none = np.array([2.0]), np.zeros(0)
    joints = ROS2.make(
        "sensor_msgs/JointState", ROS2.header(at(1.2)), ["wheel"], none, speeds, none
    )
    extra = [
        (at(0.75), "/cmd_vel", ROS2.twist(0.4)),
        (at(0.8), "/teleop/cmd_vel", ROS2.twist(9.0)),
        (at(1.3), "/joint_states", joints),
        (at(1.5), "/speaking", ROS2.make("std_msgs/Bool", True)),
    ]
    shifted = [(time + recorder_ahead * 10**9, *rest) for time, *rest in entries() + extra]
    bag = ROS2.write(tmp_path / "a", shifted)
    recording = read(bag, 0.5, speaking_topic="speaking")
    readings = list(recording.motion().readings())
    assert [time for time, _ in readings] == pytest.approx([0.25, 0.7])
    assert (readings[0][1].speeds["linear_x"], readings[1][1].speeds) == (0.4, {"wheel": 2.0})
    assert recording.speaking() == [(1.0, True)]
    assert read(bag, motion_topics="none").motion() is None


def test_positions_come_from_the_bags_static_transforms(tmp_path):
    def link(parent, child, x, yaw):
        shift = ROS2.make("geometry_msgs/Vector3", x, 0.0, 0.0)
        turn = ROS2.make("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))
        pose = ROS2.make("geometry_msgs/Transform", shift, turn)
        return ROS2.make("geometry_msgs/TransformStamped", ROS2.header(0, parent), child, pose)

    links = [
        link("base", "head", 1.0, np.pi / 2),
        link("head", "a", 0.1, 0),
        link("head", "b", -0.1, 0),
    ]
    static = EPOCH, "/tf_static", ROS2.make("tf2_msgs/TFMessage", links)
    recording = read(ROS2.write(tmp_path / "a", [static, *entries()]))
    settings = with_recorded_frames(Settings(microphone_frames="b,a", frame_id="base"), recording)
    assert settings.microphones == pytest.approx([1, -0.1, 0, 1, 0.1, 0])
    with pytest.raises(InputError, match="does not connect 'c'"):
        with_recorded_frames(Settings(microphone_frames="a,c", frame_id="base"), recording)
