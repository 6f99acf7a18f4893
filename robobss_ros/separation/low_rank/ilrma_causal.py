"""ILRMA and IVA on live audio: separate the last few seconds, and apply the latest filter.

Each round starts afresh. Carrying on from the last one would keep for good the swapped bins that
the first fraction of a second gives.
"""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from robobss_ros.cues import Cues
from robobss_ros.dsp.least_squares import adjoint, normalised
from robobss_ros.separation.interface import Separator, Setup
from robobss_ros.separation.low_rank.covariance import whitening
from robobss_ros.separation.low_rank.heard import Heard
from robobss_ros.separation.low_rank.ilrma import blind_model
from robobss_ros.separation.low_rank.speech_first import speech_energies

MEMORY_SECONDS = 6.0
ITERATIONS = 40
_MOST_FRAMES = 512
_FRAMES_PER_CHANNEL = 4
"""Learning starts once it has this many, since fewer can be fitted exactly."""
_RENEWAL = 0.2
"""A round waits until this share of the frames is new: sooner, it would find the same filters."""
_ECHO = 0.25
"""An output with less than this share of the loudest talker's power is no talker itself."""
_WORK_PER_SECOND = 8e8
"""Bins times frames times squared channels to sweep, which sets the load."""


class Ilrma(Separator):
    """Spreads each round over many hops. Until the first ends, it gives the microphone."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        framing = setup.framing
        self._least = _FRAMES_PER_CHANNEL * setup.channels
        frames = min(round(MEMORY_SECONDS * framing.rate / framing.hop), _MOST_FRAMES)
        self._recent: deque[np.ndarray] = deque(maxlen=max(frames, 2 * self._least))
        self._filters: np.ndarray | None = None
        self._steps: Iterator[None] = iter(())

    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        outputs = np.zeros((len(spectra), self.setup.streams, spectra.shape[2]), np.complex64)
        for t, spectrum in enumerate(spectra):
            if self._filters is None:
                outputs[t, 0] = spectrum[self.setup.reference(cues.healthy[t])]
            else:
                outputs[t] = _bounded(np.einsum("kmf,mf->kf", self._filters, spectrum), spectrum)
            if cues.learning[t] and spectrum.any():
                self._recent.append(spectrum.copy())
                if next(self._steps, True) and len(self._recent) >= self._least:
                    self._steps = self._round(cues.healthy[t].copy())
        return outputs

    def _round(self, healthy: np.ndarray) -> Iterator[None]:
        """Learn new filters, pausing whenever a hop's share of the work is done."""
        setup, framing = self.setup, self.setup.framing
        for _ in range(int(_RENEWAL * len(self._recent))):
            yield
        cues = Cues.blank(np.zeros(len(self._recent)), setup.channels)
        cues.healthy[:] = healthy
        heard = Heard(setup, np.array(self._recent), cues)
        yield
        matrices = whitening(heard.covariance())
        yield
        demixer = heard.demixer(matrices)
        model = blind_model(demixer, setup.settings)
        yield
        work = heard.spectra.size * setup.channels * framing.rate / framing.hop / _WORK_PER_SECOND
        edges = np.linspace(0, framing.bins, int(work) + 2).astype(int)
        done = 0.0
        for _ in range(setup.settings.iterations or ITERATIONS):
            for start, stop in pairwise(edges):
                model.sweep(start, stop)
                done += work / (len(edges) - 1)
                if done >= 1:
                    done -= 1
                    yield
            model.finish()
        energies = np.zeros(setup.channels)
        for n, energy in enumerate(speech_energies(demixer, heard.microphone, framing)):
            energies[n] = energy
            yield
        order = np.argsort(-energies)[: setup.streams]
        matrices = demixer.matrices * healthy
        filters = np.array([(matrices[:, n] * demixer.scale(n, heard.microphone)).T for n in order])
        self._publish(filters, int(np.sum(energies[order] > _ECHO * energies.max())), heard)

    def _publish(self, filters: np.ndarray, talkers: int, heard: Heard) -> None:
        """Keep each of the first `talkers` outputs in the stream that they had."""
        if self._filters is not None and talkers > 1:
            before, now = (
                f[:talkers].transpose(2, 0, 1) @ heard.spectra for f in (self._filters, filters)
            )
            filters[:talkers] = filters[_matching(before, now)]
        self._filters = filters


def _bounded(outputs: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """At most twice the loudest microphone: a filter can amplify a sound that it never heard."""
    limit = 2 * np.abs(spectrum).max(axis=0)
    return outputs * (limit / np.maximum(np.abs(outputs), limit + 1e-30))


def _matching(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each of the `old` (bins, talkers, frames) outputs, the `new` one most like it."""
    likeness = np.abs(normalised(old) @ adjoint(normalised(new))).sum(axis=0)
    return linear_sum_assignment(likeness, maximize=True)[1]
