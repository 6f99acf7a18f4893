"""Keep the `Scene` in step with what the tracker, the robot and the channels' health say."""

import math

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.lanes import LANES, groups
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.microphones.geometry import SPEED_OF_SOUND, Array, unit_vectors
from robobss_ros.separation.auto.live.scene import Scene
from robobss_ros.separation.auto.live.talker import Talker
from robobss_ros.separation.auto.live.trained import study
from robobss_ros.separation.interface import Separator, Setup
from robobss_ros.settings import Settings
from robobss_ros.tracking.delays import DelayTracker, delay_steering

_SENSOR_NOISE = 0.01
_SMALLEST_TURN, _SMALLEST_MOVE = math.radians(3), math.radians(6)
_STALE_TRUST = 0.1


def _ambient(setup: Setup) -> np.ndarray:
    """(M, M, bins): the shape of a diffuse field, or of unrelated noise without geometry."""
    unrelated = np.eye(setup.channels)[..., None] * np.ones(setup.framing.bins)
    if setup.array is None:
        return unrelated
    cycles = setup.array.distances[..., None] * setup.framing.frequencies / SPEED_OF_SOUND
    return (1 - _SENSOR_NOISE) * np.sinc(2 * cycles) + _SENSOR_NOISE * unrelated


class LiveAuto(Separator):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        excerpts = setup.noise_model.excerpts if setup.noise_model else ()
        self._trained = [study(excerpt, setup.framing) for excerpt in excerpts]
        self._ambient = _ambient(setup)
        self._yaw: float | None = None
        self._frames = self._heard_until = 0
        self._start()

    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        setup, places = self.setup, unit_vectors(cues.directions)
        out = np.zeros(
            (len(spectra), setup.streams, groups(setup.framing.bins), LANES), np.complex64
        )
        sounding = spectra[:, :, 1:4].any(2)
        for t in np.flatnonzero((sounding & cues.healthy).any(1)).tolist():
            if silent := self._frames + t - self._heard_until:
                self._scene.wait(silent)
            self._heard_until = self._frames + t + 1
            self._follow_health(cues.healthy[t])
            self._follow_yaw(cues.yaw[t])
            if setup.array is not None:
                self._follow_directions(setup.array, cues.tracks[t], cues.directions[t], places[t])
            elif self._delays:
                self._follow_delays(self._delays)
            scene, learning = self._scene, bool(cues.learning[t])
            if not scene.talkers:  # so that the first word is kept
                self._admit(0)
            spectrum = spectra[t] if self._healthy.all() else spectra[t] * self._healthy[:, None]
            scene.separate(spectrum, cues.states[t], learning, setup.settings.post_filter, out[t])
            if self._delays and learning:
                speech = 1 - scene.noises.present.shares.ravel()
                self._delays.listen(spectrum[self._healthy], speech)
        self._frames += len(spectra)
        return out.reshape(len(spectra), setup.streams, -1)[..., : setup.framing.bins]

    def retune(self, settings: Settings) -> None:
        super().retune(settings)
        for talker in self._scene.talkers.values():
            self._fit_to_channels(talker)

    def recalibrate(self, change: np.ndarray, model: NoiseModel | None) -> None:
        super().recalibrate(change, model)
        if model:
            self._trained = [study(excerpt, self.setup.framing) for excerpt in model.excerpts]
        self._start()

    def warnings(self) -> list[str]:
        if 0 < self._scene.noises.present.trust < _STALE_TRUST:
            return ["The noise model does not fit what is heard. If this lasts, train it again."]
        return []

    def _start(self) -> None:
        """Learn from nothing."""
        setup = self.setup
        self._scene = Scene(setup.framing, self._ambient, self._trained)
        self._tracks = np.zeros(setup.streams, np.int64)
        self._places = np.zeros((setup.streams, 3))
        self._use(np.ones(setup.channels, bool))

    def _use(self, healthy: np.ndarray) -> None:
        """Carry on with the `healthy` channels alone."""
        setup, self._healthy, count = self.setup, healthy.copy(), int(healthy.sum())
        self._scene.drop(~healthy)
        self.retune(setup.settings)
        blind = setup.array is None and setup.streams > 1 and count > 1
        self._delays = DelayTracker(setup.framing, count, setup.streams) if blind else None

    def _fit_to_channels(self, talker: Talker) -> None:
        setup = self.setup
        talker.drop(~self._healthy)
        centred = setup.array is not None and setup.settings.reference_microphone < 0
        if centred and talker.steering is not None:
            talker.beam.anchor_at_centre(talker.steering)
        else:
            talker.beam.anchor_at_microphone(setup.reference(self._healthy))

    def _follow_health(self, healthy: np.ndarray) -> None:
        if healthy.tobytes() != self._healthy.tobytes():
            if (healthy > self._healthy).any():  # what was learned lacks the channel that is back
                self._start()
            self._use(healthy)

    def _follow_yaw(self, yaw: float) -> None:
        if self._yaw is None:
            self._yaw = yaw
        if abs(yaw - self._yaw) > _SMALLEST_TURN:
            self._scene.turn(abs(yaw - self._yaw))
            self._yaw = yaw

    def _follow_directions(
        self, array: Array, tracks: np.ndarray, directions: np.ndarray, places: np.ndarray
    ) -> None:
        cosines = np.einsum("ki,ki->k", places, self._places).tolist()
        for stream, (track, cosine) in enumerate(zip(tracks.tolist(), cosines, strict=True)):
            if track != self._tracks[stream]:
                self._hand_over(stream, track)
            elif track and cosine < math.cos(_SMALLEST_MOVE):
                self._scene.move(stream, math.acos(max(cosine, -1)))
            else:
                continue
            if track:
                self._places[stream] = places[stream]
                self._place(
                    stream, array.steering(directions[stream], self.setup.framing.frequencies)
                )

    def _follow_delays(self, tracker: DelayTracker) -> None:
        """A lone talker does best unplaced, so delays count only once there are two."""
        if not tracker.tracks[1]:
            return
        if not self._tracks.any():  # the first stream has been learning both
            self._scene.talkers.clear()
        for stream in np.flatnonzero(
            (tracker.tracks != self._tracks) & (tracker.tracks > 0)
        ).tolist():
            self._hand_over(stream, tracker.tracks[stream])
            delays = np.zeros(self.setup.channels)
            delays[self._healthy] = tracker.delays[stream]
            self._place(stream, delay_steering(delays, self.setup.framing.frequencies))

    def _hand_over(self, stream: int, track: int) -> None:
        """Give `stream` to the talker with this `track` number, or to nobody for 0."""
        talkers = self._scene.talkers
        if self._tracks[stream]:
            del talkers[stream]
        self._tracks[stream] = track
        if not track:
            return
        for other, talker in list(talkers.items()):
            talker.meet_newcomer()
            if talker.steering is None and other != stream:
                del talkers[other]
        if stream not in talkers:
            self._admit(stream)

    def _admit(self, stream: int) -> None:
        talker = self._scene.talkers[stream] = Talker(self.setup.channels, self.setup.framing.bins)
        self._fit_to_channels(talker)

    def _place(self, stream: int, steering: np.ndarray) -> None:
        talker = self._scene.talkers[stream]
        talker.place(steering, self._ambient)
        self._fit_to_channels(talker)
