import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from robobss_ros.ego_noise.model import NoiseModel, check_replaceable
from robobss_ros.errors import InputError

LINE = np.array([[0, 0, 0], [0.1, 0, 0.0]])
EXCERPTS = tuple(np.random.default_rng(0).normal(size=(2, 2000, 2)).astype(np.float32))
MODEL = NoiseModel(8000, ("still", "drive"), EXCERPTS, {"linear_x": np.array([0, 0.4])}, LINE)


@pytest.fixture
def path(tmp_path):
    MODEL.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, header=(), **arrays):
    with np.load(path) as archive:
        members = dict(archive)
    text = json.dumps(json.loads(members["header"].tobytes()) | dict(header))
    np.savez(path, **members | {"header": np.frombuffer(text.encode(), np.uint8)} | arrays)


def test_a_model_comes_back_as_it_was_saved(path):
    model = NoiseModel.load(path)
    assert (model.rate, model.channels, model.states) == (8000, 2, ("still", "drive"))
    np.testing.assert_array_equal(model.excerpts, EXCERPTS)
    np.testing.assert_array_equal(model.positions, LINE)
    assert model.speeds["linear_x"].tolist() == [0, 0.4]
    assert [model.mask(text).tolist() for text in ("", "Drive")] == [[True, True], [False, True]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": {"version": 2}}, "format version 2"),
        ({"header": {"format": "other"}}, "no noise model"),
        ({"header": {"channels": 3, "positions": None}}, "another shape"),
        ({"header": {"states": ["a,b", "c"]}}, "state name"),
        ({"excerpt_0": np.array([{}], object)}, "holds object"),
        ({"excerpt_1": np.full((2000, 2), np.nan, np.float32)}, "not audio"),
        ({"excerpt_1": np.zeros((2000, 2), np.float32)}, "not audio"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(path, changes, cause):
    rewrite(path, **changes)
    with pytest.raises(InputError, match=cause):
        NoiseModel.load(path)


def test_a_truncated_model_is_refused(path):
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        NoiseModel.load(path)


def test_a_declared_terabyte_is_refused_before_allocating(path):
    with zipfile.ZipFile(path) as archive:
        header = archive.read("header.npy")
    huge = io.BytesIO()
    description = {"descr": "<f4", "fortran_order": False, "shape": (2**37, 2)}
    np.lib.format.write_array_header_1_0(huge, description)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", header)
        archive.writestr("excerpt_0.npy", huge.getvalue())
    with pytest.raises(InputError, match="past the limit"):
        NoiseModel.load(path)


def test_a_model_fits_only_its_own_rate_and_array():
    MODEL.check_fits(8000, 2, LINE[:, ::-1] + 1)  # the same array, mounted another way
    for given, cause in [
        ((16000, 2), "8000 Hz"),
        ((8000, 4), "2 micro"),
        ((8000, 2, 2 * LINE), "sp"),
    ]:
        with pytest.raises(InputError, match=cause):
            MODEL.check_fits(*given)


def test_only_a_model_may_be_replaced(path, tmp_path):
    check_replaceable(path)
    np.savez(tmp_path / "thesis.npz", results=np.ones(3))
    with pytest.raises(InputError, match="left alone"):
        check_replaceable(tmp_path / "thesis.npz")


def test_damaged_bytes_give_the_same_model_or_a_refusal(path):
    rng, whole, refused = np.random.default_rng(0), path.read_bytes(), 0
    structure = np.r_[:600, len(whole) // 2 : len(whole) // 2 + 400, len(whole) - 250 : len(whole)]
    for _ in range(400):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.choice(structure, 2)] = rng.integers(256, size=2)
        path.write_bytes(content)
        try:
            np.testing.assert_array_equal(NoiseModel.load(path).excerpts, EXCERPTS)
        except InputError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("field", ["version", "rate", "channels", "states", "speeds", "positions"])
def test_a_header_field_of_any_wrong_kind_is_refused(path, field):
    for value in ["text", -1, 1e999, 10**400, [[]], [1, 2], {"a": None}, {"a": [1, "b"]}, True]:
        rewrite(path, {field: value})
        with pytest.raises(InputError):
            NoiseModel.load(path)


def test_a_model_that_release_0_1_trained_opens_whole():
    """Its `robobss train` wrote the file from a simulated motor. Never write it again."""
    model = NoiseModel.load(Path(__file__).with_name("format_1.npz"))
    assert (model.rate, model.states) == (16000, ("linear_x_0.4", "still"))
    assert {name: row.tolist() for name, row in model.speeds.items()} == {"linear_x": [0.4, 0]}
    assert model.positions.tolist() == [[0, 0.05, 0], [0, -0.05, 0]]
    assert [
        (audio.shape, hashlib.sha256(audio.tobytes()).hexdigest()[:16]) for audio in model.excerpts
    ] == [((12800, 2), "7107f0a8d2f682f9"), ((16000, 2), "d1be939a2b782891")]
