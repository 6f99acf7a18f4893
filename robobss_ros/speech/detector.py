"""Whether anyone speaks, in which bands, and from which azimuths.

The trunk hears no geometry, so it serves any set of microphones and a single stream too. Its
masks weight each band's votes for the azimuths (mask-weighted steered response power: Wang, Zhang
and Wang, IEEE TASLP 2019), and a small network that treats all azimuths alike reads the result.
"""

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import LANES, load, mean, spread
from robobss_ros.dsp.stft import Framing
from robobss_ros.microphones.geometry import Array
from robobss_ros.speech.bands import BANDS, GROUPS, TOKENS
from robobss_ros.speech.detector_features import AZIMUTHS, FEATURES, VOTES
from robobss_ros.speech.layers import (
    FULL_BAND,
    TRUNK_LAYERS,
    add_dense,
    band_masks,
    blank_state,
    dense,
    lstm,
    relu,
    trunk,
)
from robobss_ros.speech.search import chosen_microphones, features_for
from robobss_ros.speech.weights import Weights, shipped

STEP_SECONDS = 0.032
LAYERS, CHANNELS, SECTIONS = TRUNK_LAYERS + 11, 32, 6
NEIGHBOURS = (-3, -1, 1, 3)
"""The azimuths that each one looks at, counted from it."""


def detector_framing(rate: int) -> Framing:
    """The frames that it was trained on: 64 ms, a step apart."""
    hop = round(STEP_SECONDS * rate)
    return Framing(rate, 2 * hop, hop, taper=1)


@kernel
def _detect(
    features: np.ndarray,
    weights: Weights,
    states: np.ndarray,
    full_band: np.ndarray,
    masks: np.ndarray,
) -> float:
    x = trunk(features, weights, states, full_band)
    for head in range(2):
        masks[head] = band_masks(x, features, weights[TRUNK_LAYERS + head])
    return 1 / (1 + np.exp(-dense(full_band[0], weights[TRUNK_LAYERS + 2])[0, 0]))


@kernel
def _look_around(y: np.ndarray, weights: np.ndarray) -> None:
    """Add to each azimuth what it makes of itself, its neighbours and the highest of all."""
    ring = np.empty((AZIMUTHS, len(NEIGHBOURS) + 2, CHANNELS), np.float32)
    highest = y[0].copy()
    for a in range(AZIMUTHS):
        for c in range(CHANNELS):
            highest[c] = max(highest[c], y[a, c])
    for a in range(AZIMUTHS):
        for k, offset in enumerate((0, *NEIGHBOURS)):
            other = (a + offset) % AZIMUTHS
            for c in range(CHANNELS):
                ring[a, k, c] = y[other, c]
        for c in range(CHANNELS):
            ring[a, -1, c] = highest[c]
    y += relu(dense(ring.reshape(AZIMUTHS, -1), weights))


@kernel
def _locate(
    votes: np.ndarray, masks: np.ndarray, context: np.ndarray, weights: Weights, state: np.ndarray
) -> np.ndarray:
    lanes, first = masks.reshape(2, GROUPS, LANES), TRUNK_LAYERS + 3
    pooled = np.empty((AZIMUTHS, SECTIONS, VOTES, 2), np.float32)
    for a, section, kind, head in np.ndindex(*pooled.shape):
        total = spread(0.0)
        for g in range(section * GROUPS // SECTIONS, (section + 1) * GROUPS // SECTIONS):
            total += load(votes, (g, a, kind)) * load(lanes, (head, g))
        pooled[a, section, kind, head] = mean(total) * (LANES / 4)
    y = relu(
        dense(pooled.reshape(AZIMUTHS, -1), weights[first]) + dense(context, weights[first + 1])
    )
    _look_around(y, weights[first + 2])
    add_dense(lstm(y, weights[first + 3], weights[first + 4], state), weights[first + 5], y)
    _look_around(y, weights[first + 6])
    return 1 / (1 + np.exp(-dense(y, weights[first + 7])[:, 0]))


class Detector:
    """Takes frames about `STEP_SECONDS` apart. Without an `array`, `azimuths` stays zero.

    Attributes:
        speaks: the probability that someone speaks in the latest frame.
        azimuths: (AZIMUTHS,) that of someone speaking from each, in the array's frame.
        masks: (2, BANDS) the share of speech in each band, and how well each shows its direction.
        microphones: the indices of those that it listens to.
    """

    def __init__(self, framing: Framing, channels: int, array: Array | None = None) -> None:
        self._framing, self._array = framing, array
        self._weights = shipped("detector", LAYERS)
        self._states = np.stack([blank_state(TOKENS, CHANNELS)] * 2)
        self._full_band, self._ring = blank_state(1, FULL_BAND), blank_state(AZIMUTHS, CHANNELS)
        self.speaks, self.azimuths = 0.0, np.zeros(AZIMUTHS, np.float32)
        self.masks = np.zeros((2, BANDS), np.float32)
        self._use(np.ones(channels, bool))

    def push(self, spectrum: np.ndarray, healthy: np.ndarray | None = None) -> None:
        """Take a (channels, bins) frame. Digital silence holds no speech, and teaches nothing."""
        if healthy is not None and healthy.tobytes() != self._healthy and healthy.any():
            self._use(healthy)
        spectrum = spectrum.take(self.microphones, 0)
        if not spectrum[:, 1:4].any():
            self.speaks, self.azimuths, self.masks[:] = 0.0, 0 * self.azimuths, 0
            return
        features, weights = self.features, self._weights
        features.push(spectrum)
        bands = features.bands.reshape(FEATURES, BANDS)
        self.speaks = _detect(bands, weights, self._states, self._full_band, self.masks)
        if features.located:
            context = self._full_band[0]
            self.azimuths = _locate(features.votes, self.masks, context, weights, self._ring)

    def speech_power(self, spectrum: np.ndarray, band_of: np.ndarray) -> float:
        """How much of the latest frame's (bins,) `spectrum` is speech, given each bin's band."""
        masked = spectrum * self.masks[0].take(band_of)
        return self.speaks * float(np.vdot(masked, masked).real)

    def turn(self, cells: int) -> None:
        """The array has turned left by so many azimuths. What is remembered stays in the room."""
        if cells:
            self._ring = np.roll(self._ring, -cells, 1)

    def _use(self, healthy: np.ndarray) -> None:
        self._healthy = healthy.tobytes()
        self.microphones = chosen_microphones(self._array, healthy)
        self.features = features_for(self._framing, self._array, self.microphones)
        self.azimuths = 0 * self.azimuths


def stride_of(framing: Framing) -> tuple[int, Framing]:
    """Every how many frames of another `framing` make a step, and the framing of those frames."""
    stride = max(round(STEP_SECONDS * framing.rate / framing.hop), 1)
    hop = stride * framing.hop
    return stride, Framing(framing.rate, framing.frame, hop, delay=2 * hop)
