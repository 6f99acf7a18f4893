"""A gain, a sign and a few shelving filters for each microphone, with no delay.

First-order shelves have minimum phase, as a microphone's low cut has. So a shelf that matches the
levels of two microphones matches their phase too.
"""

from dataclasses import dataclass

import numpy as np

from robobss_ros.dsp.jit import kernel

SHELVES = np.array([150.0, 800.0, 3500.0])  # Hz at which each shelf has half of its dB
_FADE = 0.004  # s over which a new gain takes over, so that it does not click


@dataclass(frozen=True, eq=False)
class Correction:
    """What makes the microphones alike."""

    decibels: np.ndarray
    """(M, 1 + shelves): each microphone's gain, then each shelf's gain below its frequency."""
    signs: np.ndarray
    """(M,) -1 for an inverted microphone, and 1 for the others."""

    def applied(self, audio: np.ndarray, rate: int) -> np.ndarray:
        """A corrected copy of (samples, M) audio."""
        return Equaliser(self, rate).push(audio)

    def response(self, frequencies: np.ndarray, rate: int) -> np.ndarray:
        """(M, frequencies) the complex factor on each microphone's spectrum."""
        gains = 10 ** (self.decibels[..., None] / 20)
        s = 1j * np.tan(np.pi * np.minimum(frequencies / rate, 0.4999)) / _warped(rate)[:, None]
        roots = np.sqrt(gains[:, 1:])
        return self.signs[:, None] * gains[:, 0] * np.prod((s + roots) / (s + 1 / roots), axis=1)


def shapes(frequencies: np.ndarray, rate: int) -> np.ndarray:
    """(frequencies, 1 + shelves): the dB that one dB of each part of a correction gives."""
    ratios = np.tan(np.pi * frequencies[:, None] / rate) / _warped(rate)
    return np.column_stack([np.ones(len(frequencies)), 1 / (1 + ratios**2)])


def _warped(rate: int) -> np.ndarray:
    """The shelves' frequencies, prewarped for the bilinear transform."""
    return np.tan(np.pi * np.minimum(SHELVES / rate, 0.4))


@kernel
def _filter(
    audio: np.ndarray, parts: np.ndarray, state: np.ndarray, fade: np.float32, result: np.ndarray
) -> None:
    """Each shelf adds a share of a one-pole low-pass, in Zavalishin's trapezoidal form.

    `parts` is (M, 7): the gain, each shelf's step and each one's share. `state` is (M, 4): what is
    left of the change of gain, and each low-pass. A sample that is zero is lost, and stays zero.
    """
    zero = np.float32(0)
    if not (parts[:, 4:].any() or state.any()):  # the usual case: steady gains alone
        gains = parts[:, 0].copy()
        for n in range(len(audio)):
            for m in range(len(gains)):
                result[n, m] = gains[m] * audio[n, m]
        return
    for m in range(audio.shape[1]):
        gain, step1, step2, step3, share1, share2, share3 = parts[m]
        change, state1, state2, state3 = state[m]
        for n in range(len(audio)):
            change = fade * change if abs(change) > np.float32(1e-7) else zero
            x = audio[n, m]
            if x == 0:
                result[n, m] = state1 = state2 = state3 = zero
                continue
            rise = step1 * (x - state1)
            x, state1 = x + share1 * (state1 + rise), state1 + rise + rise
            rise = step2 * (x - state2)
            x, state2 = x + share2 * (state2 + rise), state2 + rise + rise
            rise = step3 * (x - state3)
            x, state3 = x + share3 * (state3 + rise), state3 + rise + rise
            result[n, m] = (gain + change) * x
        state[m] = change, state1, state2, state3
    if not parts[:, 4:].any():
        state[:, 1:] = 0


class Equaliser:
    """Applies a correction to a stream of float32 (samples, M) blocks."""

    def __init__(self, correction: Correction, rate: int) -> None:
        self._rate, self._fade = rate, np.float32(np.exp(-1 / (_FADE * rate)))
        self._parts = self._design(correction)
        self._state = np.zeros((len(self._parts), 1 + len(SHELVES)), np.float32)

    def change(self, correction: Correction) -> None:
        """Go over to another correction from the next sample on."""
        before, self._parts = self._parts, self._design(correction)
        self._state[:, 0] += before[:, 0] - self._parts[:, 0]

    def push(self, audio: np.ndarray) -> np.ndarray:
        result = np.empty(audio.shape, np.float32)
        audio = np.ascontiguousarray(audio, np.float32)
        _filter(audio, self._parts, self._state, self._fade, result)
        return result

    def _design(self, correction: Correction) -> np.ndarray:
        gains = 10 ** (correction.decibels / 20)
        poles = _warped(self._rate) / np.sqrt(gains[:, 1:])
        parts = [correction.signs * gains[:, 0], poles / (1 + poles), gains[:, 1:] - 1]
        return np.column_stack(parts).astype(np.float32)
