"""Which microphones are inverted. Long waves reach neighbouring microphones in phase."""

import numpy as np

from robobss_ros.dsp.jit import kernel

_BAND = (90.0, 500.0)  # Hz
_NEAR = 0.25  # m; no delay across it makes the mean cosine over the band negative
_SURE_NEAR, _SURE = 0.2, 0.6  # no delay at all brings that mean under -0.5
_MEMORY = 100  # frames


@kernel
def _compare(
    spectra: np.ndarray, share: float, bounds: np.ndarray, signs: np.ndarray, cosines: np.ndarray
) -> bool:
    """Average each pair's cosine of phase in (M, bins), and say whether any belies `signs`."""
    channels, bins = spectra.shape
    phases = spectra / (np.abs(spectra) + np.float32(1e-30))
    belied = False
    for m in range(channels):
        for k in range(m):
            total = np.float32(0)
            for f in range(bins):
                total += (phases[m, f] * np.conj(phases[k, f])).real
            cosines[m, k] += share * (total / bins - cosines[m, k])
            cosines[k, m] = cosines[m, k]
            belied |= signs[m] * signs[k] * cosines[m, k] < -bounds[m, k] - np.sqrt(share) / 2
    return belied


class Polarity:
    """Hears spectra of `frame` samples. `distances` is (M, M) metres, infinite where unknown.

    Attributes:
        signs: (M,) -1 for each inverted microphone. It is a new array after each revision.
    """

    def __init__(self, rate: int, frame: int, distances: np.ndarray) -> None:
        self.signs = np.ones(len(distances))
        self._band = slice(*(round(edge * frame / rate) for edge in _BAND))
        self._bounds = np.where(distances < _NEAR, _SURE_NEAR, _SURE)
        self._cosines = np.zeros(distances.shape)
        self._frames = 0

    def hear(self, spectra: np.ndarray) -> None:
        """Take a frame of (M, bins), with zeros for a microphone that is left out."""
        self._frames = min(self._frames + 1, _MEMORY)
        band, cosines = spectra[:, self._band], self._cosines
        if _compare(band, 1 / self._frames, self._bounds, self.signs, cosines) and self._frames > 1:
            # The leading eigenvector has the signs that the sure pairs agree on best.
            leading = np.linalg.eigh(cosines * (np.abs(cosines) > self._bounds))[1][:, -1]
            known = np.abs(leading) > 0.1 / np.sqrt(len(leading))
            found = np.sign(leading[known])
            signs = self.signs.copy()
            signs[known] = found * np.sign(found.sum() or found[0])  # most are the right way round
            if (signs != self.signs).any():
                self.signs = signs
