"""Filter a talker's speech again, with everything that was heard around it.

This is the WPD beamformer in its factorised form: WPE and then weighted MPDR, both weighted by one
over the talker's variance λ (Boeddeker and others, ICASSP 2020). The live output and mask give λ
and the RTF. The masker then hears the new output, and may give λ for another round. While the robot
moves, the RTF turns with the tracked direction and the covariance stays, as the robot's noise does.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robobss_ros.dsp.dereverberation import dereverberate
from robobss_ros.dsp.hermitian import add_outer, combine
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import LANES, TINY, aligned_zeros, load, spread
from robobss_ros.separation.auto.history import Excerpt
from robobss_ros.separation.auto.live import mvdr, rtf
from robobss_ros.separation.auto.live.extractor import Extractor, Masking
from robobss_ros.speech.masker import RIVALS_OUTPUT


class Effort(NamedTuple):
    """Times are seconds."""

    history: float
    """How much of the past is kept."""
    context: float
    """How far it listens to either side of the speech."""
    predictors: int
    """The most past frames times channels from which WPE predicts."""
    rounds: int


UTTERANCE = Effort(history=14.5, context=1.0, predictors=36, rounds=1)
_PREDICTORS_PER_SECOND, _MOST_TAPS = 9.0, 12  # more would fit the speech itself
_WPE_PRIOR = 0.5  # frames without reverberation
_FLOOR = 0.06  # of λ, relative to the talker's mean power in the bin
_LEAST_MASK = 0.03  # in λ, so that a word that the mask missed is not cancelled
_SLICES = 8  # into which the work is divided
_WPE_SHARE = 0.45  # of the work


@kernel
def _weighted_mean(z: np.ndarray, weights: np.ndarray, covariance: np.ndarray) -> None:
    """Σ weight · z zᴴ / Σ weight, over one group's frames."""
    total, covariance[:] = spread(TINY), 0
    for t in range(len(z)):
        add_outer(covariance, spread(1.0), load(weights, (t,)), z[t])
        total += load(weights, (t,))
    combine(covariance, 1 / total, spread(0.0), covariance)


class _Refiltering:
    """One excerpt's frames, and the latest estimate of the talker in them."""

    def __init__(self, excerpt: Excerpt, masking: Masking, predictors: int) -> None:
        self._excerpt, self._masking, framing = excerpt, masking, masking.framing
        frames, (groups, channels) = len(excerpt.x), excerpt.x[0].shape[:2]
        heard = excerpt.worth.sum() * framing.hop / framing.rate
        taps = min(int(min(predictors, heard * _PREDICTORS_PER_SECOND) / channels), _MOST_TAPS)
        gap = framing.delay // framing.hop // 2
        self._lags = np.r_[gap : gap + taps, 0]
        self._z = aligned_zeros(frames, groups, channels, 2)
        self._y, self._masks = aligned_zeros(frames, groups, 2), aligned_zeros(frames, 2, groups)
        self._speaks = np.zeros(frames, np.float32)
        for t, take in enumerate(excerpt.takes):
            if take:
                self._y[t], self._masks[t], self._speaks[t] = take.y, take.masks, take.speaks
        self._talker, self._steering = Extractor(framing, channels), excerpt.steering
        if not excerpt.placed:  # a steering vector has the length of one in a free field
            length = np.sqrt(np.square(self._steering[0]).sum((1, 2), keepdims=True) + TINY)
            self._steering = [self._steering[0] * (masking.channels**0.5 / length)] * frames
        # Where they were asleep in the wanted frames, they may have spoken unnoticed.
        known = [bool(take) or t not in excerpt.wanted for t, take in enumerate(excerpt.takes)]
        self._worth = excerpt.worth * known

    def learn(self) -> Iterator[float]:
        """Fit WPE and the beamformer. Gives the share of the work in each step."""
        excerpt, beam, framing = self._excerpt, self._talker.beam, self._masking.framing
        worth, self._worth = self._worth, excerpt.worth
        speaks = self._speaks * worth
        power = np.square(self._y).sum(2) * (self._masks[:, 0] ** 1.5 + np.float32(_LEAST_MASK))
        level = np.tensordot(speaks, power, 1) / (speaks.sum() + np.float32(1e-9)) + np.float32(
            TINY
        )
        weights = worth[:, None, None] / (power + np.float32(_FLOOR) * level)
        x, z = np.stack(excerpt.x, 1), aligned_zeros(len(weights), *excerpt.x[0].shape[1:-1])
        for g, heard in enumerate(x):
            own = np.ascontiguousarray(weights[:, g])
            dereverberate(heard, own, self._lags, _WPE_PRIOR, z)
            _weighted_mean(z, own, beam.covariances[mvdr.LONG, g])
            self._z[:, g] = z
            yield 1 / len(x)
        self._level = np.square(self._z).sum(3).mean((0, 2))
        beam.known, aim = float(worth.sum()) * framing.hop / framing.rate, None
        beam.forget(0.0, 1.0)
        for t in np.flatnonzero(speaks > 0.01).tolist():
            aim = self._aim(t, aim)
            beam.learn_talker(self._z[t], self._y[t], self._masks[t], float(speaks[t]), 1.0)

    def apply(
        self, frames: range, strength: float, reference: int, out: np.ndarray
    ) -> Iterator[float]:
        """Give new outputs and masks for the `frames`, and put the wanted ones in `out`."""
        excerpt, talker, masking = self._excerpt, self._talker, self._masking.fresh()
        beam, nothing = talker.beam, aligned_zeros(0, *talker.beam.factor.shape[1:-1])
        priors, aim = mvdr.Priors(masking.diffuse, nothing, self._level), None
        masking.wake(talker)
        for t in frames:
            if aim is not (aim := self._aim(t, aim)):
                beam.aim(aim, True, masking.diffuse_factor)
                beam.steer(priors)
            masking.hear(excerpt.x[t], self._z[t])
            beam.apply(self._z[t])
            take = excerpt.takes[t]
            beam.powers[RIVALS_OUTPUT:] = take.rivals if take else 0
            talker.detected = take.speaks if take else 0.0
            masking.mask(talker)
            self._y[t], self._masks[t], self._speaks[t] = beam.y, talker.masks, talker.speaks
            if t in excerpt.wanted:
                talker.give(strength, reference, out[t - excerpt.wanted.start])
            yield 1 / len(frames)

    def _aim(self, t: int, aim: np.ndarray | None) -> np.ndarray:
        """Carry what was learned to where the talker was in frame `t`."""
        steering, beam = self._steering[t], self._talker.beam
        if steering is not aim:
            rtf.carry(beam.vectors[mvdr.PRODUCTS], beam.vectors[mvdr.STEERING], steering)
            beam.vectors[mvdr.STEERING], beam.placed = steering, True
        return steering


def refilter(
    excerpts: list[Excerpt], masking: Masking, effort: Effort, strength: float, reference: int
) -> Iterator[np.ndarray | None]:
    """None after each slice of the work, and at last the wanted (frames, bins) spectra."""
    total, done = effort.rounds * sum(len(excerpt.x) for excerpt in excerpts), 0.0
    outs = [np.zeros((len(e.wanted), len(e.x[0]), LANES), np.complex64) for e in excerpts]
    for excerpt, out in zip(excerpts, outs, strict=True):
        work = _Refiltering(excerpt, masking, effort.predictors)
        for later in reversed(range(effort.rounds)):
            frames = range(len(excerpt.x)) if later else excerpt.wanted
            stages = work.learn(), work.apply(frames, strength, reference, out)
            for stage, share in zip(stages, (_WPE_SHARE, 1 - _WPE_SHARE), strict=True):
                for step in stage:
                    done += _SLICES * share * step * len(excerpt.x) / total
                    if done > 1.001:
                        done -= 1
                        yield None
    spectra = np.concatenate(outs)
    yield spectra.reshape(len(spectra), -1)[:, : masking.framing.bins]
