import numpy as np
import pytest
import soundfile

from robobss_ros.io.recordings import open_recording
from robobss_ros.microphones.rotation import ChannelRotation, find_rotation
from robobss_ros.pipeline import separate
from robobss_ros.settings import Settings

LEVELS = np.float32([1, 1, 1, 1, 1, 1, 0.001, 0.001])
ORDERED = np.random.default_rng(0).uniform(-0.1, 0.1, (16000, 8)).astype(np.float32) * LEVELS


@pytest.mark.parametrize("shift", range(8))
def test_the_silent_pair_is_found_wherever_the_stream_starts(shift):
    window = np.roll(ORDERED[:256], shift, axis=1)
    assert find_rotation(window) == -shift % 8
    window[:, (shift + 2) % 8] = 0
    assert find_rotation(window) == -shift % 8
    assert find_rotation(np.zeros((256, 8), np.float32)) is None


@pytest.mark.parametrize("size", [7, 256, 5000])
def test_the_order_is_restored_after_a_new_start_for_any_block_size(size):
    ordered = np.r_[ORDERED[:8192], np.zeros((300, 8), np.float32), ORDERED]
    delivered = np.r_[np.roll(ordered[:8192], 2, axis=1), np.roll(ordered[8192:], 5, axis=1)]
    rotation = ChannelRotation(16000, 8)
    parts = [rotation.push(delivered[n : n + size]) for n in range(0, len(delivered), size)]
    assert np.array_equal(np.concatenate([*parts, rotation.push(ordered[:0], True)]), ordered)


def test_files_and_the_engine_restore_the_order_unless_a_map_does(tmp_path):
    delivered = np.roll(ORDERED, 2, axis=1)
    soundfile.write(tmp_path / "a.wav", delivered, 16000, "FLOAT")
    recording = open_recording(tmp_path / "a.wav", Settings(array="respeaker_6_hat"))
    assert np.array_equal(recording.read(), ORDERED)
    given = {"array": "respeaker_6_hat", "method": "delay_sum", "directions": "30"}
    expected = separate(ORDERED, 16000, **given)
    assert expected.any()
    for mapped in ({}, {"channel_map": "2,3,4,5,6,7"}):
        assert np.array_equal(separate(delivered, 16000, **given, **mapped), expected)
