from pathlib import Path

import numpy as np
import pytest

import robobss_ros
from robobss_ros.errors import InputError
from robobss_ros.speech import detector, weights


def flipped(good):
    return good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]


@pytest.mark.parametrize("damage", [None, lambda good: b"", lambda good: good[:9999], flipped])
def test_missing_or_damaged_weights_give_one_clear_error(damage, tmp_path, monkeypatch):
    if damage:
        good = (weights.FOLDER / "detector.npz").read_bytes()
        (tmp_path / "detector.npz").write_bytes(damage(good))
    monkeypatch.setattr(weights, "FOLDER", tmp_path)
    with pytest.raises(InputError, match=r"detector\.npz .*damaged\. Install robobss_ros again"):
        weights.shipped.__wrapped__("detector", detector.LAYERS)


def test_the_weights_of_another_network_are_refused():
    with pytest.raises(InputError, match="damaged"):
        weights.shipped("masker", detector.LAYERS)


def test_all_weights_together_are_under_a_megabyte_and_hold_no_pickle():
    files = list(Path(robobss_ros.__file__).parent.rglob("*.npz"))
    assert 5e5 < sum(file.stat().st_size for file in files) < 1e6
    for file in files:
        assert all(array.dtype != object for array in np.load(file, allow_pickle=False).values())
