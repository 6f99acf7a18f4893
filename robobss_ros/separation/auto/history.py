"""The last seconds as live `auto` heard them, to be filtered again."""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robobss_ros.dsp.hermitian import amplify
from robobss_ros.dsp.stft import Framing
from robobss_ros.separation.auto.live.mvdr import RTF
from robobss_ros.separation.auto.live.seats import Seat
from robobss_ros.speech.masker import RIVALS_OUTPUT

_STANDSTILL_SECONDS = 1.5  # from this length on, it gets a filter of its own
_FADING = 10.0  # of a frame's worth, per radian that the robot was from the wanted frames
_LEAST_WORTH = 0.05


class Estimate(NamedTuple):
    """What live `auto` made of one talker in one frame. Arrays are in groups of lanes."""

    name: int
    y: np.ndarray
    masks: np.ndarray
    rivals: np.ndarray
    speaks: float
    steering: np.ndarray
    """For a talker who is not `placed`, their RTF stands in."""
    placed: bool

    @staticmethod
    def of(seat: Seat) -> "Estimate | None":
        """None while they are asleep."""
        talker, beam = seat.talker, seat.talker.beam
        if not talker.masker:
            return None
        arrays = beam.y.copy(), talker.masks.copy(), beam.powers[RIVALS_OUTPUT:].copy()
        steering = seat.steering if beam.placed else beam.vectors[RTF].copy()
        return Estimate(
            seat.name, *arrays, max(talker.speaks, talker.detected), steering, beam.placed
        )


class Moment(NamedTuple):
    x: np.ndarray
    """(groups, M, 2, LANES) the microphones."""
    travel: float
    """How far the robot had moved by then, as radians of a turn."""
    learning: bool
    takes: list[Estimate | None]
    """By stream."""


@dataclass
class Excerpt:
    """One talker over some frames that share a filter, of which the `wanted` are given again."""

    x: list[np.ndarray]
    takes: list[Estimate | None]
    steering: list[np.ndarray]
    """Where they were in each frame."""
    worth: np.ndarray
    """(frames,) how much each says about the wanted ones."""
    wanted: range
    placed: bool


class History:
    """Keeps the frames of the last `seconds`."""

    def __init__(self, framing: Framing, seconds: float) -> None:
        self._per_second = framing.rate / framing.hop
        self._moments: deque[Moment] = deque(maxlen=round(seconds * self._per_second))
        self.end = 0
        """How many frames there have been."""

    def add(self, moment: Moment) -> None:
        self._moments.append(moment)
        self.end += 1

    def recalibrate(self, gains: np.ndarray) -> None:
        for moment in self._moments:
            amplify(moment.x, gains)

    def excerpts(self, stream: int, wanted: range, context: float) -> list[Excerpt]:
        """The talker who spoke most in a stream's `wanted` frames, with `context` seconds around.

        The frames are divided where the robot stops for a while or sets off. There are no
        excerpts if the frames are gone, or nobody was awake in them.
        """
        oldest, reach = self.end - len(self._moments), round(context * self._per_second)
        first = max(wanted.start - reach, oldest)
        moments = list(islice(self._moments, first - oldest, max(wanted.stop + reach - oldest, 0)))
        start, stop = wanted.start - first, wanted.stop - first
        spoken: Counter[int] = Counter()
        for moment in moments[start:stop]:
            if take := moment.takes[stream]:
                spoken[take.name] += take.speaks  # type: ignore[assignment]
        if start < 0 or not spoken:
            return []
        name = spoken.most_common(1)[0][0]
        takes = [next((t for t in m.takes if t and t.name == name), None) for m in moments]
        travel = np.array([moment.travel for moment in moments])
        least = np.ones(round(_STANDSTILL_SECONDS * self._per_second), bool)
        still = ndimage.binary_opening(np.diff(travel, prepend=travel[0])[start:stop] == 0, least)
        edges = [start, *(start + 1 + np.flatnonzero(np.diff(still))).tolist(), stop]
        return [_excerpt(moments, takes, travel, range(*span), reach) for span in pairwise(edges)]


def _excerpt(
    moments: list[Moment],
    takes: list[Estimate | None],
    travel: np.ndarray,
    wanted: range,
    reach: int,
) -> Excerpt:
    index = np.arange(len(moments))
    away = np.maximum(wanted.start - index, index - wanted[-1]).clip(0) / max(reach, 1)
    moved = np.maximum(travel[wanted.start] - travel, travel - travel[wanted[-1]]).clip(0)
    worth = _LEAST_WORTH**away * np.exp(-_FADING * moved)
    kept = np.flatnonzero(worth >= _LEAST_WORTH)
    first, stop = int(kept[0]), int(kept[-1]) + 1

    awake = {t: take for t, take in enumerate(takes) if take}
    aimed = np.array(list(awake))
    last = np.searchsorted(aimed, index[first:stop], "right") - 1
    placed = awake[aimed[last[-1].clip(0)]].placed
    if travel[first] == travel[stop - 1] or not placed:  # their last aim is the best guess
        sure = [t for t in wanted if t in awake and awake[t].speaks > 0.5] or wanted
        last[:] = last[sure[-1] - first]
    steering = [awake[t].steering for t in aimed[last.clip(0)].tolist()]
    learning = np.array([moment.learning for moment in moments[first:stop]])
    return Excerpt(
        [moment.x for moment in moments[first:stop]],
        takes[first:stop],
        steering,
        (worth[first:stop] * learning).astype(np.float32),
        range(wanted.start - first, wanted.stop - first),
        placed,
    )
