import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from ctypes.util import find_library
from multiprocessing import get_context

import numpy as np
import pytest

from benchmarks.rigs import VirtualCard
from robobss_ros.errors import InputError
from robobss_ros.io.device_list import Device, capture_format
from robobss_ros.io.devices import Capture
from robobss_ros.io.pcm import AudioFormat
from robobss_ros.microphones.presets import PRESETS
from robobss_ros.settings import Settings

needs_portaudio = pytest.mark.skipif(not find_library("portaudio"), reason="needs libportaudio2")
AUDIO = np.random.default_rng(0).integers(1, 9999, (48000, 8)).astype(np.float32) / 32768


def in_fresh_process(function, *arguments):
    """ALSA reads its configuration once per process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result(60)


def file_device(folder, form, audio):
    """An ALSA device that delivers `audio` as fast as it is read."""
    (folder / "in.raw").write_bytes(form.encode(audio))
    (folder / "alsa.conf").write_text(
        "pcm.default { type null }\n"
        'pcm.ReSpeaker { type file slave.pcm { type null } file "/dev/null" '
        f'infile "{folder / "in.raw"}" format "raw" hint {{ show on }} }}'
    )
    return {"ALSA_CONFIG_PATH": str(folder / "alsa.conf")}


def capture_blocks(environment, settings, count):
    os.environ.update(environment)
    with closing(Capture(settings, 0.016)) as capture:
        return [capture.read(10) for _ in range(count)]


@needs_portaudio
def test_a_preset_finds_its_device_and_the_map_picks_channels(tmp_path):
    form = AudioFormat(16000, 6, "S24LE")
    environment = file_device(tmp_path, form, AUDIO[:, :6])
    settings = Settings(device="respeaker_usb", input_format="S24_3LE", channel_map="4,1")
    blocks = in_fresh_process(capture_blocks, environment, settings, 100)
    assert blocks[0].format == AudioFormat(16000, 2, "S24LE")
    assert np.array_equal(np.concatenate([block.audio for block in blocks]), AUDIO[:25600, [4, 1]])


@needs_portaudio
def test_the_verbs_list_and_check_a_device(tmp_path):
    audio = AUDIO[:, :6] * [1, 1, 1, 0, 1, 0] - 0.1525
    environment = os.environ | file_device(tmp_path, AudioFormat(16000, 6, "S32LE"), audio)

    def robobss(*words):
        command = [sys.executable, "-m", "robobss_ros", *words]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    listed = robobss("devices").stdout
    assert all(word in listed for word in ("ReSpeaker", "44100", "S24LE", "respeaker_usb"))
    checked = robobss("check", "--array", "respeaker_usb", "--end", "1").stdout
    assert "Faulty microphones in 1.0 s at 16000 Hz: 2." in checked
    assert "dead" in checked.splitlines()[3]
    missing = robobss("check", "--device", "nothing")
    assert (missing.returncode, "The devices are: ReSpeaker" in missing.stderr) == (1, True)


def capture_through_unplugging(folder):
    form = AudioFormat(48000, 8)
    (folder / "in.raw").write_bytes(form.encode(AUDIO))
    card = VirtualCard(folder, form)
    os.environ.update(card.environment)
    card.plug()
    settings = Settings(device="array", input_rate=48000, input_channels=8, input_format="S16LE")
    try:
        with closing(Capture(settings, 0.016)) as capture:
            blocks = [capture.read(15)]
            player = card.play(folder / "in.raw")
            while player.poll() is None or blocks[-1].audio.any():
                blocks.append(capture.read(5))
            blocks += [capture.read(5) for _ in range(20)]
            card.unplug()
            while not capture.problem:
                time.sleep(0.05)
            while capture.read(0):
                pass
            card.plug()
            after = capture.read(15)
            return blocks, after, time.time_ns(), capture.problem, capture.events
    finally:
        card.unplug()


@needs_portaudio
@pytest.mark.skipif(not shutil.which("pulseaudio"), reason="needs pulseaudio")
def test_real_time_capture_is_exact_and_survives_unplugging(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")  # short, since it holds a socket
    blocks, after, now, problem, events = in_fresh_process(capture_through_unplugging, folder)
    audio = np.concatenate([block.audio for block in blocks])
    assert np.array_equal(audio[audio.any(axis=1)], AUDIO)
    assert np.median(np.diff([block.stamp for block in blocks])) == pytest.approx(16e6, rel=0.003)
    assert blocks[-1].stamp < after.stamp < now
    assert (problem, events["reopens"]) == ("", 1)


def test_the_wrong_firmware_is_named():
    with pytest.raises(InputError, match="6-channel firmware"):
        capture_format(Device(0, "ReSpeaker", 1, 16000), Settings(), PRESETS["respeaker_usb"])
