"""Moving averages over a spectrogram."""

import numpy as np

from robobss_ros.dsp.jit import kernel


def smoothed(values: np.ndarray, bins: int, frames: int) -> np.ndarray:
    """The float32 mean of (bins, frames) `values` over that many neighbours on either side.

    The edge values stand in for what lies beyond them. This is `ndimage.uniform_filter` with
    mode "nearest", in a ninth of the time.
    """
    values = np.require(values, np.float32, ["C", "W"])
    means = np.empty_like(values)
    _smooth(values, bins, frames, means)
    return means


@kernel
def _smooth(values: np.ndarray, bins: int, frames: int, means: np.ndarray) -> None:
    count, length = values.shape
    share = 1 / ((2 * bins + 1) * (2 * frames + 1))
    column = np.zeros(length)  # a running sum, in doubles so that a loud bin leaves no trace
    padded = np.empty(length + 2 * frames, np.float32)
    for f in range(-2 * bins, count):
        entering, leaving = values[min(max(f + bins, 0), count - 1)], values[max(f - bins, 0)]
        for t in range(length):
            column[t] += entering[t]
        if f < 0:
            continue
        middle, mean = padded[frames:], means[f]
        for t in range(length):
            middle[t] = column[t] * share
            column[t] -= leaving[t]
            mean[t] = 0
        for t in range(frames):
            padded[t], middle[length + t] = middle[0], middle[length - 1]
        for shift in range(2 * frames + 1):
            shifted = padded[shift:]
            for t in range(length):
                mean[t] += shifted[t]
