"""Least squares over the frames of a window. Signals here are complex64 (bins, rows, frames)."""

import numpy as np
from scipy.linalg import blas

from robobss_ros.dsp.jit import kernel


def power_of(signals: np.ndarray) -> np.ndarray:
    return np.square(np.abs(signals))


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def normalised(signals: np.ndarray) -> np.ndarray:
    """At unit power over the frames."""
    return signals * (1 / np.sqrt(power_of(signals).mean(-1, keepdims=True) + np.float32(1e-20)))


def solved(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``matrices⁻¹ right`` for covariances of signals of about unit power, singular or not."""
    level = np.einsum("fii->f", matrices).real / matrices.shape[1] + 1e-6
    loading = 1e-6 * level[:, None, None] * np.eye(matrices.shape[1])
    return np.linalg.solve(matrices + loading, right).astype(np.complex64)


def covariance(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of ``weights · first secondᴴ`` over the frames, for (bins, frames) `weights`."""
    means = np.empty((len(first), first.shape[1], second.shape[1]), np.complex64)
    _covariance(first.view(np.float32), second.view(np.float32), weights, first is second, means)
    return means


@kernel
def _covariance(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, same: bool, means: np.ndarray
) -> None:
    """Real and imaginary parts alternate, so each part of a mean is a plain dot product."""
    frames = weights.shape[1]
    along, across = np.empty(2 * frames, np.float32), np.empty(2 * frames, np.float32)
    for f in range(len(means)):
        for n in range(second.shape[1]):
            row, weight = second[f, n], weights[f]
            for t in range(frames):
                p, q = weight[t] * row[2 * t], weight[t] * row[2 * t + 1]
                along[2 * t], along[2 * t + 1], across[2 * t], across[2 * t + 1] = p, q, -q, p
            for m in range(n + 1 if same else first.shape[1]):
                row, real, imag = first[f, m], np.float32(0), np.float32(0)
                for i in range(2 * frames):
                    real += row[i] * along[i]
                    imag += row[i] * across[i]
                means[f, m, n] = complex(real, imag) / frames
                if same:
                    means[f, n, m] = complex(real, -imag) / frames


def spatial_covariance(signals: np.ndarray) -> np.ndarray:
    """The mean of ``x xᴴ`` in double precision, which close microphones need."""
    upper = np.stack([blas.zherk(1 / signals.shape[2], rows.T, trans=2) for rows in signals]).conj()
    return upper + adjoint(np.triu(upper, 1))
