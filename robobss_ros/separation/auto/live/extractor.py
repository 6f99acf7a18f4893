"""One talker's beamformer and mask, and what the masks of all talkers share."""

import copy

import numpy as np

from robobss_ros.dsp.hermitian import factorise, inner, packed, silence, whiten
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import (
    LANES,
    TINY,
    aligned_zeros,
    exp,
    groups,
    load,
    log,
    maximum,
    spread,
    store,
)
from robobss_ros.dsp.stft import Framing
from robobss_ros.separation.auto.live.mvdr import RTF, Mvdr
from robobss_ros.speech import masker
from robobss_ros.speech.bands import GROUPS, Bands, follow_level, level_rate, pool
from robobss_ros.speech.weights import Weights

_MASK_SECONDS = 0.016  # between two masks, as in training
_SENSOR_NOISE = 0.03  # beside a diffuse field, which bounds the superdirective beam's gain
_DISPUTE_SECONDS, _SLIGHT_DISPUTE = 1.0, 0.02  # the memory of a difference in probability
_LEAST_MASK = 0.02


@kernel
def _post_filter(
    y: np.ndarray, mask: np.ndarray, power: float, rtf: np.ndarray, reference: int, out: np.ndarray
) -> None:
    for g in range(len(y)):
        output = load(y, (g,)) * exp(power * log(maximum(load(mask, (g,)), _LEAST_MASK)))
        store(out, (g,), output * load(rtf, (g, reference)) if reference >= 0 else output)


class Extractor:
    """A beamformer and, while the talker is awake, the network that masks its output."""

    def __init__(self, framing: Framing, channels: int) -> None:
        count = groups(framing.bins)
        self.beam = Mvdr(count, channels, framing.hop / framing.rate)
        self.masker: masker.Masker | None = None
        self.masks, self.speaks = aligned_zeros(2, count), 0.0
        self.detected = self._dispute = 0.0
        """The tracker's probability of their speech."""
        self._rate = framing.hop / framing.rate / _DISPUTE_SECONDS

    def sleep(self) -> None:
        self.masker, self.speaks, self.masks[:] = None, 0.0, 0

    def temper(self) -> None:
        """Raise the masks for as long as the tracker hears more of the talker than the masker.

        A talker who is masked out counts as interference, and is then cancelled for good.
        """
        self._dispute += self._rate * (max(self.detected - self.speaks, 0) - self._dispute)
        if self._dispute > _SLIGHT_DISPUTE:
            self.masks **= np.float32(max(1 - 2 * (self._dispute - _SLIGHT_DISPUTE), 0.15))

    def give(self, strength: float, reference: int, out: np.ndarray) -> None:
        """Put the output in (groups, LANES) `out`. At a `strength` of 0.5, its gain is the mask.

        It is the talker as the `reference` microphone hears them, or for −1 the array's centre.
        """
        _post_filter(
            self.beam.y, self.masks[0], 2 * strength, self.beam.vectors[RTF], reference, out
        )


@kernel
def _factorise(matrices: np.ndarray, factors: np.ndarray) -> None:
    for g in range(len(matrices)):
        factorise(matrices[g], spread(1e-6), factors[g])


@kernel
def _measure(
    x: np.ndarray, z: np.ndarray, channels: int, diffuse_factor: np.ndarray, powers: np.ndarray
) -> None:
    white = np.empty_like(z[0])
    for g in range(len(z)):
        store(powers, (masker.HEARD, g), inner(x[g], x[g]).real / channels + TINY)
        store(powers, (masker.DEREVERBERATED, g), inner(z[g], z[g]).real / channels + TINY)
        store(powers, (masker.DIFFUSE, g), whiten(diffuse_factor[g], z[g], white) + TINY)


class Masking:
    """Runs the talkers' maskers. `coherence` (M, M, bins) is that of sound from everywhere."""

    def __init__(self, framing: Framing, coherence: np.ndarray, weights: Weights) -> None:
        self.framing, self._weights, self._bands = framing, weights, Bands(framing)
        self.channels, count = len(coherence), groups(framing.bins)
        """How many are in use."""
        self._seconds = framing.hop / framing.rate
        self._period = max(round(_MASK_SECONDS / self._seconds), 1)
        self._band_of = np.pad(self._bands.of_bins, (0, count * LANES - framing.bins), "edge")
        self.diffuse = packed(coherence + _SENSOR_NOISE * np.eye(self.channels)[..., None])
        self.drop(np.zeros(self.channels, bool))
        self._frames: int
        self._restart()

    @property
    def power(self) -> np.ndarray:
        """(groups, LANES) the latest frame's mean power after WPE."""
        return self._powers[masker.DEREVERBERATED]

    def fresh(self) -> "Masking":
        """One for the same microphones that has heard nothing."""
        other = copy.copy(self)
        other._restart()
        return other

    def drop(self, channels: np.ndarray) -> None:
        """Carry on without the masked `channels`."""
        self.channels, self.diffuse = int(np.sum(~channels)), self.diffuse.copy()
        self.diffuse_factor = aligned_zeros(*self.diffuse.shape[:-1])
        silence(self.diffuse, channels)
        _factorise(self.diffuse, self.diffuse_factor)

    def wake(self, talker: Extractor) -> None:
        talker.masker = masker.Masker(self._weights, self._bands.spans)

    def hear(self, x: np.ndarray, z: np.ndarray) -> None:
        """Take the next frame, before and after WPE."""
        self._frames += 1
        _measure(x, z, self.channels, self.diffuse_factor, self._powers)
        shared, rate = self._shared, level_rate(self._frames, self._seconds)
        shared[: masker.USUAL] = pool(self._powers.reshape(masker.USUAL, -1), self._bands.spans)
        self._level = follow_level(shared[masker.DEREVERBERATED], rate, shared[masker.USUAL])

    def mask(self, talker: Extractor) -> None:
        """Renew the masks of a talker whose beam has the frame's powers."""
        if talker.masker and self._frames % self._period == 0:
            powers = talker.beam.powers.reshape(masker.TALKER_ROWS, -1)
            masks, talker.speaks = talker.masker.push(
                powers, self._shared, self._level, self.channels, talker.beam.placed
            )
            masks.take(self._band_of, 1, talker.masks.reshape(2, -1), "clip")
            talker.temper()

    def _restart(self) -> None:
        self._powers = aligned_zeros(masker.USUAL, len(self.diffuse))
        self._shared, self._level, self._frames = aligned_zeros(4, GROUPS), 0.0, 0
