"""The paper's method on one window: separate, deform the bases, and separate again."""

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp import nmf
from robobss_ros.dsp.smoothing import smoothed
from robobss_ros.ego_noise import mmse_stsa
from robobss_ros.ego_noise.bases import admitted
from robobss_ros.ego_noise.deformation import deformation
from robobss_ros.separation.interface import Setup
from robobss_ros.separation.low_rank.covariance import extraction, whitening
from robobss_ros.separation.low_rank.heard import Heard
from robobss_ros.separation.low_rank.iss import Demixer
from robobss_ros.separation.low_rank.mnmf import Mnmf
from robobss_ros.separation.low_rank.one_talker import noise_bases, speech_and_rest
from robobss_ros.separation.low_rank.speech_first import speech_first
from robobss_ros.separation.supervised.covariance_stage import SpeechOutput
from robobss_ros.separation.supervised.residual import floored_power, residual_noise, wiener_gain

ITERATIONS = 20
SPEECH_BASES = 3
"""Few, since at a low SNR more of them would learn the noise in the speech output too."""
SPARE_BASES = 2
"""Free bases beside the trained ones in each noise output, for what training never heard."""
REFINEMENTS = 2


def separate(setup: Setup, spectra: np.ndarray, cues: Cues) -> np.ndarray:
    """The speech in one window, then the rest."""
    settings, heard = setup.settings, Heard(setup, spectra, cues)
    method = SupervisedWindow(setup, heard)
    if settings.restart:
        method.restart(method.noise_at_microphone())
    speech = SpeechOutput(heard, method.bases, method.activations, method.rng)
    speech.describe(method.speech, method.model.demixer.matrices[:, method.order[1:]])
    for _ in range(REFINEMENTS if settings.covariance_stage else 0):
        speech.refine()
    if settings.dereverberate:
        overlap = setup.framing.frame // setup.framing.hop
        speech.dereverberate(lags=(overlap // 2, overlap))
    output = speech.output * wiener_gain(speech.speech / speech.noise, settings.post_filter)
    return speech_and_rest(heard.restore(output), spectra[:, heard.reference], setup.streams)


class SupervisedWindow:
    """Rank-1 MNMF with free bases for the speech, and trained ones for every other output.

    Attributes:
        trained: (bins, K) amplitude bases, F.
        bases: (bins, K) their squares, since Rank-1 MNMF models power. Each bin is brought to
            one, as the outputs are.
        activations: (K, frames) of `bases`, for the noise outputs as a whole.
        model: the latest separation.
        order: the numbers of its outputs, speech first.
        speech: (bins, frames) its speech, at the reference microphone's scale.
    """

    def __init__(self, setup: Setup, heard: Heard) -> None:
        settings = self._settings = setup.settings
        self._heard, self._framing = heard, setup.framing
        self.rng = np.random.default_rng(settings.seed)
        self.trained = noise_bases(setup)
        self.activations = admitted(heard.states, settings.noise_bases)
        self._untrained = 0 if settings.trained_bases else len(self.activations)
        if self._untrained:
            self.trained = nmf.random_factor(self.rng, *self.trained.shape)
        self.bases = self.trained**2 / np.mean(self.trained**2, axis=1, keepdims=True)
        self._separate(self._first_guess())

    def noise_at_microphone(self) -> np.ndarray:
        """(bins, frames) amplitudes A F G, by sections 3.2 to 3.4."""
        settings, heard = self._settings, self._heard
        mixing = floored_power(np.linalg.pinv(self.model.demixer.matrices)[:, heard.reference])
        modelled = np.sqrt(sum(mixing[:, n, None] * self.model.variance(n) for n in self.order[1:]))
        bases, activations = self.trained.copy(), admitted(heard.states, settings.noise_bases)
        nmf.fit(modelled, bases, activations, 5, amplitudes=True, threads=heard.threads)
        if settings.deformation_order:
            noise = np.abs(heard.microphone)
            sampled = np.ones(noise.shape, bool)
            if settings.sampler:
                noise, sampled = mmse_stsa.sample_noise(noise, modelled, settings.shape)
            bases *= deformation(noise, sampled, bases, activations, settings.deformation_order)
        return bases @ activations

    def restart(self, noise_amplitude: np.ndarray) -> None:
        """Separate again, from the speech as the estimator enhances it (section 3.5)."""
        heard, power, noise = (
            self._heard,
            floored_power(self.speech),
            floored_power(noise_amplitude),
        )
        left = residual_noise(power, self.bases, self.activations, heard.threads)
        prior = np.maximum(smoothed(power, 1, 1) / left - 1, 0.01)
        enhanced = power * mmse_stsa.gain_for(power, left, prior, self._settings.shape) ** 2
        covariances = heard.covariance(1 / (enhanced + noise)), heard.covariance(1 / noise)
        start = (enhanced + left) / left.mean(axis=1, keepdims=True)
        self._separate(extraction(*covariances, heard.threads), start)

    def _first_guess(self) -> np.ndarray:
        """W whose first output is whatever stands out of the noise, once that is whitened."""
        heard, threads = self._heard, self._heard.threads
        steady = heard.covariance()
        for _ in range(2):
            power = heard.mean_power(whitening(steady))
            noise = nmf.fit(
                power, self.bases, self.activations, 6, self._untrained, threads=threads
            )
            steady = heard.covariance(1 / np.maximum(noise, power))
        excess = power / noise
        excess /= np.median(excess[:, ::2], axis=1, keepdims=True)
        standing_out = np.clip(smoothed(excess, 1, 1) - 1.3, 0, 3) / noise
        return extraction(steady, steady + heard.covariance(standing_out), threads)

    def _separate(self, matrices: np.ndarray, speech: np.ndarray | None = None) -> None:
        """Iterate from `matrices`, with speech bases fitted to that power or to their output."""
        heard, demixer = self._heard, self._heard.demixer(matrices)
        self.model = self._source_model(
            demixer, floored_power(demixer.outputs(0)) if speech is None else speech
        )
        for _ in range(self._settings.iterations or ITERATIONS):
            self.model.iterate(heard.threads)
        self.order = speech_first(demixer, heard.microphone, self._framing)
        self.speech = demixer.outputs(self.order[0]) * demixer.scale(
            self.order[0], heard.microphone
        )

    def _source_model(self, demixer: Demixer, speech: np.ndarray) -> Mnmf:
        bins, channels, frames = self._heard.spectra.shape
        rng, others, spare = self.rng, channels - 1, SPARE_BASES
        free, rank = self._settings.bases or SPEECH_BASES, spare + len(self.activations)
        model = Mnmf(demixer, [free] + [rank] * others, [free] + [spare + self._untrained] * others)
        bases, activations = model.bases, model.activations[..., :frames]

        factors = nmf.random_factor(rng, bins, free), nmf.random_factor(rng, free, frames) / free
        nmf.fit(speech, *factors, 15, free, threads=self._heard.threads)
        bases[0, :, :free], activations[0, :free] = factors

        faint = 0.05 * self.bases.mean(axis=0) @ self.activations
        bases[1:, :, :spare] = nmf.random_factor(rng, others, bins, spare)
        activations[1:, :spare] = faint * nmf.random_factor(rng, others, spare, frames)
        bases[1:, :, spare:rank], activations[1:, spare:rank] = self.bases, self.activations
        return model
