"""The one rule by which the low-rank methods order their outputs: the most speech first."""

from collections.abc import Iterator

import numpy as np

from robobss_ros.dsp.stft import Framing
from robobss_ros.separation.low_rank.iss import Demixer
from robobss_ros.speech.recordings import speech_energy


def speech_energies(demixer: Demixer, microphone: np.ndarray, framing: Framing) -> Iterator[float]:
    """The energy of the speech in each output, as the (bins, frames) `microphone` hears it."""
    for n in range(demixer.rows.shape[1]):
        yield speech_energy((demixer.outputs(n) * demixer.scale(n, microphone)).T, framing)


def speech_first(demixer: Demixer, microphone: np.ndarray, framing: Framing) -> np.ndarray:
    """The outputs' numbers, from the one with the most speech down."""
    return np.argsort([-energy for energy in speech_energies(demixer, microphone, framing)])
