"""Follow the peaks of the detector's azimuths as talkers in the room, and give each a stream."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robobss_ros.cues import Cues
from robobss_ros.microphones.geometry import Array, wrapped
from robobss_ros.settings import Settings
from robobss_ros.speech.detector import STEP_SECONDS, Detector, detector_framing
from robobss_ros.speech.detector_features import AZIMUTHS
from robobss_ros.speech.search import CELL, line_azimuth
from robobss_ros.tracking.activity import sensitised
from robobss_ros.tracking.elevation import Elevations, peak_offset
from robobss_ros.tracking.obedience import Obedience
from robobss_ros.tracking.streams import Streams, too_few_streams
from robobss_ros.tracking.track import Track, angle_between

# Probabilities of speech: a peak is passed on, starts a track, and counts as the talker speaking.
_FAINT, _LIKELY, _SPEAKING = 0.02, 0.15, 0.35
_CONFIRMING_SECONDS = 0.06  # of evidence: the sum over time of the probability beyond _SPEAKING
_TRIAL_SECONDS = 0.5  # of silence, which end an unconfirmed track
_UNPLACED_SECONDS = 0.25  # of speech without any peak, which then gets a track of its own
_RESOLUTION = math.radians(18)  # nearer peaks are one talker's
_TWIN_SECONDS = 2.0  # of evidence, under which a track gives way to another in its place
_MOST_TRACKS = 16
_WARNING_SECONDS = 3.0


class Found(NamedTuple):
    """The columns of `Cues` that the tracker fills."""

    directions: np.ndarray
    tracks: np.ndarray
    speech: np.ndarray
    stuck: np.ndarray


class Tracker:
    """Takes spectra in its own `framing`."""

    def __init__(self, settings: Settings, array: Array, streams: int) -> None:
        self.framing, self._array = detector_framing(settings.rate), array
        self._detector = Detector(self.framing, len(array.positions), array)
        self._streams, self._obedience = Streams(streams), Obedience()
        self._tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._pose: tuple[float, complex] | None = None  # as the cues last had it
        self._yaw = self._unplaced = 0.0  # as believed; seconds of speech without a peak
        self._fit_to_microphones()
        self.retune(settings)

    def retune(self, settings: Settings) -> None:
        self._settings, self._sectors = settings, settings.sectors

    def process(self, spectra: np.ndarray, cues: Cues) -> Found:
        rows, stuck = [], []
        for t, spectrum in enumerate(spectra):
            self._move(float(cues.yaw[t]), complex(*cues.position[t]), bool(cues.commanded[t]))
            if cues.learning[t]:
                self._detector.push(spectrum, cues.healthy[t])
                if self._detector.microphones is not self._elevations.microphones:
                    self._fit_to_microphones()
                self._listen()
            self._tracks = [track for track in self._tracks if self._lasts(track)]
            self._streams.assign(self._tracks, STEP_SECONDS)
            rows.append([self._row(track) for track in self._streams.holders])
            stuck.append(self._obedience.stuck)
        table = np.array(rows)
        return Found(table[..., :2], table[..., 2].astype(np.int64), table[..., 3], np.array(stuck))

    def mirrored(self, azimuths: ArrayLike, like: ArrayLike) -> np.ndarray:
        """The `azimuths`, mirrored in a line of microphones where `like` lies behind that line."""
        if self._front is None:
            return np.asarray(azimuths)
        behind = np.cos(np.subtract(like, self._front)) < 0
        return np.where(behind, wrapped(np.subtract(2 * self._front + np.pi, azimuths)), azimuths)

    def warnings(self) -> list[str]:
        held = [(k, t) for k, t in enumerate(self._streams.holders) if t and t.number]
        warnings = [
            f"The talkers of streams {j} and {k} are in one direction, so they may mix."
            for (j, a), (k, b) in itertools.combinations(held, 2)
            if angle_between(a.bearing, b.bearing) < _RESOLUTION
            and max(a.silent, b.silent) < _WARNING_SECONDS
        ]
        if self._streams.since_refusal < _WARNING_SECONDS:
            warnings.append(too_few_streams(len(self._streams.holders)))
        if self._obedience.stuck:
            warnings.append(
                "The robot is told to move, but what it hears stays still, so the command is "
                "ignored. Give it odometry."
            )
        return warnings

    def _fit_to_microphones(self) -> None:
        """A line hears both of its sides alike, so only the front or else the left is searched."""
        microphones = self._detector.microphones
        self._elevations = Elevations(self.framing, self._array, microphones)
        line = line_azimuth(self._array.positions[microphones]) if len(microphones) > 1 else None
        self._front = None if line is None else math.remainder(line + math.pi / 2 - 1e-6, math.pi)

    def _row(self, track: Track | None) -> tuple[float, float, int, float]:
        if track is None or math.isnan(track.bearing):
            return math.nan, math.nan, track.number if track else 0, track.speaks if track else 0.0
        azimuth = math.remainder(track.bearing - self._yaw, math.tau)
        return azimuth, track.elevation, track.number, track.speaks

    def _lasts(self, track: Track) -> bool:
        return track.silent <= (self._settings.track_timeout if track.number else _TRIAL_SECONDS)

    def _move(self, yaw: float, place: complex, commanded: bool) -> None:
        """Follow the robot to its new pose, unless that is a command which it does not obey."""
        old_yaw, old_place = self._pose or (yaw, place)
        self._pose, turn = (yaw, place), yaw - old_yaw
        step = (place - old_place) * complex(
            math.cos(self._yaw - old_yaw), math.sin(self._yaw - old_yaw)
        )
        if commanded and (turn or step):
            self._obedience.expect({t: t.shift(step) - turn for t in self._tracks}, STEP_SECONDS)
        else:
            self._obedience.reset()
        if self._obedience.stuck:
            turn, step = 0.0, 0j
        self._detector.turn(round((self._yaw + turn) / CELL) - round(self._yaw / CELL))
        self._yaw += turn
        for track in self._tracks:
            track.speaks = 0.0
            track.predict(STEP_SECONDS, turn, 0j if math.isnan(track.bearing) else step)

    def _peaks(self) -> list[tuple[float, float]]:
        """The probability and azimuth of each peak, highest first."""
        values, peaks = self._detector.azimuths.tolist(), []
        for cell in np.flatnonzero(self._detector.azimuths > _FAINT).tolist():
            around = [values[(cell + offset) % AZIMUTHS] for offset in (-1, 0, 1)]
            if around[0] < around[1] >= around[2]:
                azimuth = CELL * (cell + peak_offset(*(math.log(p + 1e-9) for p in around)))
                azimuth = float(self.mirrored(azimuth, azimuth))
                peaks.append((sensitised(values[cell], self._settings.sensitivity), azimuth))
        kept: list[tuple[float, float]] = []
        for peak in sorted(peaks, reverse=True):
            if all(angle_between(peak[1], other) > _RESOLUTION for _, other in kept):
                kept.append(peak)
        return kept

    def _listen(self) -> None:
        peaks, unseen = self._peaks(), list(self._tracks)
        for speaks, azimuth in peaks:
            if any((azimuth - start) % math.tau <= width for start, width in self._sectors):
                continue
            if track := self._match(azimuth + self._yaw, speaks, unseen):
                self._place(track, azimuth, speaks)
                self._count(track, speaks)
        speaks = sensitised(self._detector.speaks, self._settings.sensitivity)
        lost = speaks > 2 * _SPEAKING and not (peaks and peaks[0][0] > _LIKELY)
        self._unplaced = self._unplaced + STEP_SECONDS if lost else 0.0
        unplaced = next((track for track in unseen if math.isnan(track.bearing)), None)
        if self._unplaced > _UNPLACED_SECONDS or (
            lost and unplaced and unplaced.silent < _TRIAL_SECONDS
        ):
            self._count(unplaced or self._start(math.nan), speaks)

    def _match(self, bearing: float, speaks: float, unseen: list[Track]) -> Track | None:
        """The nearest of the `unseen` tracks, or a new one. One who speaks counts as nearer."""
        near = [track for track in unseen if angle_between(track.bearing, bearing) < track.gate]
        if not near:
            return self._start(bearing) if speaks > _LIKELY else None
        track = min(
            near,
            key=lambda t: (
                angle_between(t.bearing, bearing) / t.gate
                + 0.5 * (t.silent > _TRIAL_SECONDS)
                + 0.7 * (not t.number)
            ),
        )
        unseen.remove(track)
        for twin in near:  # one talker can start two tracks while their direction is unsure
            close = angle_between(twin.bearing, track.bearing) < _RESOLUTION / 2
            if close and twin.evidence < min(track.evidence, _TWIN_SECONDS):
                unseen.remove(twin)
                self._tracks.remove(twin)
        return track

    def _start(self, bearing: float) -> Track:
        if len(self._tracks) >= max(_MOST_TRACKS, 2 * len(self._streams.holders)):
            self._tracks.remove(max(self._tracks, key=lambda track: track.silent))
        self._tracks.append(Track(bearing))
        return self._tracks[-1]

    def _place(self, track: Track, azimuth: float, speaks: float) -> None:
        if speaks > _LIKELY:
            track.observe(azimuth + self._yaw, speaks)
            fresh = speaks * self._elevations.score(self._detector, azimuth)
            track.heights, track.elevation = self._elevations.added(track.heights, fresh)
        if speaks > 2 * _SPEAKING:
            self._obedience.hear(track, azimuth)

    def _count(self, track: Track, speaks: float) -> None:
        if abs(track.elevation) > math.radians(self._settings.elevation_limit):
            speaks = min(speaks, _LIKELY)
        track.speaks = speaks
        track.evidence = max(track.evidence + STEP_SECONDS * (speaks - _SPEAKING), 0.0)
        if speaks > _LIKELY:
            track.silent = 0.0
        if not track.number and track.evidence > _CONFIRMING_SECONDS:
            track.number = next(self._numbers)
