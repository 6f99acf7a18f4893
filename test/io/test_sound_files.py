import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from robobss_ros.cli.main import main
from robobss_ros.errors import InputError
from robobss_ros.io.recordings import group_recordings, open_recording
from robobss_ros.settings import Settings

AUDIO = np.random.default_rng(0).integers(-9999, 9999, (32000, 11)).astype(np.float32) / 32768


def read(paths, *span):
    return open_recording(paths, Settings(), *span)


@pytest.mark.parametrize("name", ["PCM_16.flac", "PCM_24.WAV", "PCM_32.wav", "FLOAT.wav"])
def test_a_part_reads_exactly(tmp_path, name):
    soundfile.write(tmp_path / name, AUDIO[:, :4], 16000, name.split(".")[0])
    recording = read(tmp_path / name, 0.5, 1.5)
    assert [len(block) for block in recording.blocks(7000)] == [7000, 7000, 2000]
    assert np.array_equal(recording.read(), AUDIO[8000:24000, :4])
    assert not recording.warnings


def test_mono_files_are_one_array_and_their_folder_sorts_by_number(tmp_path):
    paths = [tmp_path / f"mic{channel}.wav" for channel in range(11)]
    for path, signal in zip(paths, AUDIO.T, strict=True):
        soundfile.write(path, signal, 16000, "FLOAT")
    assert group_recordings(paths) == [paths]
    assert np.array_equal(read(paths).read(), AUDIO)
    assert np.array_equal(read(tmp_path).read(), AUDIO)
    assert "order given" in read(sorted(paths)).warnings[0]
    soundfile.write(paths[1], AUDIO[:16000, 1], 16000)
    assert "first 1.00 s" in read(paths).warnings[0]
    soundfile.write(paths[1], AUDIO[:, 1], 48000)
    with pytest.raises(InputError, match="share a rate"):
        read(paths)


@pytest.mark.parametrize("name", ["cut.wav", "cut.flac", "cut.rf64", "cut.w64", "cut.aiff"])
def test_a_truncated_file_gives_what_it_holds_and_says_how_much(tmp_path, name):
    path = tmp_path / name
    soundfile.write(path, AUDIO[:, :4], 16000, "PCM_24")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    recording = read(path)
    audio = recording.read()
    assert 12000 < len(audio) == recording.samples <= 19200
    assert np.array_equal(audio, AUDIO[: len(audio), :4])
    assert f"{recording.duration:.2f} s" in recording.warnings[0]


def test_what_holds_no_audio_is_refused(tmp_path):
    soundfile.write(tmp_path / "empty.wav", AUDIO[:0], 16000)
    soundfile.write(tmp_path / "short.wav", AUDIO, 16000)
    for name in ("text.wav", "samples.raw"):
        (tmp_path / name).write_text("not audio")
    for name, cause in [
        ("missing.wav", "does not exist"),
        ("empty.wav", "no audio"),
        ("text.wav", "not a sound file"),
        ("samples.raw", "no header"),
        ("", "neither a bag"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)
    with pytest.raises(InputError, match=r"lasts 2\.00 s"):
        read(tmp_path / "short.wav", 3)


def with_length_of(path, samples, audio, **options):
    """A file that holds `audio`, under the header of its first `samples`."""
    soundfile.write(path, audio[:samples], 16000, **options)
    stated = path.read_bytes()
    soundfile.write(path, audio, 16000, **options)
    path.write_bytes(stated + path.read_bytes()[len(stated) :])
    return path


@pytest.mark.parametrize("stated", [0, 8000])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "AIFF", "CAF", "AU"])
def test_a_header_that_states_too_little_loses_nothing(tmp_path, container, subtype, stated):
    path = with_length_of(tmp_path / "a", stated, AUDIO[:, :4], format=container, subtype=subtype)
    recording = read(path, 0.25)
    assert np.array_equal(recording.read(), AUDIO[4000:, :4])
    assert not stated or "states 0.50 s, but 2.00 s follow" in recording.warnings[0]


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x80000000, 0x7FFFF000])
def test_a_piped_wav_is_whole_at_any_length(tmp_path, size):
    path = tmp_path / "a.wav"
    soundfile.write(path, AUDIO[:, :4], 16000)
    content = path.read_bytes()
    path.write_bytes(content[:40] + size.to_bytes(4, "little") + content[44:])
    assert (read(path).samples, read(path).warnings) == (32000, [])
    with path.open("r+b") as file:  # a sparse file
        file.seek(44 + 40_000 * 16000 * 8)
        file.write(content[44:])
    assert np.array_equal(read(path, 40_000).read(), AUDIO[:, :4])


@pytest.mark.parametrize(
    "tail", [b"LIST\5\0\0\0INFO.\0id3 \2\0\0\0..", b"TAG" + bytes(125), b"ID3\4" + bytes(5000), b""]
)
@pytest.mark.parametrize(("samples", "channels"), [(1000, 4), (1001, 1)])
def test_tags_and_padding_after_the_samples_are_not_audio(tmp_path, tail, samples, channels):
    path = tmp_path / "a.wav"
    soundfile.write(path, AUDIO[:samples, :channels], 16000, "PCM_U8")
    path.write_bytes(path.read_bytes() + tail)
    assert (read(path).samples, read(path).warnings) == (samples, [])


def test_flac_is_whole_without_a_length_and_a_short_one_is_said(tmp_path):
    path = tmp_path / "a.flac"
    soundfile.write(path, AUDIO[:, :4], 16000)
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(4) + content[26:])
    assert (np.array_equal(read(path).read(), AUDIO[:, :4]), read(path).warnings) == (True, [])
    path.write_bytes(content[:22] + (8000).to_bytes(4, "big") + content[26:])
    assert "0.50 s, so the last 7" in read(path).warnings[0]


def test_mp3_of_unstated_length_and_chained_ogg_say_what_is_not_read(tmp_path):
    fading = np.r_[AUDIO[:, 0], np.zeros(64000)]
    for name in ("a.mp3", "a.ogg", "b.ogg"):
        soundfile.write(tmp_path / name, np.roll(fading, -4000), 16000)
        assert (read(tmp_path / name).samples, read(tmp_path / name).warnings) == (96000, [])
    mp3 = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(mp3[mp3.index(mp3[:2], 100) :])  # less its Xing frame
    with (tmp_path / "a.ogg").open("ab") as file:
        file.write((tmp_path / "b.ogg").read_bytes())
    for name in ("a.mp3", "a.ogg"):
        assert "of the file is not read" in read(tmp_path / name).warnings[0]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_surround_sound_is_refused_and_channels_without_an_order_are_read(tmp_path):
    tones = 0.2 * np.sin(2 * np.pi * np.arange(16000)[:, None] * np.arange(200, 800, 100) / 16000)
    soundfile.write(tmp_path / "a.wav", tones, 16000)
    soundfile.write(tmp_path / "plain.ogg", tones, 16000)
    outputs = ["a.ogg", "a.opus", "-mapping_family", "255", "plain.opus"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", "a.wav", *outputs], cwd=tmp_path, check=True)
    for suffix in ("ogg", "opus"):
        with pytest.raises(InputError, match="changed their order"):
            read(tmp_path / f"a.{suffix}")
        spectra = abs(np.fft.rfft(read(tmp_path / f"plain.{suffix}").read(), 16000, axis=0))
        assert spectra.argmax(axis=0).tolist() == list(range(200, 800, 100))


def test_check_tells_silent_microphones_from_a_muted_device(tmp_path, capsys):
    for gains, cause in (([1, 0, 0, 0, 0, 1], "sound on channels 0, 5"), ([0] * 6, "mixer")):
        soundfile.write(tmp_path / "a.wav", AUDIO[:, :6] * gains, 16000)
        main(["check", str(tmp_path / "a.wav"), "--array", "respeaker_usb"])
        said = capsys.readouterr().out
        assert (cause in said, "mixer" in said) == (True, cause == "mixer")
