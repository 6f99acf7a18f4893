"""Who spoke when and from where: the truth of a scene, or what a run says of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

LONGEST = 12.0  # s; anything longer is no single turn
_FRAME = 0.02  # s
_PAUSE = 0.5  # s of silence that end a turn
_SHORTEST = 0.15  # s
_QUIET = 10 ** (-30 / 10)  # of a talker's loud frames


@dataclass(frozen=True)
class TrueTurn:
    """One talker's speech from `start` to `end` seconds.

    `azimuth` is in degrees, in the array's frame at the turn's middle.
    """

    talker: int
    start: float
    end: float
    azimuth: float | None = None
    text: str = ""

    def span(self, rate: int) -> slice:
        """Its samples."""
        return slice(round(self.start * rate), round(self.end * rate))


def within(turns: Sequence[TrueTurn], start: float, seconds: float) -> list[TrueTurn]:
    """The turns in a part of their recording, timed from its start. A cut one loses its text."""
    kept = []
    for turn in turns:
        first, last = max(turn.start - start, 0), min(turn.end - start, seconds)
        whole = math.isclose(last - first, turn.end - turn.start, abs_tol=0.01)
        if whole or last - first >= _SHORTEST:
            kept.append(replace(turn, start=first, end=last, text=turn.text if whole else ""))
    return kept


def find_turns(references: np.ndarray, rate: int) -> list[TrueTurn]:
    """The turns in `(samples, talkers)` of speech that is nearly silent in its pauses."""
    size, turns = round(_FRAME * rate), []
    for talker, speech in enumerate(references.T):
        power = speech[: len(speech) // size * size].reshape(-1, size).var(axis=1)
        loud = np.percentile(power[power >= _QUIET * power.max()], 90)
        times = np.flatnonzero(power > _QUIET * loud) * size / rate
        for part in np.split(times, np.flatnonzero(np.diff(times) > _PAUSE) + 1):
            if len(part) * _FRAME >= _SHORTEST:
                turns.append(TrueTurn(talker, float(part[0]), float(part[-1]) + _FRAME))
    return sorted(turns, key=lambda turn: turn.start)
