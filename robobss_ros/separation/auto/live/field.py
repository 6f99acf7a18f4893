"""One frame's way through live `auto`: WPE, each talker's beamformer and mask, and learning."""

import math
from collections.abc import Sequence

import numpy as np

from robobss_ros.dsp.dereverberation import Dereverberator
from robobss_ros.dsp.hermitian import add_outer, amplify, pack_frame, rescale, silence
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import aligned_zeros, load, maximum, spread, store
from robobss_ros.separation.auto.live.extractor import Extractor, Masking
from robobss_ros.separation.auto.live.mvdr import Priors
from robobss_ros.speech.masker import DIFFUSE_DIRECT, OUTPUT, RIVALS_DIRECT, RIVALS_OUTPUT

_BACKGROUND_SECONDS = 1.0  # the memory of the level, and of the covariance that a talker wakes to
_BACKGROUND_LAG = 0.25  # seconds, so that a talker is noticed before that covariance holds them
_PREDICTORS, _MOST_TAPS = 32, 8  # past frames times channels, from which WPE predicts
_WPE_PERIOD, _WPE_PRIOR, _WPE_MEMORY = 0.128, 0.2, 24.0  # seconds
# WPE's variance is the talkers' power, plus these shares of the frame's and of the recent power.
_WPE_MIXTURE, _WPE_FLOOR = 0.6, 0.01
_IDLE_WORTH = 0.05  # of a frame without speech; many such would drown the next talker's echoes
# How fast statistics go stale, per radian that the robot turns or a talker moves.
_TALKER_FORGETTING, _NOISE_FORGETTING, _ROOM_FORGETTING = 8.0, 4.0, 2.0


@kernel
def _follow_background(
    power: np.ndarray,
    lagging: np.ndarray,
    rates: tuple[float, float],
    level: np.ndarray,
    background: np.ndarray,
) -> None:
    for g in range(len(power)):
        store(level, (g,), (1 - rates[0]) * load(level, (g,)) + rates[0] * load(power, (g,)))
        add_outer(background[g], spread(1 - rates[1]), spread(rates[1]), lagging[g])


@kernel
def _add_rival(rival: np.ndarray, own: np.ndarray) -> None:
    for g in range(own.shape[1]):
        direct = maximum(load(own, (RIVALS_DIRECT, g)), load(rival, (DIFFUSE_DIRECT, g)))
        store(own, (RIVALS_OUTPUT, g), load(own, (RIVALS_OUTPUT, g)) + load(rival, (OUTPUT, g)))
        store(own, (RIVALS_DIRECT, g), direct)


class SoundField:
    """What all talkers share. `x` is the latest frame, and `z` the same after WPE.

    `trained` is the covariance of the robot's noise at present, if a noise model gives one.
    """

    def __init__(self, masking: Masking) -> None:
        self.masking, framing = masking, masking.framing
        count, channels = masking.diffuse.shape[:2]
        self._seconds = seconds = framing.hop / framing.rate
        self._wpe = Dereverberator(
            count,
            channels,
            taps=min(max(round(_PREDICTORS / channels), 1), _MOST_TAPS),
            gap=framing.delay // framing.hop // 2,  # later frames share the direct sound
            period=max(round(_WPE_PERIOD / seconds), 1),
            prior=_WPE_PRIOR / seconds,
            memory=_WPE_MEMORY / seconds,
        )
        self._past = aligned_zeros(round(_BACKGROUND_LAG / seconds) + 1, count, channels, 2)
        self.x, self.z = aligned_zeros(count, channels, 2), self._past[0]
        self.trained = aligned_zeros(0, channels, channels, 2)
        self._background = aligned_zeros(count, channels, channels, 2)
        self._level, self._frames = aligned_zeros(count), 0

    def hear(self, spectrum: np.ndarray) -> None:
        """Take the next (M, bins) frame."""
        self._frames += 1
        past, lagged = self._past, self._frames - len(self._past) + 1
        self.z = past[self._frames % len(past)]
        pack_frame(spectrum, self.x)
        self._wpe.filter(self.x, self.z)
        self.masking.hear(self.x, self.z)
        least = self._seconds / _BACKGROUND_SECONDS
        rates = max(1 / self._frames, least), max(1 / max(lagged, 1), least)
        lagging = past[lagged % len(past)]
        _follow_background(self.masking.power, lagging, rates, self._level, self._background)

    def wake(self, talker: Extractor) -> None:
        """Start to follow a talker who may have begun to speak."""
        heard = max(self._frames - len(self._past) + 1, 0) * self._seconds
        talker.beam.resume(self._background, min(heard, _BACKGROUND_SECONDS))
        self.masking.wake(talker)

    def separate(self, talkers: Sequence[Extractor], learning: bool) -> None:
        """Give each talker their output for the frame. Asleep, their last beam goes on."""
        awake = [talker for talker in talkers if talker.masker]
        for talker in talkers:
            if talker.masker:
                talker.beam.steer(Priors(self.masking.diffuse, self.trained, self._level))
            talker.beam.apply(self.z, measuring=talker in awake)
        for talker in awake:
            talker.beam.powers[RIVALS_OUTPUT:] = 0
            for rival in awake:
                if rival is not talker and rival.beam.placed and talker.beam.placed:
                    _add_rival(rival.beam.powers, talker.beam.powers)
            self.masking.mask(talker)
        if learning and awake:
            variance = _WPE_MIXTURE * self.masking.power + _WPE_FLOOR * self._level
            for talker in awake:
                talker.beam.learn(self.z, talker.masks, max(talker.speaks, talker.detected))
                variance += talker.masks[0] ** 2 * talker.beam.powers[OUTPUT]
            self._wpe.learn(max(_IDLE_WORTH, *(talker.speaks for talker in awake)) / variance)

    def move(self, talkers: Sequence[Extractor], angle: float) -> None:
        """The paths of the `talkers`' sound have changed, as by a turn of `angle` radians."""
        self._wpe.forget(math.exp(-_ROOM_FORGETTING * angle))
        keeps = math.exp(-_TALKER_FORGETTING * angle), math.exp(-_NOISE_FORGETTING * angle)
        for talker in talkers:
            talker.beam.forget(*keeps)

    def recalibrate(self, gains: np.ndarray) -> None:
        """The channels have these (groups, M, 2, LANES) `gains` from now on."""
        self._wpe.recalibrate(gains)
        rescale(self._background, gains)
        for frame in self._past:
            amplify(frame, gains)

    def drop(self, channels: np.ndarray) -> None:
        """Carry on without the masked `channels`, keeping what the others have taught."""
        self.masking.drop(channels)
        self._wpe.drop(channels)
        self._past[:, :, channels] = 0
        silence(self._background, channels)
