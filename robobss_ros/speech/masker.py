"""One talker's mask, and whether they speak, from what their beamformers give.

The network never sees a microphone, only powers and cosines that mean the same on any array.
One of its inputs is the adaptive beamformer that its own earlier masks have shaped, and it was
trained in that loop (as in Shen, Zhang and Wang's ARiSE, Interspeech 2025).
"""

from typing import Any

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import (
    TINY,
    aligned_zeros,
    load,
    log,
    maximum,
    minimum,
    spread,
    sqrt,
    store,
)
from robobss_ros.speech.bands import BANDS, GROUPS, TOKENS, pool
from robobss_ros.speech.layers import (
    FULL_BAND,
    TRUNK_LAYERS,
    band_masks,
    blank_state,
    dense,
    trunk,
)
from robobss_ros.speech.weights import Weights

LAYERS, CHANNELS, FEATURES = TRUNK_LAYERS + 3, 48, 16

# Rows of a talker's powers in each bin. y is the adaptive output, and N its interference.
OUTPUT = 0  # |y|²
SUPERDIRECTIVE = 1  # the fixed superdirective output's power
DELAY_SUM = 2
AGREEMENT = 3  # the real part of y times the superdirective output's conjugate
POSTERIOR_SNR = 4  # |y|² over what N passes
WHITENED = 5  # zᴴN⁻¹z
WHITENED_DIRECT = 6  # its part along the direction's steering vector
DIFFUSE_DIRECT = 7  # the same part of zᴴΓ⁻¹z, for a diffuse field's coherence Γ
DIRECTIVITY = 8
RIVALS_OUTPUT = 9  # the other talkers' |y|² together
RIVALS_DIRECT = 10  # the highest of their DIFFUSE_DIRECT
TALKER_ROWS = 11
# Rows of the powers that all talkers share, in each band.
HEARD, DEREVERBERATED, DIFFUSE, USUAL = range(4)


@kernel
def _log_ratio(above: Any, below: Any) -> Any:
    return minimum(maximum(log(above) - log(below), -9), 9) / 3


@kernel
def _features(
    own: np.ndarray, shared: np.ndarray, level: float, channels: int, placed: bool, out: np.ndarray
) -> None:
    for g in range(GROUPS):
        y, z = load(own, (OUTPUT, g)) + TINY, load(shared, (DEREVERBERATED, g))
        fixed, whitened = load(own, (SUPERDIRECTIVE, g)) + TINY, load(own, (WHITENED, g)) + TINY
        snr, diffuse = load(own, (POSTERIOR_SNR, g)), load(shared, (DIFFUSE, g))
        directivity = 0.5 * log(load(own, (DIRECTIVITY, g))) if placed else spread(-1.0)
        for row, feature in enumerate(
            (
                0.25 * minimum(maximum(log(y) - level, -14), 12),
                minimum(maximum(log(y) - load(shared, (USUAL, g)), -10), 10) / 3,
                _log_ratio(y, z),
                _log_ratio(fixed, z),
                2 * minimum(load(own, (DELAY_SUM, g)) / z, 2) - 1,
                load(own, (AGREEMENT, g)) / (sqrt(y) * sqrt(fixed)),
                _log_ratio(snr, spread(1.0)),
                2 * minimum(snr / whitened, 1) - 1,
                _log_ratio(whitened, spread(channels)),
                2 * minimum(load(own, (DIFFUSE_DIRECT, g)) / diffuse, 1) - 1,
                2 * minimum(load(own, (WHITENED_DIRECT, g)) / whitened, 1) - 1,
                _log_ratio(load(own, (RIVALS_OUTPUT, g)) + 0.03 * y, y),
                2 * minimum(load(own, (RIVALS_DIRECT, g)) / diffuse, 1),
                2 * _log_ratio(load(shared, (HEARD, g)), z),
                directivity,
                spread(4 / min(channels, 8) - 1),
            )
        ):
            store(out, (row, g), feature)


@kernel
def _estimate(
    features: np.ndarray, weights: Weights, states: np.ndarray, full_band: np.ndarray
) -> tuple[np.ndarray, float]:
    x = trunk(features, weights, states, full_band)
    speaks = dense(full_band[0], weights[TRUNK_LAYERS + 1])[0, 0]
    masks = np.empty((2, BANDS), np.float32)
    for head in range(2):
        masks[head] = band_masks(x, features, weights[TRUNK_LAYERS + 2 * head])
    return masks, 1 / (1 + np.exp(-speaks))


class Masker:
    """Follows one talker from frame to frame, 16 ms apart."""

    def __init__(self, weights: Weights, spans: np.ndarray) -> None:
        self._weights, self._spans = weights, spans
        self._states = np.stack([blank_state(TOKENS, CHANNELS)] * 2)
        self._full_band = blank_state(1, FULL_BAND)
        self._lanes = aligned_zeros(FEATURES, GROUPS)
        self.features = self._lanes.reshape(FEATURES, BANDS)

    def push(
        self, powers: np.ndarray, shared: np.ndarray, level: float, channels: int, placed: bool
    ) -> tuple[np.ndarray, float]:
        """Two (BANDS,) masks, and the probability of speech.

        The first mask is the gain for the adaptive output. The second is the talker's share of
        the whitened frame, which shows them even while the beamformer misses them.
        `powers` is (TALKER_ROWS, bins), and `shared` (4, GROUPS, LANES) with its usual `level`.
        """
        _features(pool(powers, self._spans), shared, level, channels, placed, self._lanes)
        return self.estimate(self.features)

    def estimate(self, features: np.ndarray) -> tuple[np.ndarray, float]:
        """As `push`, from the frame's (FEATURES, BANDS) `features`."""
        return _estimate(features, self._weights, self._states, self._full_band)
