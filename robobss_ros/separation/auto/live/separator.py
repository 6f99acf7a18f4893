"""Keep the `SoundField` in step with what the tracker, the robot and the channels' health say."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.hermitian import packed
from robobss_ros.dsp.lanes import LANES, groups
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.separation.auto.hindsight import UTTERANCE, Effort, refilter
from robobss_ros.separation.auto.history import Estimate, History, Moment
from robobss_ros.separation.auto.live.extractor import Masking
from robobss_ros.separation.auto.live.field import SoundField
from robobss_ros.separation.auto.live.seats import Seat, Seats
from robobss_ros.separation.auto.live.trained import TrainedNoise
from robobss_ros.separation.interface import Separator, Setup
from robobss_ros.settings import Settings
from robobss_ros.speech import masker
from robobss_ros.speech.search import diffuse_coherence
from robobss_ros.speech.weights import shipped
from robobss_ros.tracking.activity import agreed, sensitised
from robobss_ros.tracking.delays import DelayTracker

_RADIANS_PER_METRE = 0.5  # driving changes the room's paths as much as such a turn
_BARE_GAIN = 0.3  # of the microphone that stream 0 carries until somebody is found


class LiveAuto(Separator):
    """It keeps as much of the past as hindsight needs at that `effort`."""

    def __init__(self, setup: Setup, effort: Effort = UTTERANCE) -> None:
        super().__init__(setup)
        self._effort, self._history = effort, History(setup.framing, effort.history)
        self._pose: tuple[float, complex] | None = None
        self._travel = 0.0
        self._noise = self._trained_noise()
        self._speech: list[np.ndarray] = []
        self._start()

    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        streams, bins = self.setup.streams, self.setup.framing.bins
        out = np.zeros((len(spectra), streams, groups(bins), LANES), np.complex64)
        self._speech.append(speech := np.zeros((len(spectra), streams)))
        for t, sounding in enumerate((spectra[:, :, 1:4].any(2) & cues.healthy).any(1).tolist()):
            if sounding:
                self._hear(spectra[t], cues, t)
                self._give(spectra[t], cues.speech[t].tolist(), out[t], speech[t])
            takes = [Estimate.of(seat) if seat and sounding else None for seat in self._seats.held]
            x = self._field.x * np.float32(sounding)
            self._history.add(Moment(x, self._travel, sounding and cues.learning[t], takes))
        return out.reshape(len(spectra), streams, -1)[..., :bins]

    def hindsight(self, stream: int, frames: range) -> Iterator[np.ndarray | None] | None:
        excerpts = self._history.excerpts(stream, frames, self._effort.context)
        if not excerpts:
            return None
        strength = self.setup.settings.post_filter
        reference = self._reference(excerpts[0].placed)
        return refilter(excerpts, self._field.masking, self._effort, strength, reference)

    def located(self, cues: Cues) -> Cues:
        speech, self._speech = np.concatenate(self._speech), []
        return replace(cues, speech=speech)

    def warnings(self) -> list[str]:
        stale = "The noise model does not fit what is heard. If this lasts, train it again."
        return [stale] * self._noise.stale + (self._delays.warnings() if self._delays else [])

    def retune(self, settings: Settings) -> None:
        super().retune(settings)
        self._seats.setup = self.setup
        self._seats.use(self._seats.healthy)

    def recalibrate(self, change: np.ndarray, model: NoiseModel | None) -> None:
        super().recalibrate(change, model)
        self._noise, gains = self._trained_noise(), packed(change)
        self._field.recalibrate(gains)
        self._history.recalibrate(gains)
        for seat in self._seats.everyone:
            seat.talker.beam.recalibrate(gains)

    def _reference(self, placed: bool) -> int:
        """The microphone whose view of a talker is wanted, or −1 for the array's centre."""
        centred = placed and self.setup.settings.reference_microphone < 0
        return -1 if centred else self.setup.reference(self._seats.healthy)

    def _trained_noise(self) -> TrainedNoise:
        model = self.setup.noise_model
        return TrainedNoise(
            model.excerpts if model else (), self.setup.framing, self.setup.channels
        )

    def _start(self) -> None:
        """Learn from nothing."""
        setup = self.setup
        coherence = np.eye(setup.channels)[..., None] * np.ones(setup.framing.bins)
        if setup.array is not None:
            coherence = diffuse_coherence(setup.array, setup.framing.frequencies)
        self._field = SoundField(
            Masking(setup.framing, coherence, shipped("masker", masker.LAYERS))
        )
        self._seats = Seats(setup, self._field)
        self._use(self._seats.healthy)

    def _use(self, healthy: np.ndarray) -> None:
        """Carry on with the `healthy` channels alone."""
        setup, count = self.setup, int(healthy.sum())
        self._field.drop(~healthy)
        self._seats.use(healthy)
        blind = setup.array is None and setup.streams > 1 and count > 1
        self._delays = DelayTracker(setup.framing, count, setup.streams) if blind else None

    def _hear(self, spectrum: np.ndarray, cues: Cues, t: int) -> None:
        healthy, learning = cues.healthy[t], bool(cues.learning[t])
        if healthy.tobytes() != self._seats.healthy.tobytes():
            if (healthy > self._seats.healthy).any():  # what was learned lacks that channel
                self._start()
            self._use(healthy)
        field, seats = self._field, self._seats
        field.hear(spectrum if healthy.all() else spectrum * healthy[:, None])
        field.trained = self._noise.expected(field.x, cues.states[t], healthy)
        if self.setup.array is None:
            if self._delays and learning:
                self._delays.listen(spectrum[healthy])
            seats.follow_delays(self._delays)
        else:
            moving = self._follow_robot(cues.yaw[t], complex(*cues.position[t]), cues.stuck[t])
            row = cues.tracks[t].tolist(), cues.directions[t].tolist(), cues.speech[t].tolist()
            seats.follow_tracks(*row, moving)
        field.separate([seat.talker for seat in seats.held if seat], learning)

    def _follow_robot(self, yaw: float, place: complex, stuck: bool) -> bool:
        """Forget as far as the robot has moved since the last frame, and say whether it has."""
        old_yaw, old_place = self._pose or (yaw, place)
        self._pose = yaw, place
        angle = min(abs(yaw - old_yaw) + _RADIANS_PER_METRE * abs(place - old_place), math.pi)
        if stuck or not angle:
            return False
        self._travel += angle
        self._field.move([seat.talker for seat in self._seats.everyone], angle)
        return True

    def _give(
        self, spectrum: np.ndarray, detected: list[float], out: np.ndarray, speech: np.ndarray
    ) -> None:
        """Fill in one frame's output and probabilities of speech."""
        strength = self.setup.settings.post_filter
        for stream, seat in enumerate(self._seats.held):
            if seat:
                seat.talker.give(strength, self._reference(seat.talker.beam.placed), out[stream])
                speech[stream] = self._speaks(
                    seat, max(detected) if seat.doubted else detected[stream]
                )
        # A microphone keeps the first word, unless it would carry what is to be ignored.
        if not (any(self._seats.held) or self.setup.settings.ignored_sectors):
            bare = spectrum[self.setup.reference(self._seats.healthy)]
            out[0].reshape(-1)[: len(bare)] = bare * _BARE_GAIN ** (2 * strength)

    def _speaks(self, seat: Seat, detected: float) -> float:
        own = sensitised(seat.talker.speaks, self.setup.settings.sensitivity)
        return own if self.setup.array is None else agreed(detected, own)
