"""Find and follow talkers, and give each a stream."""

import itertools
import math

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.stft import Framing
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.microphones.geometry import Array
from robobss_ros.settings import Settings
from robobss_ros.tracking.activity import VoiceActivity
from robobss_ros.tracking.clutter import Clutter
from robobss_ros.tracking.grid import CELL, CELLS, RINGS
from robobss_ros.tracking.identities import GATE, Identities, Sighting, separation
from robobss_ros.tracking.localiser import Localiser

HOP_SECONDS = 0.016
FRAMES_PER_STEP = 2
STEP_SECONDS = FRAMES_PER_STEP * HOP_SECONDS
FOLLOWING = 0.3
"""The share of `track_threshold` at which a known talker is still followed."""
SHADOW = 0.04
"""A new talker needs this share of the strongest talker's evidence, or may be their echo."""
UNEXPLAINED_SHARE = 0.25
"""A sound that a noise model does not explain counts this much as speech, voiced or not."""
LEAST_WEIGHT = 0.15
REACH = 3
"""Cells on either side that belong to a peak."""
CHANGE_SECONDS, CHANGE_FACTOR = 0.45, 4.0
"""For that long after a change of motion state, a new talker needs this much more evidence."""
WARNING_SECONDS = 3.0


class Tracker:
    """Takes spectra in its own `framing`, which is short so that onsets stay sharp."""

    def __init__(
        self, settings: Settings, array: Array, streams: int, noise_model: NoiseModel | None
    ) -> None:
        hop = round(HOP_SECONDS * settings.rate)
        self.framing = Framing(settings.rate, 2 * hop, hop, taper=1)
        limit = math.radians(settings.elevation_limit)
        self._localiser = Localiser(self.framing, array, noise_model, limit)
        self._activity = VoiceActivity(self.framing, 1, lenient=True)
        self._clutter = Clutter(self._localiser.rattle, STEP_SECONDS)
        self._unvoiced_share = UNEXPLAINED_SHARE if noise_model else 0.0
        self._identities = Identities(streams)
        self._fresh = np.zeros(CELLS, np.float32)
        self._heights = np.zeros((CELLS, len(RINGS)), np.float32)
        self._frames = 0
        self._states, self._since_change = b"", math.inf
        self._directions = [(math.nan, math.nan)] * streams
        self._numbers = [0] * streams
        self.retune(settings)

    def retune(self, settings: Settings) -> None:
        self._settings, self._sectors = settings, settings.sectors

    def recalibrate(self, array: Array, noise_model: NoiseModel) -> None:
        """Take the noise model in a new calibration of the microphones. Tracks go on."""
        limit = math.radians(self._settings.elevation_limit)
        self._localiser = Localiser(self.framing, array, noise_model, limit)

    def process(self, spectra: np.ndarray, cues: Cues) -> tuple[np.ndarray, np.ndarray]:
        """(T, K, 2) directions in the array's frame and (T, K) track numbers, as in `Cues`."""
        tally = self._localiser.process(spectra, cues)
        speech = self._activity.process(tally.whitened, tally.whitened, cues)[:, 0].tolist()
        directions, numbers = [], []
        for t in range(len(spectra)):
            self._fresh += tally.fresh[t]
            self._heights += tally.heights[t]
            self._frames += 1
            states = cues.states[t].tobytes()
            changed = self._states and states != self._states
            self._states, self._since_change = (
                states,
                0 if changed else self._since_change + HOP_SECONDS,
            )
            if self._frames % FRAMES_PER_STEP == 0:
                self._step(tally.evidence[t], float(cues.yaw[t]), cues.healthy[t], speech[t])
            directions.append(self._directions)
            numbers.append(self._numbers)
        found = np.array(directions)
        found[..., 0] = (found[..., 0] - cues.yaw[:, None] + np.pi) % math.tau - np.pi
        return found, np.array(numbers, np.int64)

    def warnings(self) -> list[str]:
        held = [(k, t) for k, t in enumerate(self._identities.tracks) if t and t.held]
        warnings = [
            f"The talkers of streams {j} and {k} are in one direction, so they may mix."
            for (j, a), (k, b) in itertools.combinations(held, 2)
            if separation(a.azimuth, b.azimuth) < GATE[0]
            and max(a.silent, b.silent) < WARNING_SECONDS
        ]
        if self._identities.since_refusal < WARNING_SECONDS:
            warnings.append(
                f"There are more talkers than the {len(self._numbers)} streams. Raise sources, "
                "up to the number of microphones."
            )
        return warnings

    def _sightings(self, evidence: np.ndarray, yaw: float, threshold: float) -> list[Sighting]:
        sightings = []
        starting = threshold * (CHANGE_FACTOR if self._since_change < CHANGE_SECONDS else 1)
        peaks = _peaks(evidence, self._fresh, FOLLOWING * threshold)
        for height, cell, offset, weight in sorted(peaks, reverse=True):
            own = cell - round(yaw / CELL)
            azimuth = (own + offset) * CELL
            ignored = any((azimuth - start) % math.tau <= width for start, width in self._sectors)
            if ignored or height < self._clutter.known[own % CELLS]:
                continue
            heights = self._heights.take(range(cell - 2, cell + 3), 0, mode="wrap").sum(0)
            clear = height > self._clutter.bar[own % CELLS]
            convincing = clear and height >= max(starting, SHADOW * evidence.max())
            sightings.append(Sighting(azimuth + yaw, weight, heights, clear, convincing))
        return sightings

    def _step(self, evidence: np.ndarray, yaw: float, healthy: np.ndarray, speech: bool) -> None:
        # More microphones seldom agree on a direction by chance, so less evidence will do.
        microphones = min(max(int(np.count_nonzero(healthy)), 4), 8)
        threshold = self._settings.track_threshold * (4 / microphones) ** 1.5
        sightings = self._sightings(evidence, yaw, threshold)
        self._clutter.observe(evidence, round(yaw / CELL), speech)
        spoken = STEP_SECONDS * max(speech, self._unvoiced_share)
        self._identities.step(sightings, STEP_SECONDS, spoken, self._settings.track_timeout)
        shown = [track if track and track.held else None for track in self._identities.tracks]
        self._directions = [(t.azimuth, t.elevation) if t else (math.nan,) * 2 for t in shown]
        self._numbers = [t.number if t else 0 for t in shown]
        self._fresh.fill(0)
        self._heights.fill(0)


@kernel
def _peaks(
    evidence: np.ndarray, fresh: np.ndarray, least: float
) -> list[tuple[float, int, float, float]]:
    """Peaks of `evidence` that `fresh` adds to: height, cell, and fresh's offset and weight."""
    peaks = []
    for cell in range(CELLS):
        if evidence[cell] < least:
            continue
        highest = True
        weight = total = moment = 0.0
        for offset in range(-REACH, REACH + 1):
            other = (cell + offset) % CELLS
            highest &= evidence[other] <= evidence[cell]
            weight = max(weight, fresh[other])
            total += fresh[other]
            moment += offset * fresh[other]
        if highest and weight >= LEAST_WEIGHT:
            peaks.append((float(evidence[cell]), cell, moment / total, weight))
    return peaks
