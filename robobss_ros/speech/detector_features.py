"""What the detector hears: each band's level, and how well each azimuth explains the band.

Spatial features use the middle bin of each band. They are cosines between the frame and a
steering vector, after whitening by a diffuse field or by the recent background. The second
cancels steady sources such as motors, as an MVDR beamformer would.
"""

import numpy as np

from robobss_ros.dsp.hermitian import (
    add_outer,
    factorise,
    inner,
    mean_diagonal,
    pack_frame,
    packed,
    solve,
    whiten,
)
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import (
    LANES,
    TINY,
    abs2,
    aligned_zeros,
    conj,
    load,
    log,
    maximum,
    minimum,
    spread,
    sqrt,
    store,
)
from robobss_ros.dsp.stft import Framing
from robobss_ros.speech.bands import GROUPS, Bands, follow_level, level_rate, pool

AZIMUTHS = 40
FEATURES, VOTES = 4, 3
_BACKGROUND_SECONDS = 1.6
_MOST_RISE = 2.0  # a frame counts as at most this many times the background, so speech stands out
_LOADING, _DIFFUSE_LOADING = 2e-3, 0.05
_REFRESH = 4  # frames between two factorisations of a band's background
_CONCENTRATION = 0.95  # of the complex angular Gaussian about a steering vector


@kernel
def _spectral(
    spectrum: np.ndarray, spans: np.ndarray, rate: float, usual: np.ndarray, out: np.ndarray
) -> None:
    """The log power, against the usual level of all bands and of each."""
    power = np.full((1, spectrum.shape[1]), TINY, np.float32)
    for m in range(len(spectrum)):
        for f in range(spectrum.shape[1]):
            power[0, f] += spectrum[m, f].real ** 2 + spectrum[m, f].imag ** 2
    pooled = pool(power, spans)[0]
    level = follow_level(pooled, rate, usual)
    for g in range(GROUPS):
        now = log(load(pooled, (g,)))
        store(out, (0, g), 0.25 * minimum(maximum(now - level, -12), 12))
        store(out, (1, g), 0.4 * minimum(maximum(now - load(usual, (g,)), -8), 10))


@kernel
def _refresh(
    covariance: np.ndarray,
    loading: float,
    steering: np.ndarray,
    factor: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Factorise one group's `covariance` Φ, and give 1 / aᴴΦ⁻¹a for each steering vector a."""
    factorise(covariance, loading * mean_diagonal(covariance) + TINY, factor)
    white = np.empty_like(covariance[0])
    for direction in range(len(steering)):
        store(gains, (direction,), 1 / whiten(factor, steering[direction], white))


@kernel
def _spatial(
    x: np.ndarray,
    frames: int,
    rate: float,
    steering: np.ndarray,
    background: np.ndarray,
    factors: np.ndarray,
    gains: np.ndarray,
    last: np.ndarray,
    features: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Row 0 of `factors` and `gains` is the diffuse field's, and row 1 the background's."""
    channels, rings = x.shape[1], steering.shape[1] // AZIMUTHS
    solved, white = np.empty((2, channels, 2, LANES), np.float32), np.empty_like(x[0])
    for g in range(GROUPS):
        young = frames <= 2 * _REFRESH
        if young:
            add_outer(background[g], spread(1 - rate), spread(rate), x[g])
        if young or (frames + g) % _REFRESH == 0:
            loading = _LOADING + channels / frames**2
            _refresh(background[g], loading, steering[g], factors[1, g], gains[1, g])
        diffuse = solve(factors[0, g], x[g], solved[0]) + TINY
        whitened = solve(factors[1, g], x[g], solved[1]) + TINY
        rise = whitened / channels
        if not young:
            add_outer(background[g], spread(1 - rate), rate * minimum(_MOST_RISE / rise, 1), x[g])
        store(features, (2, g), 0.5 * minimum(maximum(log(rise), -5), 8))
        whiten(factors[1, g], x[g], white)
        for m in range(channels):
            store(white, (m,), load(white, (m,)) / sqrt(whitened))
        store(features, (3, g), 2 * (abs2(inner(white, last[g])) - 1 / channels))
        last[g] = white
        if rings:
            _vote(steering[g], solved, diffuse, whitened, gains[0, g], gains[1, g], votes[g])


@kernel
def _vote(
    steering: np.ndarray,
    solved: np.ndarray,
    diffuse: np.ndarray,
    whitened: np.ndarray,
    diffuse_gains: np.ndarray,
    gains: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Two log likelihoods and a posterior for each azimuth, each less its mean over azimuths."""
    total0 = total1 = total2 = spread(0.0)
    for azimuth in range(AZIMUTHS):
        best0 = best1 = spread(0.0)
        for d in range(azimuth, len(steering), AZIMUTHS):
            sum0 = sum1 = spread(0j)
            for m in range(steering.shape[1]):
                back = conj(load(steering, (d, m)))
                sum0, sum1 = sum0 + back * load(solved, (0, m)), sum1 + back * load(solved, (1, m))
            best0 = maximum(best0, abs2(sum0) * load(diffuse_gains, (d,)))
            best1 = maximum(best1, abs2(sum1) * load(gains, (d,)))
        miss0 = 1 - _CONCENTRATION * minimum(best0 / diffuse, 1)
        miss1 = 1 - _CONCENTRATION * minimum(best1 / whitened, 1)
        fit0, fit1, likelihood = -log(miss0), -log(miss1), 1 / (miss0 * miss1 * miss1 * miss1)
        store(votes, (azimuth, 0), fit0)
        store(votes, (azimuth, 1), fit1)
        store(votes, (azimuth, 2), likelihood)
        total0, total1, total2 = total0 + fit0, total1 + fit1, total2 + likelihood
    for azimuth in range(AZIMUTHS):
        store(votes, (azimuth, 0), load(votes, (azimuth, 0)) - total0 / AZIMUTHS)
        store(votes, (azimuth, 1), load(votes, (azimuth, 1)) - total1 / AZIMUTHS)
        store(votes, (azimuth, 2), 0.25 * (AZIMUTHS * load(votes, (azimuth, 2)) / total2 - 1))


class DetectorFeatures:
    """For the latest frame: `bands` (FEATURES, GROUPS, LANES), and `votes`.

    `votes` is (GROUPS, AZIMUTHS, VOTES, LANES). It needs `steering`, (rings · AZIMUTHS, M, BANDS)
    with a ring for each elevation, and the (M, M, BANDS) coherence of a `diffuse` field.
    """

    def __init__(
        self,
        framing: Framing,
        channels: int,
        steering: np.ndarray | None = None,
        diffuse: np.ndarray | None = None,
    ) -> None:
        self._bands, self._seconds = Bands(framing), framing.hop / framing.rate
        self.bands = aligned_zeros(FEATURES, GROUPS)
        self.votes = aligned_zeros(GROUPS, AZIMUTHS, VOTES)
        self.located = steering is not None
        self.x, self._last = aligned_zeros(2, GROUPS, channels, 2)
        self._steering = (
            aligned_zeros(GROUPS, 0, channels, 2) if steering is None else packed(steering)
        )
        self._usual = aligned_zeros(GROUPS)
        self._background = aligned_zeros(GROUPS, channels, channels, 2)
        self._factors = aligned_zeros(2, GROUPS, channels, channels, 2)
        self._gains = aligned_zeros(2, GROUPS, self._steering.shape[1])
        self._frames = 0
        for g, field in enumerate(() if diffuse is None else packed(diffuse)):
            _refresh(
                field, _DIFFUSE_LOADING, self._steering[g], self._factors[0, g], self._gains[0, g]
            )

    @property
    def diffuse_factor(self) -> np.ndarray:
        """(GROUPS, M, M, 2, LANES) the Cholesky factor of the diffuse field's coherence."""
        return self._factors[0]

    def pointing_to(self, cell: int) -> np.ndarray:
        """(GROUPS, LANES) how far each band rises over the background and votes for an azimuth."""
        return np.maximum(self.votes[:, cell % AZIMUTHS, 2], 0) * np.maximum(self.bands[2], 0)

    def push(self, spectrum: np.ndarray) -> None:
        """Take a contiguous (channels, bins) frame."""
        self._frames += 1
        rate = level_rate(self._frames, self._seconds)
        _spectral(spectrum, self._bands.spans, rate, self._usual, self.bands)
        pack_frame(spectrum.take(self._bands.centres, 1) * self._bands.present, self.x)
        _spatial(
            self.x,
            self._frames,
            max(1 / self._frames, self._seconds / _BACKGROUND_SECONDS),
            self._steering,
            self._background,
            self._factors,
            self._gains,
            self._last,
            self.bands,
            self.votes,
        )
        if not self._bands.present[-1]:  # as if those bands held faint, steady hiss
            self.bands.reshape(FEATURES, -1)[1:, ~self._bands.present] = 0
