"""Keep the timeline's directions up to date, from the settings, the tracker or both."""

import numpy as np

from robobss_ros.microphones.geometry import unit_vectors
from robobss_ros.pipeline.frames import Frames
from robobss_ros.pipeline.timeline import Timeline
from robobss_ros.separation.interface import Setup
from robobss_ros.separation.methods import METHODS, given_directions, uses_tracker
from robobss_ros.tracking.refinement import refine
from robobss_ros.tracking.tracker import Tracker

_SAME_DIRECTION = np.cos(np.radians(9))
_BYSTANDERS = 2  # tracks beyond the given directions, so that other talkers crowd nobody out
_USUAL = 4  # given directions that one tracker serves, so that adding one does not restart it


class Listener:
    """The tracker has its own framing, so talkers keep their streams when the method changes."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._refining = timeline, False
        self._tracker: Tracker | None = None
        self._tracked_with: tuple[object, ...] = ()
        self._given = np.zeros((0, 2))
        self._highest_track = self._earlier_tracks = 0

    def configure(self, setup: Setup, position: int) -> None:
        """Follow `setup` from sample `position` on."""
        settings, streams = setup.settings, setup.streams
        given = np.reshape(given_directions(settings), (-1, 2))
        self._refining = METHODS[settings.method].refines_directions
        tracked_with = (
            max(streams, _USUAL) + _BYSTANDERS if len(given) else streams,
            bool(len(given)),
        )
        if setup.array is None or not uses_tracker(setup):
            self._tracker = None
        elif self._tracker and tracked_with == self._tracked_with:
            self._tracker.retune(settings)
            if np.array_equal(given, self._given):
                return
        else:
            self._tracker = Tracker(settings, setup.array, tracked_with[0])
            self._tracked_with, self._earlier_tracks = tracked_with, self._highest_track
            self._frames = Frames(
                self._tracker.framing, setup.channels, None, self._timeline, position
            )
        if not len(given):
            self._timeline.place(np.full((streams, 2), np.nan), np.zeros(streams, np.int64))
        elif len(given) == len(self._given):
            self._timeline.place(given, self._timeline.tracks.latest)
        else:
            self._timeline.place(given, self._highest_track + np.arange(1, streams + 1))
            self._highest_track += streams
        self._given = given

    def warnings(self) -> list[str]:
        if self._tracker and not len(self._given):
            return self._tracker.warnings()
        given = unit_vectors(self._given)
        return [
            f"Streams {first} and {second} are in one direction, so they cannot be told apart."
            for first, second in np.argwhere(np.triu(given @ given.T > _SAME_DIRECTION, 1))
        ]

    def push(self, audio: np.ndarray) -> None:
        if self._tracker is None or (frames := self._frames.push(audio)) is None:
            return
        directions, tracks, speech, stuck = self._tracker.process(*frames)
        lasts = self._frames.end - 1 - self._tracker.framing.hop * np.arange(len(tracks))[::-1]
        if len(self._given):
            confirmed = np.where(tracks[..., None], directions, np.nan)
            # The tracker has all talkers in front of a line of microphones, and the user may not.
            given, latest = self._given.copy(), self._timeline.directions.latest.copy()
            for rows in (latest, given):
                rows[:, 0] = self._tracker.mirrored(rows[:, 0], self._given[:, 0])
            directions, speech = refine(given, confirmed, speech, latest)
            directions[..., 0] = self._tracker.mirrored(directions[..., 0], self._given[:, 0])
        else:
            tracks = np.where(tracks, tracks + self._earlier_tracks, 0)
            self._highest_track = max(self._highest_track, int(tracks.max()))
            self._timeline.tracks.extend(lasts, tracks)
        if self._refining or not len(self._given):
            self._timeline.directions.extend(lasts, directions)
        self._timeline.speech.extend(lasts, speech)
        self._timeline.stuck.extend(lasts, stuck)
