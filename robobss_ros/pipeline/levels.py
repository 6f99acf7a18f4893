"""Output gain: fixed, or automatic with a limiter."""

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.stft import Framing
from robobss_ros.settings import Settings

_TARGET_RMS = 0.1  # −20 dB below full scale
_MOST_GAIN = 100.0
_SPEECH_SECONDS = 2.0  # how much speech the level is averaged over
_CEILING = 0.9
_RELEASE_SECONDS = 0.1


@kernel
def _follow_speech(
    powers: np.ndarray, active: np.ndarray, memory: float, sums: np.ndarray, gains: np.ndarray
) -> None:
    """Gains that bring each stream's mean speech power to the target. Pauses hold them."""
    for t in range(len(powers)):
        for k in range(powers.shape[1]):
            if active[t, k]:
                sums[0, k] = memory * sums[0, k] + powers[t, k]
                sums[1, k] = memory * sums[1, k] + 1
            if sums[0, k] > 0:
                gains[t, k] *= min(_TARGET_RMS * np.sqrt(sums[1, k] / sums[0, k]), _MOST_GAIN)


@kernel
def _limit(audio: np.ndarray, release: float, peaks: np.ndarray) -> None:
    """Turn each stream down at once to stay under the ceiling, and back up slowly."""
    for n in range(len(audio)):
        for k in range(len(peaks)):
            peaks[k] = max(abs(audio[n, k]), release * peaks[k], _CEILING)
            audio[n, k] *= _CEILING / peaks[k]


def levelled(audio: np.ndarray, settings: Settings) -> np.ndarray:
    """A whole utterance at the level that the settings ask for."""
    gain = 10 ** (settings.gain / 20)
    if settings.automatic_gain and audio.any():
        gain *= min(_TARGET_RMS / np.sqrt(np.mean(np.square(audio, dtype=float))), _MOST_GAIN)
        gain = min(gain, _CEILING / float(np.abs(audio).max()))
    return audio * np.float32(gain)


class Levels:
    """Gains act on spectra, so that overlapping frames smooth every change."""

    def __init__(self, framing: Framing, streams: int) -> None:
        self._framing = framing
        self._sums = np.zeros((2, streams))
        self._peaks = np.zeros(streams)

    def amplify(self, spectra: np.ndarray, active: np.ndarray, settings: Settings) -> np.ndarray:
        if not (settings.gain or settings.automatic_gain):
            return spectra
        framing = self._framing
        gains = np.full(active.shape, 10 ** (settings.gain / 20), np.float32)
        if settings.automatic_gain:
            scale = 2 / (framing.frame * np.sum(framing.windows[0] ** 2))
            powers = scale * np.sum(np.abs(spectra) ** 2, -1, np.float64)
            memory = np.exp(-framing.hop / framing.rate / _SPEECH_SECONDS)
            _follow_speech(powers, active, memory, self._sums, gains)
        return spectra * gains[..., None]

    def limit(self, audio: np.ndarray, settings: Settings) -> np.ndarray:
        if settings.automatic_gain:
            _limit(audio, np.exp(-1 / self._framing.rate / _RELEASE_SECONDS), self._peaks)
        return audio
