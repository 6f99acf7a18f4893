"""One method at one framing: analysis, separation, voice activity, gain and synthesis."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.stft import Synthesis, istft, padding
from robobss_ros.pipeline.frames import Frames
from robobss_ros.pipeline.levels import Levels, levelled
from robobss_ros.pipeline.output import Output, Talkers
from robobss_ros.pipeline.timeline import Timeline
from robobss_ros.separation.interface import Setup
from robobss_ros.separation.methods import METHODS, create, uses_tracker
from robobss_ros.tracking.activity import StreamSpeech, VoiceActivity

_LONGEST_HINDSIGHT, _OLDEST_HINDSIGHT = 12.0, 1.0  # s, as `Separator.hindsight` states


class Chain:
    """Takes conditioned audio from sample `start` on, and gives as many separated samples."""

    def __init__(self, setup: Setup, batch: bool, timeline: Timeline, start: int) -> None:
        self.separator = create(setup, batch)
        self.events: Counter[str] = Counter()
        self._batch, self._framing = batch, setup.framing
        self._frames = Frames(setup.framing, setup.channels, setup.noise_model, timeline, start)
        self._activity = VoiceActivity(setup.framing, setup.streams)
        told = uses_tracker(setup) or METHODS[setup.settings.method].detects_speech
        self._speech = None if told else StreamSpeech(setup.framing, setup.streams)
        self._levels = Levels(setup.framing, setup.streams)
        self._synthesis = Synthesis(setup.framing, setup.streams)
        self._held: list[Cues] = []
        self._start = self._received = self._given = start
        self._origin = start  # of the separator's first frame

    def push(self, audio: np.ndarray, last: bool = False) -> Output:
        """Separate the frames that `audio` completes or, if it is the `last`, all that is left."""
        self._received += len(audio)
        if last:
            zeros = padding(self._framing, self._received - self._start)
            audio = np.pad(audio, ((0, zeros), (0, 0)))
        parts = []
        if frames := self._frames.push(audio):
            self._held.append(frames[1])
            parts.append(self.separator.process(*frames))
        if last:
            parts.append(self.separator.flush())
        if not any(map(len, parts)):
            return Output.empty(self._given, self.separator.setup.streams)
        return self._finish(parts[0] if len(parts) == 1 else np.concatenate(parts))

    def hops(self, audio: np.ndarray) -> list[np.ndarray]:
        """The next `audio` in pieces that complete one frame at most."""
        hop = self._framing.hop
        cuts = range(hop - (self._received - self._start) % hop, len(audio), hop)
        return np.split(audio, cuts) if cuts else [audio]

    def hindsight(self, stream: int, start: int, end: int) -> Iterator[np.ndarray | None]:
        """None for each hop of work, then those samples filtered again, if they can be."""
        separator, framing = self.separator, self._framing
        first, skipped = divmod(start - self._origin, framing.hop)
        frames = range(first, -((self._origin - end - framing.delay) // framing.hop) - 1)
        age = self._frames.end - self._origin - frames.stop * framing.hop
        fits = len(frames) * framing.hop <= _LONGEST_HINDSIGHT * framing.rate
        if self._batch or first < 0 or not (fits and 0 <= age <= _OLDEST_HINDSIGHT * framing.rate):
            return
        for spectra in separator.hindsight(stream, frames) or ():
            if spectra is None:
                yield None
            elif np.isfinite(spectra).all():
                audio = istft(spectra[:, None], framing, skipped + end - start)[skipped:, 0]
                yield levelled(audio, separator.setup.settings)
            else:
                self.events["filter overflows"] += 1

    def _finish(self, separated: np.ndarray) -> Output:
        setup = self.separator.setup
        if not np.isfinite(separated.sum()):
            separated = np.where(np.isfinite(separated).all((1, 2), keepdims=True), separated, 0)
            self.events["filter overflows"] += 1
            if not self._batch:
                self.events += self.separator.events
                self.separator, self._origin = create(setup, batch=False), self._frames.end
        cues = self.separator.located(self._release(len(separated)))
        if uses_tracker(setup):  # a newcomer on trial is not shown yet
            shown = cues.tracks > 0
            directions = np.where(shown[..., None], cues.directions, np.nan)
            cues = replace(cues, directions=directions, speech=cues.speech * shown)
        speech = cues.speech
        if self._speech:
            speech = self._speech.process(separated, setup.settings.sensitivity)
        active = self._activity.process(speech * cues.learning[:, None])
        audio = self._synthesis.push(self._levels.amplify(separated, active, setup.settings))
        audio = self._levels.limit(audio[: self._received - self._given], setup.settings)
        start, self._given = self._given, self._given + len(audio)
        return Output(start, audio, Talkers.of(cues, active))

    def _release(self, frames: int) -> Cues:
        """The cues of the oldest `frames` frames. A batch separator leaves some held."""
        if len(self._held) == 1 and len(self._held[0]) == frames:
            return self._held.pop()
        cues = Cues.join(self._held)
        self._held = [cues[frames:]] if frames < len(cues) else []
        return cues[:frames]
