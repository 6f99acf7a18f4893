"""Supervised Rank-1 MNMF one frame at a time.

The latest filter splits each frame into a speech output and noise outputs. The trained bases
explain the noise outputs, and their activations say how much noise the speech output holds. Free
bases explain the rest of it. That gives the post-filter, and the weights with which the frame
then teaches the filter and every basis.
"""

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.lanes import grouped
from robobss_ros.dsp.least_squares import power_of
from robobss_ros.dsp.online_nmf import OnlineNmf, band_bases, frame_level
from robobss_ros.dsp.smoothing import smoothed
from robobss_ros.ego_noise.bases import excerpt_spectra
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.separation.interface import Separator, Setup
from robobss_ros.separation.low_rank.covariance import covariance
from robobss_ros.separation.low_rank.one_talker import noise_bases, speech_and_rest, unused_streams
from robobss_ros.separation.supervised.residual import SPEECH_RATIO, wiener_gain
from robobss_ros.separation.supervised.speech_filter import SpeechFilter

SPEECH_BASES = 12
# How many seconds of its own kind of audio each estimate remembers.
_NOISE_MEMORY, _TALKER_MEMORY, _NOISE_BASES_MEMORY, _SPEECH_BASES_MEMORY = 1.5, 3.6, 5.0, 12.0
_CALIBRATION_WORTH = 0.36
"""Seconds of live audio. It is little, since the robot may have changed shape or room since."""
_DIRECTED_SHARE = 0.3
"""The share of the decision-directed estimate in the speech's level, beside the NMF's."""
_OVERSUBTRACTION = 1.6
_THREE = np.full(3, 1 / 3, np.float32)


class SupervisedMnmf(Separator):
    """Gives the speech, then the rest."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        framing = setup.framing
        self._per_second = framing.rate / framing.hop
        self._covariances = _calibration(setup)
        levels = _padded(np.einsum("smmf->sf", self._covariances).real)
        self._levels = np.maximum(levels / levels.mean(axis=0), 1e-6)
        states, bins = levels.shape
        bases = _padded(noise_bases(setup).T ** 2).reshape(states, -1, bins)
        bases = (bases / bases.mean(axis=1, keepdims=True) * self._levels[:, None]).reshape(
            -1, bins
        )
        self._others = OnlineNmf(bases, _NOISE_BASES_MEMORY * self._per_second, trust=3)
        self._residual = OnlineNmf(bases, _NOISE_BASES_MEMORY * self._per_second, trust=3)
        bands = _padded(band_bases(framing, setup.settings.bases or SPEECH_BASES))
        self._speech = OnlineNmf(bands, _SPEECH_BASES_MEMORY * self._per_second, trust=0.3)
        self._last_snr = np.zeros(bins, np.float32)
        self._use(np.ones(setup.channels, bool))

    def warnings(self) -> list[str]:
        return unused_streams(self.setup)

    def recalibrate(self, change: np.ndarray, model: NoiseModel | None) -> None:
        super().recalibrate(change, model)
        self._covariances *= change[:, None] * change.conj()
        self._use(self._healthy)

    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        speech = np.zeros_like(spectra[:, 0])
        microphone = speech.copy()
        for t, (spectrum, healthy) in enumerate(zip(spectra, cues.healthy, strict=True)):
            if (healthy != self._healthy).any():
                self._use(healthy)
            reference = self.setup.reference(healthy)
            microphone[t], spectrum = spectrum[reference], spectrum[self._channels]
            if level := frame_level(spectrum):
                row = int(np.searchsorted(self._channels, reference))
                output = self._frame(spectrum / level, cues.states[t], row, cues.learning[t])
                speech[t] = level * output[: speech.shape[1]]
        return speech_and_rest(speech, microphone, self.setup.streams)

    def _use(self, healthy: np.ndarray) -> None:
        """Start the filter again, on the healthy microphones if there are two."""
        self._healthy = healthy.copy()
        self._channels = np.flatnonzero(healthy | (healthy.sum() < 2))
        self._filter = SpeechFilter(self._covariances[:, self._channels][:, :, self._channels])
        self._noise_frames = np.full_like(self._levels, _CALIBRATION_WORTH * self._per_second)
        self._talker_frames = np.ones_like(self._last_snr)

    def _frame(
        self, spectrum: np.ndarray, admitted: np.ndarray, reference: int, learning: bool
    ) -> np.ndarray:
        """The speech in one (channels, bins) frame of unit power."""
        states, count = np.flatnonzero(admitted), self.setup.settings.noise_bases
        output, powers = self._filter.apply(spectrum, states, reference)
        unit, colour = powers[1].mean(), self._levels[states].sum(axis=0)
        power, others = powers / unit  # both are whitened by the admitted states' noise

        activations = np.repeat(admitted / np.float32(count), count).astype(np.float32)
        expected = self._others.explain(others * colour, activations, steps=4) / colour
        noise = activations @ self._residual.bases / colour
        voice = np.full(len(self._speech.bases), 0.1, np.float32)
        speech = self._speech.explain(power, voice, steps=2, known=noise)

        posterior = power / noise
        directed = 0.9 * self._last_snr + 0.1 * np.maximum(posterior - 1, 0) + 1e-3
        snr = (speech / noise) ** (1 - _DIRECTED_SHARE) * directed**_DIRECTED_SHARE
        presence = snr / (1 + snr)
        self._last_snr = presence**2 * posterior

        if learning:
            standing_out = np.minimum(_around(posterior) / SPEECH_RATIO, 1e3)
            absence = (1 - presence) / (1 + standing_out**4)
            self._others.learn(others * colour, expected * colour, activations, absence)
            self._residual.learn(1.05 * power * colour, noise * colour, activations, absence)
            self._speech.learn(power, speech + noise, voice)
            variance = unit * np.maximum(expected, others / 10)
            self._teach_filter(states, variance, presence, _around(others / expected))
        return output * wiener_gain(snr / _OVERSUBTRACTION, self.setup.settings.post_filter)

    def _teach_filter(
        self, states: np.ndarray, variance: np.ndarray, presence: np.ndarray, surprise: np.ndarray
    ) -> None:
        """Share the frame between the noise and the talker.

        Only what is surely speech teaches the steering vector, and a little of any `surprise`
        in the noise outputs, by which a talker in a new place is found.
        """
        noise = 1 - presence
        talker = np.maximum(presence**4 - 0.1, 0.1 * np.clip(surprise - 1.5, 0, 1))
        heard = np.minimum(self._noise_frames[states] + noise, _NOISE_MEMORY * self._per_second)
        self._noise_frames[states] = heard
        self._talker_frames += talker
        np.minimum(self._talker_frames, _TALKER_MEMORY * self._per_second, out=self._talker_frames)
        rates = noise / (heard.mean(axis=0) + 1), talker / self._talker_frames
        self._filter.learn(states, variance, *rates)


def _calibration(setup: Setup) -> np.ndarray:
    """(states, channels, channels, bins) the covariance of each excerpt, with bursts levelled."""
    assert setup.noise_model is not None
    covariances = []
    for excerpt in setup.noise_model.excerpts:
        spectra = np.ascontiguousarray(excerpt_spectra(excerpt, setup.framing).T)
        power = power_of(spectra).mean(axis=1) + 1e-30
        loudness = smoothed(power / power.mean(axis=1, keepdims=True), 8, 1) + 1e-3
        covariances.append(covariance(spectra, 1 / loudness).transpose(1, 2, 0))
    return np.array(covariances) / np.einsum("smmf->smf", np.real(covariances)).mean()


def _padded(rows: np.ndarray) -> np.ndarray:
    """(..., bins) with the last bin repeated to fill a group of lanes, as `SpeechFilter` does."""
    return grouped(rows, "edge").reshape(*rows.shape[:-1], -1).astype(np.float32)


def _around(row: np.ndarray) -> np.ndarray:
    """The mean of each bin and its two neighbours."""
    return np.convolve(row, _THREE, "same")
