"""What a noise model tells live `auto`: each state's covariance, for as long as it fits."""

from collections.abc import Sequence

import numpy as np

from robobss_ros.dsp.hermitian import factorise, inner, mean_diagonal, packed, silence, whiten
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import TINY, aligned_zeros, log, mean, spread
from robobss_ros.dsp.least_squares import spatial_covariance
from robobss_ros.dsp.stft import Framing
from robobss_ros.ego_noise.bases import excerpt_spectra

_LOADING = 1e-4
_TOP_HERTZ = 4000.0  # of the bins in which the fit is judged
_STALE = 0.7  # a mismatch of 3 dB
_RISING = 0.5  # of mismatch a second: speech never fits, so the best recent frame counts


def covariance_of(spectra: np.ndarray) -> np.ndarray:
    """(groups, M, M, 2, LANES) from (frames, M, bins)."""
    return packed(spatial_covariance(np.ascontiguousarray(spectra.T)).transpose(1, 2, 0))


@kernel
def _factorise(covariance: np.ndarray, factors: np.ndarray) -> None:
    for g in range(len(factors)):
        factorise(covariance[g], _LOADING * mean_diagonal(covariance[g]) + TINY, factors[g])


@kernel
def _mismatch(x: np.ndarray, covariance: np.ndarray, factors: np.ndarray) -> float:
    """The mean log of xᴴC⁻¹x / xᴴx, at unit power of C. It is about 0 for noise of that shape."""
    white, total = np.empty_like(x[0]), spread(0.0)
    for g in range(len(factors)):
        shaped = whiten(factors[g], x[g], white) * mean_diagonal(covariance[g]) + TINY
        total += log(shaped) - log(inner(x[g], x[g]).real + TINY)
    return mean(total) / len(factors)


class TrainedNoise:
    """Only the shape of the noise is compared, so a robot that has grown louder still fits."""

    def __init__(self, excerpts: Sequence[np.ndarray], framing: Framing, channels: int) -> None:
        self._states = [covariance_of(excerpt_spectra(each, framing)) for each in excerpts]
        self._seconds, self._key, self._mismatch = framing.hop / framing.rate, b"", 0.0
        self._covariance = self._nothing = aligned_zeros(0, channels, channels, 2)
        judged = len(packed(framing.frequencies[framing.frequencies < _TOP_HERTZ]))
        self._factors = aligned_zeros(judged, channels, channels, 2)

    @property
    def stale(self) -> bool:
        return self._mismatch > _STALE

    def expected(self, x: np.ndarray, admitted: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        """The mean covariance of the `admitted` states, or an empty one if frames `x` belie it."""
        if not self._states:
            return self._nothing
        if (key := admitted.tobytes() + healthy.tobytes()) != self._key:
            chosen = [self._states[state] for state in np.flatnonzero(admitted)]
            self._key, self._covariance = key, np.mean(chosen, 0)
            silence(self._covariance, ~healthy)
            _factorise(self._covariance, self._factors)
        now = _mismatch(x, self._covariance, self._factors)
        self._mismatch = min(max(now, 0), self._mismatch + _RISING * self._seconds)
        return self._nothing if self.stale else self._covariance
