"""Small Hermitian matrices, for one group of `lanes` at a time.

A matrix is (n, n, 2, LANES) and only its lower triangle is kept. A vector is (n, 2, LANES). A
Cholesky factor L has the same form as a matrix, with the reciprocals of its diagonal.
"""

from typing import Any

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import (
    TINY,
    abs2,
    aligned_zeros,
    conj,
    grouped,
    load,
    maximum,
    spread,
    sqrt,
    store,
)

_SMALLEST_PIVOT = 1e-7  # relative to the diagonal: float32's rounding


def packed(values: np.ndarray) -> np.ndarray:
    """NumPy's (..., bins) as (groups, ..., 2, LANES). The last bin fills the spare lanes."""
    by_group = np.moveaxis(grouped(values, "edge"), -2, 0)
    planes = aligned_zeros(*by_group.shape[:-1], 2)
    planes[..., 0, :], planes[..., 1, :] = by_group.real, by_group.imag
    return planes


def silence(matrices: np.ndarray, channels: np.ndarray) -> None:
    """Make each group's matrix what it would be had the masked `channels` always been zero."""
    matrices[:, channels] = matrices[:, :, channels] = 0


@kernel
def rescale(matrices: np.ndarray, gains: np.ndarray) -> None:
    """Make each group's covariance what it would be had the channels had these complex `gains`.

    A covariance of several stacked frames repeats the channels.
    """
    channels = gains.shape[1]
    for g, i, j in np.ndindex(*matrices.shape[:3]):
        change = load(gains, (g, i % channels)) * conj(load(gains, (g, j % channels)))
        store(matrices, (g, i, j), change * load(matrices, (g, i, j)))


@kernel
def amplify(vectors: np.ndarray, gains: np.ndarray) -> None:
    """Multiply each channel of each group's vector by its complex gain."""
    for g, m in np.ndindex(*vectors.shape[:2]):
        store(vectors, (g, m), load(gains, (g, m)) * load(vectors, (g, m)))


@kernel
def mean_diagonal(matrix: np.ndarray) -> Any:
    total = spread(0.0)
    for i in range(len(matrix)):
        total += load(matrix, (i, i)).real
    return total / len(matrix)


@kernel
def combine(total: np.ndarray, keep: Any, weight: Any, matrix: np.ndarray) -> None:
    """total ← keep·total + weight·matrix."""
    for i in range(len(total)):
        for j in range(i + 1):
            store(total, (i, j), keep * load(total, (i, j)) + weight * load(matrix, (i, j)))


@kernel
def add_outer(total: np.ndarray, keep: Any, weight: Any, x: np.ndarray) -> None:
    """total ← keep·total + weight·x xᴴ."""
    for i in range(len(x)):
        weighted = weight * load(x, (i,))
        for j in range(i + 1):
            store(total, (i, j), keep * load(total, (i, j)) + weighted * conj(load(x, (j,))))


@kernel
def factorise(matrix: np.ndarray, loading: Any, factor: np.ndarray) -> None:
    """L with L Lᴴ = matrix + loading·I. A singular matrix gets small pivots, never an error."""
    for j in range(len(matrix)):
        diagonal = load(matrix, (j, j)).real + loading
        pivot = diagonal
        for k in range(j):
            pivot -= abs2(load(factor, (j, k)))
        reciprocal = 1 / sqrt(maximum(pivot, maximum(loading, _SMALLEST_PIVOT * diagonal + TINY)))
        store(factor, (j, j), reciprocal)
        for i in range(j + 1, len(matrix)):
            rest = load(matrix, (i, j))
            for k in range(j):
                rest -= load(factor, (i, k)) * conj(load(factor, (j, k)))
            store(factor, (i, j), rest * reciprocal)


@kernel
def whiten(factor: np.ndarray, x: np.ndarray, out: np.ndarray) -> Any:
    """out ← L⁻¹ x. Returns its squared norm, xᴴ (L Lᴴ)⁻¹ x. `out` may be `x`."""
    total = spread(0.0)
    for i in range(len(x)):
        rest = load(x, (i,))
        for j in range(i):
            rest -= load(factor, (i, j)) * load(out, (j,))
        rest *= load(factor, (i, i)).real
        store(out, (i,), rest)
        total += abs2(rest)
    return total


@kernel
def solve(factor: np.ndarray, x: np.ndarray, out: np.ndarray) -> Any:
    """out ← (L Lᴴ)⁻¹ x. Returns xᴴ out. `out` may be `x`."""
    total = whiten(factor, x, out)
    for i in range(len(x) - 1, -1, -1):
        rest = load(out, (i,))
        for j in range(i + 1, len(x)):
            rest -= conj(load(factor, (j, i))) * load(out, (j,))
        store(out, (i,), rest * load(factor, (i, i)).real)
    return total


@kernel
def multiply(matrix: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """out ← matrix · x."""
    for i in range(len(x)):
        total = spread(0j)
        for j in range(i + 1):
            total += load(matrix, (i, j)) * load(x, (j,))
        for j in range(i + 1, len(x)):
            total += conj(load(matrix, (j, i))) * load(x, (j,))
        store(out, (i,), total)


@kernel
def inner(x: np.ndarray, y: np.ndarray) -> Any:
    """xᴴ y."""
    total = spread(0j)
    for i in range(len(x)):
        total += conj(load(x, (i,))) * load(y, (i,))
    return total


@kernel
def scale(x: np.ndarray, factor: Any) -> None:
    """x ← factor·x."""
    for i in range(len(x)):
        store(x, (i,), factor * load(x, (i,)))


@kernel
def pack_frame(spectrum: np.ndarray, vectors: np.ndarray) -> None:
    """`packed` for one (channels, bins) frame, into (groups, channels, 2, LANES) `vectors`."""
    groups, channels, _, lanes = vectors.shape
    last = spectrum.shape[1] - 1
    for g in range(groups):
        for m in range(channels):
            for lane in range(lanes):
                value = spectrum[m, min(g * lanes + lane, last)]
                vectors[g, m, 0, lane], vectors[g, m, 1, lane] = value.real, value.imag
