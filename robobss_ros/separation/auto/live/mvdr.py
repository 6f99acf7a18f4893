"""An MVDR beamformer, w = N⁻¹a / aᴴN⁻¹a, whose interference covariance N follows a mask.

A frame counts in N by ν / (ν + λ), where λ is the talker's power in the output and ν the rest.
That is the weighted MPDR beamformer (Nakatani and Kinoshita, IEEE SPL 2019): the talker's loud
bins hardly count, so a small error in the RTF a does not cancel them. N is the sum of a short
memory, which nulls a new sound within a few frames, and a long one, which makes the nulls deep.
"""

from typing import NamedTuple

import numpy as np

from robobss_ros.dsp.hermitian import (
    add_outer,
    amplify,
    combine,
    factorise,
    inner,
    mean_diagonal,
    rescale,
    scale,
    silence,
    solve,
    whiten,
)
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import (
    TINY,
    abs2,
    aligned_zeros,
    conj,
    load,
    minimum,
    spread,
    sqrt,
    store,
)
from robobss_ros.separation.auto.live import rtf
from robobss_ros.speech import masker

_SHORT_SECONDS, _LONG_SECONDS, _SHORT_SHARE = 0.3, 5.0, 0.2
_RESIDUAL_SECONDS = 0.12  # half of ν is the frame's own, and half its mean over so long
_LOUDEST = 1.5  # times a usual frame: a bang counts no more in the long memory, or it would fill it
_SHARE_DOUBT = 0.8  # how far a frame is also kept out of N by the talker's share of it
_RTF_SECONDS = 10.0  # of speech
_RTF_PERIOD = 4  # frames between two estimates of a group's RTF
_LOADING = 1e-4
_VOICE_LOADING = 2e-3  # of an unplaced talker's power, or in a quiet room their echoes set the RTF
# At first N is taken for a diffuse field. Without a direction there is no beam to protect, and
# only a sharp N finds the talker.
_DOUBT_SECONDS, _UNPLACED_DOUBT_SECONDS = 0.04, 0.004
# A noise model keeps a share beside the long memory, and at first counts as some seconds heard.
_TRAINED_SHARE, _TRAINED_SECONDS = 0.3, 2.0

# Rows of a beamformer's vectors, and of its covariances.
STEERING, FIXED, RTF, WEIGHTS, PRODUCTS, _WHITE_STEERING = range(6)
_SHORT, LONG, SPEECH = range(3)


class Priors(NamedTuple):
    """What is known of the interference besides what a beamformer has heard."""

    diffuse: np.ndarray
    """The coherence of sound from everywhere."""
    trained: np.ndarray
    """The covariance of the robot's noise. It has no groups without a noise model."""
    level: np.ndarray
    """The microphones' recent power."""


@kernel
def _superdirective(diffuse_factor: np.ndarray, vectors: np.ndarray, powers: np.ndarray) -> None:
    for g in range(len(diffuse_factor)):
        directivity = solve(diffuse_factor[g], vectors[STEERING, g], vectors[FIXED, g]) + TINY
        scale(vectors[FIXED, g], 1 / directivity)
        store(powers, (masker.DIRECTIVITY, g), directivity)


@kernel
def _apply(
    z: np.ndarray,
    vectors: np.ndarray,
    factor: np.ndarray,
    passed: np.ndarray,
    measuring: bool,
    y: np.ndarray,
    powers: np.ndarray,
) -> None:
    white = np.empty_like(z[0])
    for g in range(len(z)):
        frame, steering = z[g], vectors[STEERING, g]
        output = inner(vectors[WEIGHTS, g], frame)
        store(y, (g,), output)
        if not measuring:
            continue
        fixed, directivity = inner(vectors[FIXED, g], frame), load(powers, (masker.DIRECTIVITY, g))
        summed = inner(steering, frame) / (inner(steering, steering).real + TINY)
        store(powers, (masker.OUTPUT, g), abs2(output))
        store(powers, (masker.SUPERDIRECTIVE, g), abs2(fixed))
        store(powers, (masker.DELAY_SUM, g), abs2(summed))
        store(powers, (masker.AGREEMENT, g), (output * conj(fixed)).real)
        store(powers, (masker.POSTERIOR_SNR, g), abs2(output) / load(passed, (g,)))
        store(powers, (masker.WHITENED, g), whiten(factor[g], frame, white))
        store(powers, (masker.WHITENED_DIRECT, g), abs2(inner(vectors[_WHITE_STEERING, g], white)))
        store(powers, (masker.DIFFUSE_DIRECT, g), abs2(fixed) * directivity)


@kernel
def _learn_interference(
    z: np.ndarray,
    y: np.ndarray,
    masks: np.ndarray,
    passed: np.ndarray,
    rates: tuple[float, float, float],
    residual: np.ndarray,
    voice: np.ndarray,
    covariances: np.ndarray,
) -> None:
    short, long, smoothing = rates
    for g in range(len(z)):
        mask, power = load(masks, (0, g)), abs2(load(y, (g,)))
        now, before = (1 - mask) * (1 - mask) * power, load(residual, (g,))
        store(residual, (g,), before + smoothing * (now - before))
        store(voice, (g,), (1 - long) * load(voice, (g,)) + long * mask * mask * power)
        rest, usual = (now + before) / 2 + TINY, load(passed, (g,))
        weight = rest / (rest + mask * power) * (1 - _SHARE_DOUBT * load(masks, (1, g)))
        add_outer(covariances[_SHORT, g], spread(1 - short), short * weight, z[g])
        weight *= _LOUDEST * usual / ((_LOUDEST - 1) * usual + rest)
        add_outer(covariances[LONG, g], spread(1 - long), long * weight, z[g])


@kernel
def _learn_talker(
    z: np.ndarray,
    y: np.ndarray,
    masks: np.ndarray,
    speaks: float,
    keep: float,
    placed: bool,
    products: np.ndarray,
    sums: np.ndarray,
    speech: np.ndarray,
) -> None:
    for g in range(len(z)):
        if placed:
            rtf.regress(
                z[g], load(y, (g,)), load(masks, (0, g)), speaks, keep, products[g], sums[g]
            )
        else:
            rtf.add_speech(z[g], load(masks, (1, g)), speaks, keep, speech[g])


@kernel
def _steer(
    covariances: np.ndarray,
    sums: np.ndarray,
    voice: np.ndarray,
    priors: Priors,
    doubt: float,
    trust: float,
    placed: bool,
    due: int,
    vectors: np.ndarray,
    factor: np.ndarray,
    passed: np.ndarray,
) -> None:
    """Renew w, and the RTF of the groups that are `due`, or of all if that is negative."""
    diffuse, trained, level = priors
    total, scratch = np.zeros_like(factor[0]), np.zeros_like(factor[:2])
    for g in range(len(factor)):
        combine(total, spread(0.0), doubt * load(level, (g,)), diffuse[g])
        combine(total, spread(1.0), spread(_SHORT_SHARE), covariances[_SHORT, g])
        combine(total, spread(1.0), spread(1.0), covariances[LONG, g])
        if len(trained):  # it cannot be louder than all that is heard
            plausible = minimum(load(level, (g,)) / (mean_diagonal(trained[g]) + TINY), 1)
            combine(total, spread(1.0), trust * plausible, trained[g])
        loading = _LOADING * mean_diagonal(total) + (not placed) * _VOICE_LOADING * load(
            voice, (g,)
        )
        factorise(total, loading + TINY, factor[g])
        d, a, w = vectors[STEERING, g], vectors[RTF, g], vectors[WEIGHTS, g]
        if due < 0 or g % _RTF_PERIOD == due:
            if placed:
                rtf.posterior(vectors[PRODUCTS, g], sums[g], total, d, scratch, a)
            else:
                rtf.principal(covariances[SPEECH, g], factor[g], d, w, a)
        least = 1 / (solve(factor[g], a, w) + TINY)
        scale(w, least)
        store(passed, (g,), least)
        white = vectors[_WHITE_STEERING, g]
        scale(white, 1 / sqrt(whiten(factor[g], d, white) + TINY))


class Mvdr:
    """For frames that are `seconds` apart. After `apply`, `y` is the output of the latest.

    Attributes:
        vectors: (6, groups, M, 2, LANES), by the rows named above.
        covariances: (3, groups, M, M, 2, LANES), likewise.
        sums: (groups, 3, LANES), which go with the PRODUCTS of `rtf.regress`.
        powers: (TALKER_ROWS, groups, LANES), as `speech.masker` names them.
        known: the seconds that the long memory holds.
    """

    def __init__(self, groups: int, channels: int, seconds: float) -> None:
        self._seconds, self.known, self.placed = seconds, 0.0, False
        self.vectors = aligned_zeros(6, groups, channels, 2)
        self.covariances = aligned_zeros(3, groups, channels, channels, 2)
        self.sums, self.factor = (
            aligned_zeros(groups, 3),
            aligned_zeros(groups, channels, channels, 2),
        )
        self.y, self.powers = aligned_zeros(groups, 2), aligned_zeros(masker.TALKER_ROWS, groups)
        self._passed, self._residual, self._voice = aligned_zeros(3, groups)  # wᴴNw, ν and λ
        self._frames, self._changed = 0, True

    def aim(
        self, steering: np.ndarray, placed: bool, diffuse_factor: np.ndarray, moved: bool = False
    ) -> None:
        """Take a new prior. If the talker has `moved` there, what was learned goes along.

        A talker who is not `placed` has the reference microphone alone as their `steering`.
        """
        if moved:
            rtf.carry(self.vectors[PRODUCTS], self.vectors[STEERING], steering)
        self.vectors[STEERING], self.placed, self._changed = steering, placed, True
        _superdirective(diffuse_factor, self.vectors, self.powers)
        if not placed:
            self.vectors[FIXED] = steering

    def resume(self, background: np.ndarray, seconds: float) -> None:
        """Take the covariance of the `background`, as heard for so many `seconds` just now."""
        if seconds:
            self.known += seconds
            self.covariances[_SHORT], long = background, self.covariances[LONG]
            long += np.float32(seconds / self.known) * (background - long)

    def steer(self, priors: Priors) -> None:
        """Renew the weights."""
        self._frames += 1
        doubt = _DOUBT_SECONDS if self.placed else _UNPLACED_DOUBT_SECONDS
        _steer(
            self.covariances,
            self.sums,
            self._voice,
            priors,
            (1 + self.known / doubt) ** -1.5,
            _TRAINED_SHARE + _TRAINED_SECONDS / (self.known + _TRAINED_SECONDS / 4),
            self.placed,
            -1 if self._changed else self._frames % _RTF_PERIOD,
            self.vectors,
            self.factor,
            self._passed,
        )
        self._changed = False

    def apply(self, z: np.ndarray, measuring: bool = True) -> None:
        """y = wᴴz and, if `measuring`, the `powers` from which the mask is estimated."""
        _apply(z, self.vectors, self.factor, self._passed, measuring, self.y, self.powers)

    def learn(self, z: np.ndarray, masks: np.ndarray, speaks: float) -> None:
        """Learn from the frame last applied, with the masker's outputs for it."""
        seconds = self._seconds
        self.known = min(self.known + seconds, _LONG_SECONDS)
        spans = _SHORT_SECONDS, self.known, _RESIDUAL_SECONDS
        short, long, smoothing = (min(seconds / span, 1.0) for span in spans)
        rates = short, long, smoothing
        _learn_interference(
            z, self.y, masks, self._passed, rates, self._residual, self._voice, self.covariances
        )
        self.learn_talker(z, self.y, masks, speaks, 1 - speaks * seconds / _RTF_SECONDS)

    def learn_talker(
        self, z: np.ndarray, y: np.ndarray, masks: np.ndarray, speaks: float, keep: float
    ) -> None:
        products, speech = self.vectors[PRODUCTS], self.covariances[SPEECH]
        _learn_talker(z, y, masks, speaks, keep, self.placed, products, self.sums, speech)

    def forget(self, talker: float, interference: float) -> None:
        """Keep these shares of what was learned of the talker, and of everything else."""
        learned = (
            (self.vectors[PRODUCTS], self.sums) if self.placed else (self.covariances[SPEECH],)
        )
        for sums in learned:
            sums *= np.float32(talker)
            sums[np.abs(sums) < TINY] = 0  # denormals are slow
        self.known = max(self.known * interference, min(self.known, 2 * _SHORT_SECONDS))

    def recalibrate(self, gains: np.ndarray) -> None:
        """The channels have these `gains` from now on."""
        for covariance in self.covariances:
            rescale(covariance, gains)
        amplify(self.vectors[PRODUCTS], gains)
        self._changed = True

    def drop(self, channels: np.ndarray) -> None:
        """Carry on without the masked `channels`."""
        for covariance in self.covariances:
            silence(covariance, channels)
        self.vectors[:, :, channels], self._changed = 0, True
