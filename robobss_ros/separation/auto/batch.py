"""Batch `auto`: the live method, whose every stretch of speech is then filtered again."""

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.jit import in_threads
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.separation.auto.hindsight import Effort
from robobss_ros.separation.auto.live.separator import LiveAuto
from robobss_ros.separation.interface import Separator, Setup
from robobss_ros.settings import Settings
from robobss_ros.tracking.activity import VoiceActivity

_LONGEST_SECONDS = 20.0  # of a stretch that shares one filter
_LEAD_SECONDS, _PAUSE_SECONDS = 0.6, 0.4
_FINDING_SECONDS = 4.0  # that a second talker may have spoken before their delays gave them away
_EFFORT = Effort(history=1.5 * _LONGEST_SECONDS + 10, context=2.0, predictors=56, rounds=2)


class BatchAuto(Separator):
    """Holds frames back until the speech that they belong to, and its context, has been heard."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._per_second = setup.framing.rate / setup.framing.hop
        self._context = self._frames(_EFFORT.context)
        self._longest = self._frames(_LONGEST_SECONDS)
        self._live = LiveAuto(setup, _EFFORT)
        self.events = self._live.events
        self._spectra: list[np.ndarray] = []
        self._cues: list[Cues] = []
        self._located: list[Cues] = []
        self._given = self._waiting = 0
        self._done = [0] * setup.streams  # the frame up to which each stream was filtered again
        self._heard = False
        self._warnings: dict[str, None] = {}  # all that the live method has given

    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        finished, step = [super().flush()], self._longest // 2
        edges = [0, *range(step - (self._given + self._waiting) % step, len(cues), step), len(cues)]
        for part in map(slice, edges, edges[1:]):
            self._spectra.append(self._live.process(spectra[part], cues[part]))
            self._cues.append(self._live.located(cues[part]))
            self._waiting += len(self._cues[-1])
            if (self._given + self._waiting) % step == 0:
                finished.append(self._finish(self._waiting - self._longest - self._context))
        return np.concatenate(finished)

    def flush(self) -> np.ndarray:
        return self._finish(self._waiting)

    def located(self, cues: Cues) -> Cues:
        located, self._located = self._located, []
        return Cues.join(located)

    def warnings(self) -> list[str]:
        return [*self._warnings, *["No talker was found."] * (not self._heard)]

    def recalibrate(self, change: np.ndarray, model: NoiseModel | None) -> None:
        super().recalibrate(change, model)
        self._live.recalibrate(change, model)

    def retune(self, settings: Settings) -> None:
        super().retune(settings)
        self._live.retune(settings)

    def _frames(self, seconds: float) -> int:
        return max(round(seconds * self._per_second), 1)

    def _finish(self, count: int) -> np.ndarray:
        """Filter again each stretch that starts in the oldest `count` frames, and give those."""
        self._warnings |= dict.fromkeys(self._live.warnings())
        if count <= 0:
            return super().flush()
        spectra, cues = np.concatenate(self._spectra), Cues.join(self._cues)
        active = VoiceActivity(self.setup.framing, self.setup.streams).process(cues.speech)

        def refilter(first: int, stop: int) -> None:
            for stream in range(first, stop):
                while stretch := self._next_stretch(cues, active, stream, count):
                    self._refilter(spectra[:, stream], stream, stretch)
                    self._done[stream] = self._given + stretch.stop

        in_threads(refilter, self.setup.streams, self.setup.settings.threads)
        self._spectra, self._cues = [spectra[count:].copy()], [cues[count:]]
        self._given, self._waiting = self._given + count, self._waiting - count
        self._located.append(cues[:count])
        return spectra[:count]

    def _next_stretch(
        self, cues: Cues, active: np.ndarray, stream: int, count: int
    ) -> range | None:
        """One track's speech from its first word up to a long pause."""
        done, lead = max(self._done[stream] - self._given, 0), self._frames(_LEAD_SECONDS)
        spoken = done + np.flatnonzero(active[done:, stream])
        blind = self.setup.array is None and stream > 0 and not self._done[stream]
        early = self._frames(_FINDING_SECONDS) if blind else lead
        if not len(spoken) or spoken[0] >= count + early:
            return None
        self._heard, start = True, max(int(spoken[0]) - early, done)
        spoken = spoken[spoken < start + self._longest]
        tracks = cues.tracks[spoken, stream]
        ends = (np.diff(spoken) > self._frames(_PAUSE_SECONDS) + lead) | (
            (np.diff(tracks) != 0) & (tracks[:-1] > 0)
        )
        last = int(spoken[np.r_[ends, True].argmax()])
        return range(start, last + 1)

    def _refilter(self, spectra: np.ndarray, stream: int, stretch: range) -> None:
        frames = range(self._given + stretch.start, self._given + stretch.stop)
        *_, better = self._live.hindsight(stream, frames) or [None]
        if better is not None:
            spectra[stretch.start : stretch.stop] = better
