"""Each microphone's gain and colouring, from the levels at which it hears what the others hear.

A microphone's own error is the same for every sound, while a near motor or a talker at one side
is louder in some microphones only for as long as it sounds. So each stretch of sound that rises
over the background gives its own estimate, and only what most of them agree on is corrected.
"""

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.microphones.equaliser import shapes

_BANDS, _LOWEST, _HIGHEST = 28, 45.0, 7400.0  # Hz
_RISE = 8.0  # dB over the background from which a band holds a sound
_LEAST_BANDS = 3  # that must rise together; a single one may be chance
_CLIMB, _FALL = 8.0, 0.3  # the background's most dB a second, and its share of each fall
_STRETCH = 48  # risen bands in a stretch: a syllable or so
_STRETCHES = 128  # that are remembered
_YOUNG = 24  # stretches until which the estimate is still being refined
_AGREEMENT = 0.2  # share of the stretches at either end that may disagree
_SCATTER = 0.7  # dB by which stretches differ from their median even when they agree
_TOLERANCE = 1.5  # dB by which the correction must be wrong before it changes
_NEARNESS = 15.0  # dB for each metre of aperture by which a talker 0.3 m away differs at its edge
_OPENING = (2, 4, 8, 16)  # frames at which all that was heard is judged, whatever it was
_CHANCE = 2.5  # dB by which a single frame may be off
_COMPACT = 0.5  # m of aperture up to which a talker is about as loud in every microphone
_APART = 6.0  # dB by which microphones that may be far apart may differ anyway
_DROP, _DROP_STRETCHES = 5.0, 3  # dB by which one microphone alone falls when its gain changes
_RIDGE = np.array([1e-6, 5e-3, 2e-3, 2e-3])  # keeps a part at 0 dB where no band says otherwise
_WEAK, _DROWNED = 12.0, 10.0  # dB under the others, and dB more noise once it is turned up
_MOST = np.array([60.0, 12.0, 12.0, 12.0])  # dB of each part


@kernel
def _listen(
    spectra: np.ndarray,
    edges: np.ndarray,
    live: np.ndarray,
    climb: float,
    floors: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Follow the (M, bands) `floors` in dB, where 0 is unknown, with one frame of (M, bins).

    Adds the frame's mean level to (M,) `totals`. Adds the level of what has risen over the floors
    to `sums` and `counts`, and returns in how many bands that was.
    """
    channels, bands = floors.shape
    own, rises = np.zeros((channels, bands)), np.zeros(bands)
    for m in np.flatnonzero(live):
        for b in range(bands):
            power = 1e-60
            for value in spectra[m, edges[b] : edges[b + 1]]:
                power += np.float64(value.real) ** 2 + np.float64(value.imag) ** 2
            level = 10 * np.log10(power)
            rise = level - floors[m, b] if floors[m, b] else 0.0
            floors[m, b] = level - rise + min(_FALL * rise, climb)
            own[m, b] = level
            rises[b] += rise
            totals[m] += level / bands
    risen = np.flatnonzero(rises > _RISE * live.sum())
    if len(risen) < _LEAST_BANDS:
        return 0
    for k in risen:
        counts[k] += 1
        for m in np.flatnonzero(live):
            background = 10 ** ((floors[m, k] - own[m, k]) / 10)
            sums[m, k] += own[m, k] + 10 * np.log10(max(1 - 1.5 * background, 0.25))
    return len(risen)


class Sensitivity:
    """Hears spectra of `frame` samples. A wide or unknown array gets rough gains only.

    Attributes:
        decibels: (M, 1 + shelves) the correction. It is a new array after each revision.
        faint: (M,) bool, those whose own noise would drown the others' sound if turned up.
    """

    def __init__(self, rate: int, frame: int, channels: int, aperture: float) -> None:
        edges = np.geomspace(_LOWEST, min(_HIGHEST, 0.46 * rate), _BANDS + 1) * frame / rate
        self._edges = 2 * np.unique(np.ceil(edges / 2).astype(np.intp))  # two bins or more
        self._shapes = shapes((self._edges[:-1] + self._edges[1:] - 1) * rate / frame / 2, rate)
        bands = len(self._shapes)
        self.decibels = np.zeros((channels, self._shapes.shape[1]))
        self.faint = np.zeros(channels, bool)
        self._compact = aperture <= _COMPACT
        self._nearness = _NEARNESS * aperture
        self._tolerance = _TOLERANCE + self._nearness / 5
        self._floors, self._sums = np.zeros((2, channels, bands))
        self._counts, self._totals = np.zeros(bands), np.zeros(channels)
        self._live = np.ones(channels, bool)
        self._levels = np.zeros((0, channels, bands))  # of each stretch, over the median microphone
        self._weights = np.zeros((0, bands))
        self._frames = self._opened = self._risen = self._stretches = 0

    @property
    def gains(self) -> np.ndarray:
        """(M,) dB by which each microphone is turned up, on average over the bands."""
        return self.decibels @ self._shapes.mean(axis=0)

    def hear(self, spectra: np.ndarray, live: np.ndarray, elapsed: float) -> bool:
        """Take the (M, bins) frame that ends `elapsed` seconds after the last.

        Returns whether the next frame is worth hearing too, since there is still much to learn.
        """
        if live.tobytes() != self._live.tobytes():
            self._floors[~live] = 0
            self._live = live
            self._totals[:] = self._opened = 0
            self._start_stretch()
        self._frames, self._opened = self._frames + 1, self._opened + 1
        climb = _CLIMB * elapsed if self._frames > 3 else np.inf
        tallies = self._totals, self._sums, self._counts
        risen = _listen(spectra, self._edges, live, climb, self._floors, *tallies)
        self._risen += risen
        if self._risen >= _STRETCH:
            self._end_stretch()
        if self._frames in _OPENING:
            self._judge_opening()
        return self._frames < _OPENING[-1] or (risen > 0 and self._stretches < _YOUNG)

    def _start_stretch(self) -> None:
        self._sums[:] = self._counts[:] = self._risen = 0

    def _relative(self, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(M, bands) dB over the median microphone. One that is not live is as it was corrected."""
        known = -self.decibels @ self._shapes.T
        errors = (levels - known)[self._live]
        errors -= np.median(errors, axis=0)
        known[self._live] += errors - np.median(errors @ weights)
        return known

    def _centred(self, levels: np.ndarray) -> np.ndarray:
        """As `_relative`, for (M,) dB."""
        return np.where(self._live, levels - np.median(levels[self._live]), -self.gains)

    def _judge_opening(self) -> None:
        """Correct gains before the filters have learned much, though a motor may be to blame.

        A step is cheap so early, so once there has been one, the others refine it.
        """
        tolerance = _APART + _CHANCE / self._opened
        if self._compact:
            tolerance = _SCATTER if self.decibels.any() else tolerance - _APART + _TOLERANCE
        self._set_gains(-self._centred(self._totals / self._opened), tolerance)

    def _set_gains(self, gains: np.ndarray, tolerance: float) -> None:
        errors = np.abs(gains - self.gains)
        if errors.max() > tolerance:
            decibels = self.decibels.copy()
            wrong = errors > (_SCATTER if self._compact else tolerance)
            decibels[wrong, 0] = gains[wrong]
            self.decibels = np.clip(decibels, -_MOST, _MOST)

    def _end_stretch(self) -> None:
        weights = self._counts / self._risen
        levels = self._relative(self._sums / np.maximum(self._counts, 1), weights)
        self._levels = np.concatenate([self._levels[1 - _STRETCHES :], levels[None]])
        self._weights = np.concatenate([self._weights[1 - _STRETCHES :], weights[None]])
        self._stretches += 1
        self._start_stretch()
        due = self._stretches <= _YOUNG or self._stretches % _DROP_STRETCHES == 0
        if due and self._frames > _OPENING[-1]:
            self._revise()

    def _revise(self) -> None:
        applied = self.decibels @ self._shapes.T
        errors = np.einsum("smb,sb->sm", self._levels + applied, self._weights)
        dropped = (errors[-_DROP_STRETCHES:] < -_DROP).all(axis=0) & ~self.faint
        if self._compact and dropped.sum() == 1:  # no near sound turns one microphone down
            kept = slice(1 - _DROP_STRETCHES, None)  # the first may have begun before the drop
            self._levels, self._weights = self._levels[kept], self._weights[kept]
        levels, weights, count = self._levels, self._weights, len(self._weights)

        # A stretch's gain is its level over the usual colouring, whichever bands it was heard in.
        usual = weights.mean(axis=0)
        colours = np.einsum("smb,sb->mb", levels, weights) / (count * usual + 1e-9)
        colours -= (colours @ usual)[:, None]
        gains = np.sort(np.einsum("smb,sb->sm", levels - colours, weights), axis=0)
        spare = int(_AGREEMENT * count)
        agreed = np.clip(0, gains[spare], gains[-1 - spare])
        agreed += np.clip(gains[count // 2] - agreed, -_SCATTER, _SCATTER)

        background = self._centred(self._floors.mean(axis=1))
        # What a near talker could explain counts only if the background shows it too.
        shared = np.clip(0, *np.sort([agreed, background], axis=0))
        if not self._compact:
            self._set_gains(-shared, _APART)
            return
        agreed = np.clip(shared, agreed - self._nearness, agreed + self._nearness)
        faint = (agreed < -_WEAK) & (background - agreed > _DROWNED * np.where(self.faint, 0.6, 1))
        self.faint = np.where(self._live, faint, self.faint)
        weighted = self._shapes.T * usual
        ridge = np.diag(_RIDGE * (1 + (_YOUNG / count) ** 2))
        wanted = -(agreed[:, None] + colours) * ~self.faint[:, None]
        decibels = np.linalg.solve(weighted @ self._shapes + ridge, weighted @ wanted.T).T
        decibels = np.clip(decibels, -_MOST, _MOST)
        misfit = np.sqrt((decibels @ self._shapes.T - applied) ** 2 @ usual).max()
        if misfit > self._tolerance * (1 + 1 / count):
            self.decibels = decibels
