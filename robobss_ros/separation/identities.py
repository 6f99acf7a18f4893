"""Keep each talker in one stream from window to window.

Two things identify a talker: the same sound in the frames that two windows share, which follows
one who moves, and the response at the microphones, which is remembered through any pause.
"""

import functools
from dataclasses import replace

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.least_squares import adjoint, power_of
from robobss_ros.microphones.geometry import wrapped
from robobss_ros.separation.grid import search_grid
from robobss_ros.separation.interface import Setup
from robobss_ros.separation.turning import turns, unturned
from robobss_ros.speech.recordings import spoken

_BAND = (300.0, 3500.0)
_BINS = 100
_SYLLABLE = 0.06  # seconds of speech that count, since a window may end as a word begins
_LOADING = 0.1
_KEPT = 0.5
"""How much of a remembered response outlasts a window in which its talker speaks."""
_SAME = 0.35
"""The likeness, from 0 to 1, from which two signals are taken for one talker."""


class Identities:
    """Remembers who was last heard in each stream."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        band = slice(*np.searchsorted(setup.framing.frequencies, _BAND))
        self._bins = slice(band.start, band.stop, max((band.stop - band.start) // _BINS, 1))
        bins = len(setup.framing.frequencies[self._bins])
        self._responses = np.zeros((bins, setup.channels, setup.streams), np.complex128)
        self._windows = 0
        self._tracks = np.zeros(setup.streams, np.int64)
        self._directions = np.full((setup.streams, 2), np.nan)
        self._last_heard = np.zeros(setup.streams, int)

    def order(
        self, spectra: np.ndarray, cues: Cues, outputs: np.ndarray, shared: np.ndarray
    ) -> np.ndarray:
        """For each stream, which of a window's (frames, outputs, bins) `outputs` continues it.

        `shared` is what the window before gave for the first frames, in the streams' order.
        A new talker takes the first unused stream, or else the one that has been idle longest.
        """
        streams, offered = np.arange(self._setup.streams), np.arange(outputs.shape[1])
        speech = np.array(
            [spoken(outputs[:, k, None], self._setup.framing, _SYLLABLE).any() for k in offered]
        )
        responses, whitening = self._measure(spectra, cues, outputs)
        likeness = _alignment(whitening @ self._responses, whitening @ responses)
        if len(shared):
            likeness = np.maximum(likeness, self._continuity(shared, outputs))
        likeness *= np.outer(self._last_heard > 0, speech)
        order = np.full(len(streams), -1)
        # Best pair first: the best sum (linear_sum_assignment) may trade a sure match for two weak.
        while likeness.max() >= _SAME:
            stream, output = np.unravel_index(likeness.argmax(), likeness.shape)
            order[stream] = output
            likeness[stream] = likeness[:, output] = 0
        known = order >= 0
        free = sorted(streams[~known], key=lambda k: self._last_heard[k])
        order[free] = sorted(np.setdiff1d(offered, order), key=lambda k: not speech[k])[: len(free)]
        self._windows += 1
        heard = speech[order]
        self._last_heard[heard] = self._windows
        remembered = _KEPT * known * self._responses + responses[..., order]
        self._responses[..., heard] = remembered[..., heard]
        new = heard & ~known
        self._tracks[new] = self._tracks.max() + 1 + np.arange(new.sum())
        if self._setup.array is not None and heard.any():
            self._directions[heard] = self._locate(responses[..., order[heard]])
        return order

    def located(self, cues: Cues) -> Cues:
        """The latest window's `cues`, with the tracks and directions of its streams' talkers."""
        heard = self._last_heard == self._windows
        directions = np.tile(np.where(heard[:, None], self._directions, np.nan), (len(cues), 1, 1))
        directions[..., 0] = wrapped(directions[..., 0] - cues.yaw[:, None])
        tracks = np.tile(self._tracks * heard, (len(cues), 1))
        return replace(cues, directions=directions, tracks=tracks)

    def _locate(self, responses: np.ndarray) -> np.ndarray:
        """(talkers, 2) the directions that fit the phases of (bins, M, talkers) `responses`."""
        directions, steering = self._grid
        phases = (responses / (np.abs(responses) + np.finfo(float).tiny)).astype(np.complex64)
        return directions[power_of(steering @ phases).sum(0).argmax(0)]

    @functools.cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        """(directions, 2), and their conjugate (bins, directions, channels) steering vectors."""
        array, frequencies = self._setup.array, self._setup.framing.frequencies[self._bins]
        assert array is not None
        directions = search_grid(array)
        steering = array.steering(directions, frequencies).conj().transpose(2, 0, 1)
        return directions, np.ascontiguousarray(steering)

    def _measure(
        self, spectra: np.ndarray, cues: Cues, outputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each output's (bins, channels, streams) response, and what whitens the mixture."""
        setup, heard = self._setup, spectra[..., self._bins]
        if setup.array is not None and turns(np.r_[0, cues.yaw]):
            frequencies = setup.framing.frequencies[self._bins]
            heard = unturned(heard, cues.yaw, setup.array, frequencies, cues.healthy.max(0))
        heard = np.ascontiguousarray(heard.T, np.complex128)
        powers, axes = np.linalg.eigh(heard @ adjoint(heard))
        powers += _LOADING * powers.mean(1, keepdims=True) + np.finfo(np.float32).tiny
        whitening = adjoint(axes) / np.sqrt(powers)[..., None]
        return heard @ outputs[..., self._bins].conj().transpose(2, 0, 1), whitening

    def _continuity(self, shared: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(streams, outputs) coherence in the shared frames, where the output speaks in them."""
        now = outputs[..., self._bins].swapaxes(1, 2).astype(np.complex128)
        before = shared[..., self._bins].swapaxes(1, 2).astype(np.complex128)
        power = np.mean(power_of(now), axis=1)
        speaks = power[: len(shared)].mean(0) > 0.25 * power.mean(0)
        rows = (1, -1, outputs.shape[1])
        return _alignment(before.reshape(rows), now[: len(shared)].reshape(rows)) * speaks


def _alignment(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The squared cosine between the columns of two (bins, rows, columns) arrays, over bins."""
    first, second = (
        vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.finfo(float).tiny)
        for vectors in (first, second)
    )
    return np.mean(power_of(adjoint(first) @ second), axis=0)
