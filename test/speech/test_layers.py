import numpy as np
import pytest
from scipy.special import expit

from robobss_ros.dsp.stft import Framing
from robobss_ros.speech.bands import BANDS, Bands, pool
from robobss_ros.speech.layers import blank_state, dense, lstm
from robobss_ros.speech.weights import arranged

RNG = np.random.default_rng(0)


def random(*shape):
    return RNG.normal(0, 0.4, shape).astype(np.float32)


@pytest.mark.parametrize("rows", [1, 8, 11])
def test_a_dense_layer_is_a_product_and_a_bias(rows):
    x, matrix = random(rows, 7), random(8, 21)
    out = dense(x, arranged([matrix])[0])
    np.testing.assert_allclose(out[:, :21], x @ matrix[:-1] + matrix[-1], atol=1e-5)
    assert not out[:, 21:].any()


def test_the_lstm_follows_its_equations():
    forward, back = random(6, 128), random(33, 128)
    state, output, cell = blank_state(3, 32), np.zeros((3, 32)), 0
    for x in random(5, 3, 5):
        sums = x @ forward[:-1] + forward[-1] + output @ back[:-1] + back[-1]
        entry, forget, candidate, exit_ = np.split(sums, 4, axis=1)
        cell = expit(forget) * cell + expit(entry) * np.tanh(candidate)
        output = expit(exit_) * np.tanh(cell)
        np.testing.assert_allclose(lstm(x, *arranged([forward, back]), state), output, atol=1e-4)


@pytest.mark.parametrize(("rate", "frame"), [(16000, 1024), (48000, 3072), (16000, 4096)])
def test_bands_cover_the_same_frequencies_at_any_rate_and_frame(rate, frame):
    framing = Framing(rate, frame, frame // 4)
    hertz = pool(framing.frequencies[None].astype(np.float32), Bands(framing).spans).reshape(BANDS)
    np.testing.assert_allclose(hertz[[64, 144, -1]], [1000, 3025, 7900], atol=8)
