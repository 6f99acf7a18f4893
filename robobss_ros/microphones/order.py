"""Whether the channels' order fits the geometry, and where each sound came from.

In the right order, the delays between all pairs agree on one direction at a time, which makes the
steered response (SRP-PHAT) peak highest. An order that only turns or mirrors a symmetric array
fits just as well, and shows only in the directions.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robobss_ros.microphones.coherence import coherences, cross_spectra
from robobss_ros.microphones.geometry import SPEED_OF_SOUND, Array, unit_vectors

_LOWEST = 400  # Hz; below it every order looks alike
_LONGEST, _LAG = 0.004, 1e-5  # s of delay that are searched either way, and their step
_CLEAR = 0.2  # mean correlation peak below which a sound has no direction to speak of
_BETTER = 1.05  # how much higher another order must peak
_LEAST_FIT = 0.55  # of the pairs' own peaks, which one direction must reach in the clearer sounds
_SMALL = 0.12  # m of aperture up to which incoherence grows in proportion to distance
_LONG_WAVES = (250, 1200)  # Hz
_MOST_SPREAD = 1.8  # of incoherence over distance, between pairs
_MOVE_COST = 0.002  # per channel, so that of equal orders the nearest to the given one wins
_EFFORT = 60_000  # pairs times orders to try
_GRID = np.radians(
    list(itertools.product(range(0, 360, 5), (0, 25, -25, 45, -45, 60, -60, 75, -75)))
)


@dataclass(frozen=True)
class OrderVerdict:
    order: list[int] | None
    """The channel that each microphone seems to be. None if no order fits the positions."""
    directions: np.ndarray
    """(excerpts, 2) in that order, in radians. NaN for an excerpt with no clear direction."""


def check_order(
    excerpts: list[np.ndarray], rate: int, array: Array, healthy: np.ndarray
) -> OrderVerdict | None:
    """Judge short (samples, M) excerpts. None if they hold no clear direction."""
    used = np.flatnonzero(healthy)
    if len(used) < 2 or not excerpts:
        return None
    lags = np.arange(-_LONGEST, _LONGEST + _LAG / 2, _LAG)
    first, second = np.triu_indices(len(used), 1)
    correlations, incoherence = _compare([each[:, used] for each in excerpts], rate, lags)
    peaks = correlations[first, second].max(axis=1).mean(axis=0)
    if not (clear := peaks > _CLEAR).any():
        return None
    correlations = np.ascontiguousarray(correlations[..., clear])
    baselines = array.positions[used[first]] - array.positions[used[second]]
    delays = baselines @ unit_vectors(_GRID).T / SPEED_OF_SOUND
    steps = np.rint((np.clip(delays, -_LONGEST, _LONGEST) + _LONGEST) / _LAG).astype(int)

    def responses(order: np.ndarray) -> np.ndarray:
        return correlations[order[first, None], order[second, None], steps].mean(axis=0)

    def score(order: np.ndarray) -> float:
        moved = np.count_nonzero(order != given)
        return float(responses(order).max(axis=0).mean() * (1 - _MOVE_COST * moved))

    given = np.arange(len(used))
    best = _best_order(
        score, len(used), max(min(50 * len(first), _EFFORT // len(first)), len(first))
    )
    if score(best) < _BETTER * score(given):
        best = given
    found, directions = responses(best), np.full((len(excerpts), 2), np.nan)
    directions[clear] = _GRID[found.argmax(axis=0)]
    fits = np.quantile(found.max(axis=0) / peaks[clear], 0.75) > _LEAST_FIT
    if array.aperture <= _SMALL:
        fits &= _spacings_fit(
            incoherence[best[first], best[second]], np.linalg.norm(baselines, axis=1), best is given
        )
    order = np.arange(len(healthy))
    order[used] = used[best]
    return OrderVerdict(order.tolist() if fits else None, directions)


def _compare(excerpts: list[np.ndarray], rate: int, lags: np.ndarray) -> tuple[np.ndarray, ...]:
    """How alike the channels are.

    Gives (M, M, lags, excerpts), how well each matches each other one when it leads by that lag,
    and (M, M, excerpts), the amplitude of long waves that they do not share.
    """
    correlations, incoherence, shifts = [], [], None
    for audio in excerpts:
        cross, frequencies, _ = cross_spectra(audio, rate)
        coherence = np.moveaxis(coherences(cross), 0, -1).astype(np.complex64)
        band = frequencies >= _LOWEST
        if shifts is None:
            shifts = np.exp(-2j * np.pi * frequencies[band, None] * lags).astype(np.complex64)
        correlations.append((coherence[..., band] @ shifts).real / len(shifts))
        long = coherence[..., slice(*np.searchsorted(frequencies, _LONG_WAVES))]
        incoherence.append(np.sqrt(np.median(np.abs(1 - np.abs(long) ** 2), axis=-1)))
    return np.stack(correlations, axis=-1), np.stack(incoherence, axis=-1)


def _spacings_fit(incoherence: np.ndarray, distances: np.ndarray, as_given: bool) -> bool:
    """Whether the pairs that lie further apart share less of the room's reverberation.

    `incoherence` is (pairs, excerpts), of which the third with the least direct sound counts.
    Delays alone cannot tell a line from a square whose talkers all stand in one vertical plane.
    The order as given has the benefit of the doubt: only pairs of equal length are compared.
    """
    diffuse = np.argsort(incoherence.mean(axis=0))[2 * incoherence.shape[1] // 3 :]
    slopes = np.median(incoherence[:, diffuse], axis=1) / np.maximum(distances, 1e-4)
    compared = np.isclose(distances[:, None], distances, rtol=0.15) | (not as_given)
    return not (compared & (slopes[:, None] > _MOST_SPREAD * slopes)).any()


def _best_order(score: Callable[[np.ndarray], float], count: int, tries: int) -> np.ndarray:
    """Swap pairs while that helps, from the given order and then from shuffled ones."""
    random = np.random.default_rng(0)
    order = np.arange(count)
    reached = []
    while tries > 0:
        value, improved = score(order), True
        while improved and tries > 0:
            improved = False
            for a, b in itertools.combinations(range(count), 2):
                swapped = order.copy()
                swapped[[a, b]] = order[[b, a]]
                tries -= 1
                if (new := score(swapped)) > value:
                    order, value, improved = swapped, new, True
        reached.append((value, order))
        order = random.permutation(count)
    return max(reached, key=lambda each: each[0])[1]
