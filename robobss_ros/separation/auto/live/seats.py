"""Which talker each stream carries, where their beam is aimed, and when they are awake."""

import itertools
import math

import numpy as np

from robobss_ros.dsp.hermitian import packed
from robobss_ros.separation.auto.live.extractor import Extractor
from robobss_ros.separation.auto.live.field import SoundField
from robobss_ros.separation.interface import Setup
from robobss_ros.tracking.delays import DelayTracker

# A talker is awake for some seconds after these probabilities of speech, from the tracker or from
# their own masker. Waking costs only time, so a faint sign will do.
_WAKING, _STAYING, _AWAKE_SECONDS = 0.02, 0.3, 1.0
_SMALLEST_MOVE = math.radians(1.5)
_STEP_ASIDE = math.radians(7)  # more is a talker's own move, and less a better guess at one place
_SAME_NEWCOMER = math.radians(25)
# The tracker is this sure of speech for so long, and no masker finds it: then the geometry is
# wrong, or the path is blocked, and the talker is followed without their direction.
_SURE, _UNCLAIMED_SECONDS = 0.6, 0.3
_CLAIMING = 0.9  # a masker's probability that restores the trust in directions
_MOST_RESTING = 6  # talkers without a stream whose filters are kept
_UNPLACED = -1  # the track of the one talker who is followed without any geometry


class Seat:
    """A talker with the direction that they were last aimed at, and its `steering` vectors."""

    def __init__(self, talker: Extractor, name: int) -> None:
        self.talker, self.name, self.track = talker, name, 0
        self.direction: list[float] | None = None
        self.response: np.ndarray | None = None  # (M, bins), or None if they are not placed
        self.steering = np.zeros(0)
        self.settled = math.nan  # the azimuth at which their filter was learned
        self.idle = 0.0  # seconds since the last sign of speech
        self.doubted = False  # their direction is set aside


class Seats:
    """`held` has a seat or None for each stream."""

    def __init__(self, setup: Setup, field: SoundField) -> None:
        self.setup, self._field = setup, field
        self.held: list[Seat | None] = [None] * setup.streams
        self.healthy = np.ones(setup.channels, bool)
        self._resting: dict[int, Seat] = {}
        self._names, self._unclaimed = itertools.count(), 0.0
        self._seconds = setup.framing.hop / setup.framing.rate

    @property
    def everyone(self) -> list[Seat]:
        return [*filter(None, self.held), *self._resting.values()]

    def use(self, healthy: np.ndarray) -> None:
        """Carry on with the `healthy` channels alone."""
        self.healthy = healthy.copy()
        for seat in self.everyone:
            seat.talker.beam.drop(~healthy)
            self._aim(seat, seat.response)

    def follow_tracks(
        self, tracks: list[int], directions: list[list[float]], speech: list[float], moving: bool
    ) -> None:
        """Take one frame's row of the cues."""
        for stream, (track, direction) in enumerate(zip(tracks, directions, strict=True)):
            seat, present = self.held[stream], bool(track) or not math.isnan(direction[0])
            if seat and not (present and self._continues(seat, track, direction)):
                self._rest(seat)
                seat = None
            if present:
                seat = seat or self._resting.pop(track, None) or self._new_seat()
                seat.track = track
                self._attend(
                    seat, direction, max(speech) if seat.doubted else speech[stream], moving
                )
            self.held[stream] = seat
        self._doubt(speech)

    def _doubt(self, speech: list[float]) -> None:
        """Set aside a direction from which no masker gets speech that is surely there."""
        seats = [(sure, seat) for sure, seat in zip(speech, self.held, strict=True) if seat]
        tracked = [(sure, seat) for sure, seat in seats if seat.track]
        sure, surest = max(tracked, key=lambda each: each[0], default=(0, None))
        claimed = max((seat.talker.speaks for _, seat in seats if not seat.doubted), default=0)
        if claimed > _CLAIMING:
            self._unclaimed = max(self._unclaimed - self._seconds, 0)
        elif sure > _SURE > claimed:
            self._unclaimed = min(self._unclaimed + self._seconds, 2 * _UNCLAIMED_SECONDS)
        doubted = next((seat for _, seat in seats if seat.doubted), None)
        if doubted and not self._unclaimed:
            doubted.doubted, doubted.direction = False, None
        elif surest and not doubted and sure > _SURE and self._unclaimed > _UNCLAIMED_SECONDS:
            surest.doubted = True
            self._aim(surest, None)

    def follow_delays(self, tracker: DelayTracker | None) -> None:
        """A lone talker does best unplaced, so delays count only once there are two."""
        tracks = tracker.tracks.tolist() if tracker and tracker.tracks[1] else [_UNPLACED]
        for stream, track in enumerate(tracks):
            seat = self.held[stream]
            if track and not (seat and track in (_UNPLACED, seat.track)):
                seat = self.held[stream] = self._new_seat()
                seat.track, response = track, None
                if tracker and track != _UNPLACED:
                    response = np.zeros((len(self.healthy), self.setup.framing.bins), np.complex64)
                    response[self.healthy] = tracker.steering(stream)
                self._aim(seat, response)
                self._field.wake(seat.talker)

    def _new_seat(self) -> Seat:
        return Seat(Extractor(self.setup.framing, self.setup.channels), next(self._names))

    def _continues(self, seat: Seat, track: int, direction: list[float]) -> bool:
        """Whether a stream still has the same talker, who may have been on trial until now."""
        if seat.track or seat.direction is None:
            return seat.track == track
        jump = abs(math.remainder(direction[0] - seat.direction[0], math.tau))
        return track not in self._resting and jump < _SAME_NEWCOMER

    def _rest(self, seat: Seat) -> None:
        seat.talker.sleep()
        if seat.track and not seat.doubted:
            self._resting[seat.track] = seat
            if len(self._resting) > _MOST_RESTING:
                del self._resting[next(iter(self._resting))]

    def _attend(self, seat: Seat, direction: list[float], speech: float, moving: bool) -> None:
        settings, talker = self.setup.settings, seat.talker
        always = settings.directions or not settings.post_filter  # nothing would hide a stale beam
        talker.detected = speech
        stirs = always or speech > _WAKING or talker.speaks > _STAYING
        seat.idle = 0.0 if stirs else seat.idle + self._seconds
        if seat.idle <= _AWAKE_SECONDS:
            if not seat.doubted:
                self._turn_to(seat, direction, moved=moving or not talker.masker)
            if not talker.masker:
                self._field.wake(talker)
        elif talker.masker:
            talker.sleep()

    def _turn_to(self, seat: Seat, direction: list[float], moved: bool) -> None:
        old, (azimuth, elevation) = seat.direction, direction
        if old is not None:
            away = abs(math.remainder(azimuth - old[0], math.tau)) + abs(elevation - old[1]) / 3
            if not away > _SMALLEST_MOVE:
                return
        seat.direction, array, response = direction, self.setup.array, None
        if array is not None and not math.isnan(azimuth):
            response = array.steering(direction, self.setup.framing.frequencies)
        self._aim(seat, response, moved and old is not None)
        aside = abs(math.remainder(azimuth - seat.settled, math.tau))
        if moved or old is None:
            seat.settled = azimuth
        elif aside > _STEP_ASIDE:
            self._field.move([seat.talker], aside)
            seat.settled = azimuth

    def _aim(self, seat: Seat, response: np.ndarray | None, moved: bool = False) -> None:
        """Without a `response`, the talker is whoever speaks, as one microphone hears it."""
        seat.response, placed = response, response is not None
        if response is None:
            response = np.zeros((self.setup.channels, self.setup.framing.bins))
            response[self.setup.reference(self.healthy)] = 1
        seat.steering = packed(response * self.healthy[:, None])
        seat.talker.beam.aim(seat.steering, placed, self._field.masking.diffuse_factor, moved)
