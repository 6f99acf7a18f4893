"""Streaming dereverberation by weighted prediction error (Nakatani and others, 2010).

Each frame loses what earlier frames predict of it: z = x − P·past. That is late reverberation, and
the steady tones of motors too. P minimises the weighted power of z over all frames so far.
"""

import numpy as np

from robobss_ros.dsp.hermitian import amplify, factorise, mean_diagonal, rescale, silence
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import LANES, aligned_zeros, conj, load, store

_LEAST_KEPT = 1e-6  # keeps denormals away
_CHUNK = 8  # frames summed at a time, whose stacks stay in the nearest cache
_LOADING = 1e-5  # relative to the diagonal, for channels that are nearly equal


@kernel
def _subtract_prediction(
    history: np.ndarray, now: int, lags: np.ndarray, predictor: np.ndarray, out: np.ndarray
) -> None:
    groups, slots, channels = history.shape[:3]
    for g in range(groups):
        for m in range(channels):
            rest = load(history, (g, now, m))
            for tap in range(len(lags) - 1):
                slot = (now - lags[tap]) % slots
                for n in range(channels):
                    rest -= load(predictor, (g, m, tap * channels + n)) * load(
                        history, (g, slot, n)
                    )
            store(out, (g, m), rest)


@kernel
def _accumulate(
    history: np.ndarray,
    weights: np.ndarray,
    now: int,
    lags: np.ndarray,
    keep: np.ndarray,
    stacks: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """Add the weighted outer products of the latest frames, each stacked under its past."""
    slots, channels = history.shape[:2]
    size, frames = stacks.shape[1:3]
    for t in range(frames):
        weight = load(weights, ((now - t) % slots,))
        for tap in range(len(lags)):
            slot = (now - t - lags[tap]) % slots
            for m in range(channels):
                x = load(history, (slot, m))
                store(stacks, (0, tap * channels + m, t), weight * x)
                store(stacks, (1, tap * channels + m, t), conj(x))
    kept = load(keep, (0,))
    for i in range(size):
        for j in range(i + 1):
            total = kept * load(covariance, (i, j))
            for t in range(frames):
                total += load(stacks, (0, i, t)) * load(stacks, (1, j, t))
            store(covariance, (i, j), total)


@kernel
def _solve_predictor(factor: np.ndarray, predictor: np.ndarray) -> None:
    """With the stack's Cholesky factor in blocks [[A, 0], [B, C]], P = B A⁻¹."""
    channels, size = predictor.shape[:2]
    for i in range(size - 1, -1, -1):
        for m in range(channels):
            rest = load(factor, (size + m, i))
            for j in range(i + 1, size):
                rest -= load(predictor, (m, j)) * load(factor, (j, i))
            store(predictor, (m, i), rest * load(factor, (i, i)).real)


@kernel
def _learn(
    history: np.ndarray,
    weights: np.ndarray,
    now: int,
    lags: np.ndarray,
    first: int,
    prior: float,
    fading: float,
    keep: np.ndarray,
    stacks: np.ndarray,
    covariance: np.ndarray,
    factor: np.ndarray,
    predictor: np.ndarray,
) -> None:
    for g in range(first, len(history), stacks.shape[2]):
        _accumulate(history[g], weights[g], now, lags, keep[g : g + 1], stacks, covariance[g])
        keep[g] = fading
        factorise(covariance[g], prior + _LOADING * mean_diagonal(covariance[g]), factor)
        _solve_predictor(factor, predictor[g])


@kernel
def dereverberate(
    x: np.ndarray, weights: np.ndarray, lags: np.ndarray, prior: float, out: np.ndarray
) -> None:
    """WPE on a whole stretch of one group's frames, (frames, channels, 2, LANES) `x`.

    `lags` ends with 0. The first frames, up to the longest lag, only serve as the others' past.
    """
    frames, channels = x.shape[:2]
    size, first = len(lags) * channels, lags.max() if len(lags) > 1 else frames
    covariance = np.zeros((size, size, 2, LANES), np.float32)
    factor = np.empty_like(covariance)
    keep = np.ones((1, LANES), np.float32)
    for start in range(first, frames, _CHUNK):
        count = min(_CHUNK, frames - start)
        stacks = np.empty((2, size, count, 2, LANES), np.float32)
        _accumulate(x, weights, start + count - 1, lags, keep, stacks, covariance)
    predictor = np.empty((1, channels, size - channels, 2, LANES), np.float32)
    factorise(covariance, prior + _LOADING * mean_diagonal(covariance), factor)
    _solve_predictor(factor, predictor[0])
    history = x.reshape(1, frames, channels, 2, LANES)
    out[:first] = x[:first]
    for t in range(first, frames):
        _subtract_prediction(history, t, lags, predictor, out[t : t + 1])


class Dereverberator:
    """Works on (groups, channels, 2, LANES) frames.

    It predicts from `taps` frames, the newest of them `gap` frames back. Each group of bins is
    solved anew every `period` frames, a share on each, so that all frames cost the same. `prior`
    pulls P towards zero, as that many frames without reverberation would. It remembers
    about `memory` frames.
    """

    def __init__(
        self,
        groups: int,
        channels: int,
        taps: int,
        gap: int,
        period: int,
        prior: float,
        memory: float,
    ) -> None:
        size, slots = (taps + 1) * channels, gap + taps + period
        self._lags = np.r_[gap : gap + taps, 0]
        self._period, self._prior, self._frames = period, float(prior), 0
        self._fading = 1 - period / memory
        self._history = aligned_zeros(groups, slots, channels, 2)
        self._weights = aligned_zeros(groups, slots)
        self._keep = aligned_zeros(groups) + 1
        self._stacks = aligned_zeros(2, size, period, 2)
        self._covariance = aligned_zeros(groups, size, size, 2)
        self._factor = aligned_zeros(size, size, 2)
        self._predictor = aligned_zeros(groups, channels, taps * channels, 2)

    def filter(self, frame: np.ndarray, out: np.ndarray) -> None:
        """Take the next frame, and put what is left of it in `out`."""
        self._frames += 1
        now = self._frames % self._history.shape[1]
        self._history[:, now], self._weights[:, now] = frame, 0
        _subtract_prediction(self._history, now, self._lags, self._predictor, out)

    def learn(self, weights: np.ndarray) -> None:
        """Learn from the last frame, with (groups, LANES) weights of one over its wanted power."""
        now = self._frames % self._history.shape[1]
        self._weights[:, now] = weights
        _learn(
            self._history,
            self._weights,
            now,
            self._lags,
            self._frames % self._period,
            self._prior,
            self._fading,
            self._keep,
            self._stacks,
            self._covariance,
            self._factor,
            self._predictor,
        )

    def drop(self, channels: np.ndarray) -> None:
        """Carry on without the masked `channels`, which are zero from now on."""
        silence(self._covariance, np.tile(channels, len(self._lags)))
        self._history[:, :, channels] = self._predictor[:] = 0

    def recalibrate(self, gains: np.ndarray) -> None:
        """The channels have these (groups, channels, 2, LANES) `gains` from now on."""
        rescale(self._covariance, gains)
        for slot in range(self._history.shape[1]):
            frame = self._history[:, slot].copy()
            amplify(frame, gains)
            self._history[:, slot] = frame
        self._predictor[:] = 0  # until each group is solved again

    def forget(self, keep: float) -> None:
        """Keep this share of what was learned."""
        self._keep[:] = np.maximum(self._keep * keep, _LEAST_KEPT)
