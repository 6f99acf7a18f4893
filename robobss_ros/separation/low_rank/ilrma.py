"""ILRMA and auxiliary-function IVA on a whole window: Rank-1 MNMF with nothing trained.

IVA (Ono, WASPAA 2011) is the case of one flat basis, which gives all bins of a source one
variance in each frame.
"""

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.nmf import random_factor
from robobss_ros.separation.interface import Setup
from robobss_ros.separation.low_rank.covariance import whitening
from robobss_ros.separation.low_rank.heard import Heard
from robobss_ros.separation.low_rank.iss import Demixer
from robobss_ros.separation.low_rank.mnmf import Mnmf
from robobss_ros.separation.low_rank.speech_first import speech_first
from robobss_ros.settings import Settings

ITERATIONS = 100
BASES = 5


def blind_model(demixer: Demixer, settings: Settings) -> Mnmf:
    """The source model of `settings.method`, at its start, for outputs of unit power."""
    outputs = demixer.rows.shape[1]
    learned = 0 if settings.method == "iva" else settings.bases or BASES
    model = Mnmf(demixer, [max(learned, 1)] * outputs, [learned] * outputs)
    activations = model.activations[..., : demixer.frames]
    model.bases[:], activations[:] = 1, 1
    if learned:
        rng = np.random.default_rng(settings.seed)
        model.bases[:] = random_factor(rng, *model.bases.shape)
        activations[:] = random_factor(rng, *activations.shape) / learned
    return model


def separate(setup: Setup, spectra: np.ndarray, cues: Cues) -> np.ndarray:
    """One output for each microphone, of which those with the most speech become the streams."""
    heard = Heard(setup, spectra, cues)
    demixer = heard.demixer(whitening(heard.covariance()))
    model = blind_model(demixer, setup.settings)
    for _ in range(setup.settings.iterations or ITERATIONS):
        model.iterate(heard.threads)
    chosen = speech_first(demixer, heard.microphone, setup.framing)[: setup.streams]
    streams = [demixer.outputs(n) * demixer.scale(n, heard.microphone) for n in chosen]
    return np.stack([heard.restore(stream) for stream in streams], axis=1)
