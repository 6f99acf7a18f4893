"""A talker's relative transfer function (RTF) a, learned from their speech.

With a direction, it is a regression over a prior. The regression of the microphones z on the
talker's output y is ρ = Σ γ z y* / Σ γ |y|², with weights γ that follow the mask. Its error has a
covariance E, from the interference and from the talker's own reverberation. With the prior
a ~ N(d, σ² I) about the steering vector, the posterior mean is a = d + σ² (σ² I + E)⁻¹ (ρ − d). So
the direction is a hint: it holds at first, and along loud interference, and elsewhere what is heard
outranks it.

Without a direction, it is the main generalised eigenvector of the covariances of speech and of
interference (covariance whitening: Markovich, Gannot and Cohen, IEEE TASLP 2009).
"""

from typing import Any

import numpy as np

from robobss_ros.dsp.hermitian import (
    add_outer,
    combine,
    factorise,
    inner,
    mean_diagonal,
    multiply,
    scale,
    solve,
)
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import TINY, abs2, conj, exp, load, log, maximum, spread, sqrt, store

_CERTAINTY = 2.4  # the power of the mask in γ, so that doubtful bins hardly count
_COMPRESSION = 0.7  # of the frame's power in γ: at 1 all frames count alike, and at 0 by power
_NOISE_ERROR, _REVERBERATION_ERROR = 2.0, 2.0  # the two parts of E over σ², for one sure frame
_LEAST_SPEECH = 0.02  # of a frame's weight, so that an RTF forms before speech is sure


@kernel
def _weights(mask: Any, z: np.ndarray) -> tuple[Any, Any]:
    """The two factors of γ: how much of a sure frame this is, and what evens out its power."""
    power = inner(z, z).real / len(z) + TINY
    return exp(_CERTAINTY * maximum(log(mask), -8)), exp(-_COMPRESSION * log(power))


@kernel
def regress(
    z: np.ndarray,
    y: Any,
    mask: Any,
    speaks: float,
    keep: float,
    products: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add one group of a frame. `sums` holds the denominator of ρ, and the two scales of E."""
    count, weight = _weights(mask, z)
    count *= speaks
    for m in range(len(z)):
        store(
            products, (m,), keep * load(products, (m,)) + count * weight * conj(y) * load(z, (m,))
        )
    share = weight * abs2(y)
    for row, term in enumerate((share, share * weight, share * share)):
        store(sums, (row,), keep * load(sums, (row,)) + count * term)


@kernel
def posterior(
    products: np.ndarray,
    sums: np.ndarray,
    interference: np.ndarray,
    d: np.ndarray,
    scratch: np.ndarray,
    a: np.ndarray,
) -> None:
    """Put one group's RTF in `a`, with the length and phase of `d`, which no turn delays."""
    total = load(sums, (0,)) + 1e-15
    noise = _NOISE_ERROR * (load(sums, (1,)) / total / total)
    echoes = _REVERBERATION_ERROR * (load(sums, (2,)) / total / total)
    combine(scratch[0], spread(0.0), noise, interference)
    factorise(scratch[0], 1 + echoes + 1e-12 / total, scratch[1])
    for m in range(len(a)):
        store(a, (m,), load(products, (m,)) / total - load(d, (m,)))
    solve(scratch[1], a, a)
    for m in range(len(a)):
        store(a, (m,), load(a, (m,)) + load(d, (m,)))
    along = inner(a, d)
    scale(a, along * sqrt(inner(d, d).real / (abs2(along) * inner(a, a).real + TINY)))


@kernel
def add_speech(z: np.ndarray, share: Any, speaks: float, keep: float, speech: np.ndarray) -> None:
    """Add one group of a frame to the covariance of `speech`, by the talker's `share` of it."""
    count, weight = _weights(share, z)
    add_outer(speech, spread(keep), (speaks + _LEAST_SPEECH) * count * weight, z)


@kernel
def principal(
    speech: np.ndarray, factor: np.ndarray, d: np.ndarray, w: np.ndarray, a: np.ndarray
) -> None:
    """Two steps of power iteration on one group's `a`, which is then 1 at the microphone `d`."""
    size = 1 / (mean_diagonal(speech) + TINY)
    for _ in range(2):
        scale(w, 1 / (solve(factor, a, w) + TINY))
        multiply(speech, w, a)
        for m in range(len(a)):
            store(a, (m,), size * load(a, (m,)) + 1e-6 * load(d, (m,)))
        scale(a, 1 / sqrt(inner(a, a).real))
    along = inner(a, d)
    scale(a, along / (abs2(along) + 1e-4))


@kernel
def carry(vectors: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Turn the phases of `vectors` as those of the `old` steering vectors turn into the `new`."""
    for g, m in np.ndindex(*vectors.shape[:2]):
        turn = load(new, (g, m)) * conj(load(old, (g, m)))
        store(vectors, (g, m), load(vectors, (g, m)) * turn / sqrt(abs2(turn) + TINY))
