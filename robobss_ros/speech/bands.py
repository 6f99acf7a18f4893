"""The bands in which the networks hear, whatever the rate and the frame length."""

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import LANES, load, log, mean, spread, store
from robobss_ros.dsp.stft import Framing

_WIDTHS = np.repeat([15.625, 31.25, 62.5, 187.5], [96, 48, 32, 16])
"""In hertz, up to 8 kHz. The narrow ones resolve a low voice's harmonics."""
BANDS = len(_WIDTHS)
GROUPS = BANDS // LANES
TOKENS = 32
"""A network takes neighbouring bands together, as this many tokens."""
_LEVEL_SECONDS = 1.5
_LEVEL_GROUPS = 9  # up to 3 kHz, which every rate has


class Bands:
    """Which bins of a `framing` make up each band.

    Attributes:
        spans: (BANDS, 2) each band's first bin and the one after its last.
        centres: (BANDS,) each band's middle bin.
        of_bins: (bins,) each bin's band.
        present: (BANDS,) bool: the band lies under half the rate.
    """

    def __init__(self, framing: Framing) -> None:
        edges = np.rint(np.r_[0, np.cumsum(_WIDTHS)] * framing.frame / framing.rate).astype(int)
        first = np.minimum(edges[:-1], framing.bins - 1)
        self.spans = np.stack([first, np.clip(edges[1:], first + 1, framing.bins)], axis=1)
        self.present = edges[1:] < framing.bins
        self.centres = (self.spans.sum(1) - 1) // 2
        self.of_bins = np.searchsorted(first, np.arange(framing.bins), "right") - 1


def level_rate(frames: int, seconds: float) -> float:
    """How fast the usual level follows the `frames`-th frame, with frames `seconds` apart."""
    return max(1 / frames, seconds / _LEVEL_SECONDS)


@kernel
def pool(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The mean of (rows, bins) `values` in each band, as (rows, GROUPS, LANES)."""
    out = np.empty((len(values), BANDS), np.float32)
    for band in range(BANDS):
        first, after = np.uint64(spans[band, 0]), np.uint64(spans[band, 1])
        share = np.float32(1) / np.float32(after - first)
        for row in range(len(values)):
            out[row, band] = share * values[row, first]
        for f in range(first + np.uint64(1), after):
            for row in range(len(values)):
                out[row, band] += share * values[row, f]
    return out.reshape(len(values), GROUPS, LANES)


@kernel
def follow_level(power: np.ndarray, rate: float, usual: np.ndarray) -> float:
    """Update each band's `usual` log power, and give its mean over the bands of speech.

    Levels reach a network only as differences from these, so the input's gain changes nothing.
    """
    total = spread(0.0)
    for g in range(GROUPS):
        level = load(usual, (g,))
        level += rate * (log(load(power, (g,))) - level)
        store(usual, (g,), level)
        if g < _LEVEL_GROUPS:
            total += level
    return mean(total) / _LEVEL_GROUPS
