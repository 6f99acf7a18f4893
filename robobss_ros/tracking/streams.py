"""Which track each stream carries."""

import math

from robobss_ros.tracking.track import Track

_YIELDING_SECONDS = 0.7  # of silence, after which a talker lends their stream to one who has none


def too_few_streams(count: int) -> str:
    return (
        f"There are more talkers than the {count} streams. Raise sources, up to the number of "
        "microphones."
    )


class Streams:
    """Streams fill from 0 up, and a talker keeps theirs for as long as nobody else needs it."""

    def __init__(self, count: int) -> None:
        self.holders: list[Track | None] = [None] * count
        self.since_refusal = math.inf
        """Seconds since a talker found every stream in use."""

    def assign(self, tracks: list[Track], seconds: float) -> None:
        self.since_refusal += seconds
        holders = self.holders = [track if track in tracks else None for track in self.holders]
        for track in sorted((t for t in tracks if t not in holders), key=lambda t: t.silent):
            if track.stream >= 0 and holders[track.stream] is None:
                holders[track.stream] = track
            elif track.silent == 0:
                self._seat(track)

    def _seat(self, track: Track) -> None:
        """Take a free stream, else one whose track is unconfirmed, else the longest silent."""

        def claim(stream: int) -> tuple[int, float]:
            holder = self.holders[stream]
            if holder is None:
                return 0, 0
            if not holder.number and (track.number or holder.evidence < track.evidence):
                return 1, holder.evidence
            return (2 if holder.silent > _YIELDING_SECONDS else 3), -holder.silent

        stream = min(range(len(self.holders)), key=claim)
        if claim(stream)[0] < 3:
            self.holders[stream], track.stream = track, stream
        elif track.number:
            self.since_refusal = 0.0
