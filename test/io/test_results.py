"""What a run may replace, and what it may read."""

import os

import numpy as np
import pytest
import soundfile

from robobss_ros.cli.main import main
from robobss_ros.io.result_folder import ResultFolder, describe_input

AUDIO = np.random.default_rng(0).uniform(-0.1, 0.1, (4000, 4))
CHEAP = ["--method", "delay_sum", "--array", "pepper", "--directions", "30,150"]


def robobss(*words):
    return main([str(word) for word in words])


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path):
    """Change one byte in the middle, and leave the file's size and time as they were."""
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(status.st_size // 2)
        file.write(b"!")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda out: edit(out / "source_0.wav"),
        lambda out: (out / "utterances" / "1.wav").rename(out / "utterances" / "stop.wav"),
        lambda out: (out / "utterances" / "best" / "notes.txt").write_text("mine"),
        lambda out: (out / "run.json").write_text(
            (out / "run.json").read_text().replace("{", '{"room": "lab",', 1)
        ),
    ],
)
def test_any_edit_to_a_result_is_kept(tmp_path, change):
    def run():
        folder = ResultFolder(tmp_path, {"settings": {}})
        with folder.writing(False, []) as staging:
            (staging / "source_0.wav").write_bytes(bytes(3 << 20))
            (staging / "utterances" / "best").mkdir(parents=True)
            (staging / "utterances" / "1.wav").write_text("speech")
        return folder.kept

    assert (run(), run()) == (None, None)
    change(tmp_path)
    edited = sorted(snapshot(tmp_path).values())
    assert sorted(snapshot(run()).values()) == edited


def test_an_input_that_changed_in_the_middle_is_another(tmp_path):
    (tmp_path / "a.wav").write_bytes(bytes(3 << 20))
    before = describe_input(tmp_path / "a.wav")
    edit(tmp_path / "a.wav")
    assert describe_input(tmp_path / "a.wav") != before


def mono_files(folder, stem):
    for channel, signal in enumerate(AUDIO.T):
        soundfile.write(folder / f"{stem}{channel}.wav", signal, 16000)


def test_results_are_not_read_as_microphones(tmp_path, capsys):
    mono_files(tmp_path, "mic")
    assert robobss("separate", tmp_path, "-o", tmp_path, *CHEAP) == 0
    first = soundfile.read(tmp_path / "source_1.wav")[0]
    assert robobss("separate", tmp_path, "-o", tmp_path, *CHEAP) == 0
    assert np.array_equal(soundfile.read(tmp_path / "source_1.wav")[0], first)
    assert not (tmp_path / "earlier").exists()
    assert robobss("separate", *sorted(tmp_path.glob("*.wav")), "-o", tmp_path / "a", *CHEAP) == 1
    assert "earlier run" in capsys.readouterr().err
    assert robobss("separate", tmp_path, "-o", tmp_path / "a", *CHEAP) == 0
    assert robobss("separate", tmp_path / "a", "-o", tmp_path / "b", *CHEAP) == 1
    assert "holds results" in capsys.readouterr().err
    (tmp_path / "run.json").unlink()
    assert robobss("separate", tmp_path, "-o", tmp_path / "a", *CHEAP) == 1
    assert "may be results" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "separate in -o in",
        "separate in -o link --overwrite",
        "separate a.wav -o out --motion out/speech.csv --overwrite",
        "separate out/utterances/a.wav -o out --overwrite",
        "export a.wav -o a.wav --overwrite",
        "export in -o in/source_1.wav --overwrite",
    ],
)
def test_no_input_is_ever_written(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    for folder in ("in", "out/utterances"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "link").symlink_to("in")
    mono_files(tmp_path / "in", "source_")
    for name in ("a.wav", "out/utterances/a.wav"):
        soundfile.write(name, AUDIO, 16000)
    (tmp_path / "out" / "speech.csv").write_text("time,angular_z\n0,0\n1,0\n")
    before = snapshot(tmp_path)
    assert robobss(*command.split(), *CHEAP * command.startswith("separate")) == 1
    assert "is an input" in capsys.readouterr().err
    assert snapshot(tmp_path) == before
