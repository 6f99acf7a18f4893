"""Watch each microphone, and say which to leave out."""

from collections import Counter

import numpy as np

from robobss_ros.microphones.coherence import better_placed, find_noise
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.screening import (
    CONSTANT,
    FLAT_TOPS,
    NO_TWIN,
    OFFSET,
    UNLIKE,
    find_stalls,
    screen,
)

DEAD, DUPLICATE, HISSING, CLIPPED, DC_OFFSET = (
    "dead",
    "duplicate",
    "hissing",
    "clipped",
    "DC offset",
)

WINDOW = 0.128  # s between decisions
# Windows without a fault after which it is over. A copy that differs once is no copy.
_RECOVERY = {DEAD: 8, DUPLICATE: 1, HISSING: 16, CLIPPED: 8, DC_OFFSET: 8}
_MOST_PATIENCE = 4  # a fault that comes back must stay away up to this many times as long
_STALL = 0.005  # s for which a busy channel must stand still to count as dead at once
_ENOUGH = 4  # other microphones, with which it is better to do without both of two equal ones
_HISTORY = 2  # windows kept for the spectral tests
_REST = 4  # windows between spectral tests, unless there is news
_MASKED = 8  # windows that count as one towards recovery, while sound would hide the hiss
_LEAST_LEVELS = 32  # a signal of a few quantisation steps has flat tops too
_OFFSET_WINDOWS = 8  # an offset that lasts this long is no rumble


class Health:
    """Decides at fixed sample counts, so the result does not depend on the blocks' lengths.

    Attributes:
        healthy: (M,) bool, the microphones to use.
        events: how often each kind of fault began.
    """

    def __init__(self, rate: int, channels: int, array: Array | None) -> None:
        self.healthy = np.ones(channels, bool)
        self.events: Counter[str] = Counter()
        self._rate, self._array, self._length = rate, array, round(WINDOW * rate)
        self._waiting: list[np.ndarray] = []
        self._waiting_samples = self._windows = 0
        self._history: list[np.ndarray] = []
        self._found: dict[tuple[int, str], int] = {}  # clean windows that each fault still needs
        self._episodes: Counter[tuple[int, str]] = Counter()
        self._originals: dict[tuple[int, ...], int | None] = {}  # the one kept of equal channels
        self._offset_windows = np.zeros(channels, int)
        self._cell = round(_STALL * rate)
        self._recent = np.zeros((2 * self._cell, channels), np.float32)
        self._tested = -_REST
        self._suspects = np.zeros(channels, bool)
        self._hiss = np.zeros(channels)  # the treble of each when it last hissed

    @property
    def faults(self) -> dict[int, str]:
        """What is wrong now with each microphone, whether or not it is left out for it."""
        names: dict[int, list[str]] = {}
        for microphone, kind in sorted(self._found):
            groups = [group for group in self._originals if microphone in group]
            others = [other for group in groups for other in group if other != microphone]
            copied = f" of {others[0]}" if kind == DUPLICATE and others else ""
            names.setdefault(microphone, []).append(kind + copied)
        return {microphone: ", ".join(kinds) for microphone, kinds in names.items()}

    def push(self, audio: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Take finite float32 (samples, M). Returns each (sample, mask) change."""
        recent = np.concatenate([self._recent, audio])
        count, before = len(recent) // self._cell, len(self._recent)
        cells = recent[: count * self._cell].reshape(count, self._cell, -1)
        self._recent = recent[(count - 2) * self._cell :]
        stalled = np.zeros((count, len(self.healthy)), bool)
        changes, done = [], before
        if find_stalls(cells, stalled):
            for cell in np.flatnonzero(stalled.any(axis=1)).tolist():
                changes += self._gather(recent[done : (cell + 1) * self._cell])
                done = (cell + 1) * self._cell
                if self._update({DEAD: np.flatnonzero(stalled[cell]).tolist()}, ageing=0):
                    now = self._windows * self._length + self._waiting_samples
                    changes.append((now, self.healthy))
        return changes + self._gather(recent[done:])

    def _gather(self, audio: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Judge each window that `audio` completes."""
        self._waiting.append(audio)
        self._waiting_samples += len(audio)
        if self._waiting_samples < self._length:
            return []
        joined = np.concatenate(self._waiting)
        count, self._waiting_samples = divmod(len(joined), self._length)
        self._waiting = [joined[count * self._length :]]
        windows = joined[: count * self._length].reshape(count, self._length, -1)
        signs, twins = np.empty((2, count, len(self.healthy)), np.int8)
        heard = np.empty(count, bool)
        screen(windows, signs, twins, heard)
        quiet = not (self._found or signs.any() or twins.max() != NO_TWIN)
        if quiet and heard.all():
            self._history = [*self._history, *windows[-_HISTORY:]][-_HISTORY:]
            self._windows += count
            self._offset_windows[:] = 0
            return []
        changes = []
        for w, window in enumerate(windows):
            self._windows += 1
            self._history = [*self._history, window][-_HISTORY:] if heard[w] else []
            if heard[w] and self._judge(signs[w], twins[w]):
                changes.append((self._windows * self._length, self.healthy))
        return changes

    def _judge(self, signs: np.ndarray, twins: np.ndarray) -> bool:
        """Update the faults from the latest window. Returns whether `healthy` changed."""
        self._offset_windows = np.where(signs & OFFSET, self._offset_windows + 1, 0)
        dead = (signs & CONSTANT) > 0
        hissing, faint = self._noisy(signs, ~dead & (twins == NO_TWIN))
        seen = {
            DEAD: np.flatnonzero(dead | faint).tolist(),
            DUPLICATE: self._copies(twins),
            HISSING: np.flatnonzero(hissing).tolist(),
            CLIPPED: [m for m in np.flatnonzero(signs & FLAT_TOPS).tolist() if self._is_loud(m)],
            DC_OFFSET: np.flatnonzero(self._offset_windows >= _OFFSET_WINDOWS).tolist(),
        }
        if hissing.any() or any(kind == HISSING for _, kind in self._found):
            treble = np.linalg.norm(np.diff(self._history[-1], 2, axis=0), axis=0) ** 2
            self._hiss[hissing] = treble[hissing]
            for microphone, kind in self._found:
                masked = kind == HISSING and treble[microphone] > self._hiss[microphone] / 2
                self._found[microphone, kind] += bool(masked and self._windows % _MASKED)
        return self._update(seen, ageing=1)

    def _update(self, seen: dict[str, list[int]], ageing: int) -> bool:
        """Note the faults `seen`, and bring the others `ageing` windows closer to their end."""
        before = self._found
        self._found = {fault: left - ageing for fault, left in before.items() if left > ageing}
        for kind, microphones in seen.items():
            for microphone in microphones:
                fault = microphone, kind
                if fault not in before:
                    self.events[f"{kind} channels"] += 1
                    self._episodes[fault] += 1
                self._found[fault] = _RECOVERY[kind] * min(self._episodes[fault], _MOST_PATIENCE)
        if self._found.keys() == before.keys():
            return False
        healthy, self.healthy = self.healthy, self._usable()
        return bool((healthy != self.healthy).any())

    def _usable(self) -> np.ndarray:
        """An offset is removed anyway, and where half of the channels clip, none is much better."""
        usable = np.ones_like(self.healthy)
        usable[[m for m, kind in self._found if kind in (DEAD, DUPLICATE, HISSING)]] = False
        clipped = [m for m, kind in self._found if kind == CLIPPED]
        if 2 * len(clipped) < usable.sum():
            usable[clipped] = False
        return usable if usable.any() else ~usable

    def _is_loud(self, microphone: int) -> bool:
        window = self._history[-1]
        spans = np.ptp(window, axis=0)
        many_levels = len(np.unique(window[:, microphone])) >= _LEAST_LEVELS
        return many_levels or bool(spans[microphone] > 4 * np.median(spans))

    def _copies(self, twins: np.ndarray) -> list[int]:
        """The channels to leave out for being the same. That is settled once, when it starts."""
        firsts = {first for first in twins.tolist() if first != NO_TWIN}
        groups = [(first, *np.flatnonzero(twins == first).tolist()) for first in sorted(firsts)]
        spare = len(twins) - sum(map(len, groups)) >= _ENOUGH
        known = self._originals
        self._originals = {
            group: known[group] if group in known else self._original(group, spare)
            for group in groups
        }
        return [m for group, original in self._originals.items() for m in group if m != original]

    def _original(self, group: tuple[int, ...], spare: bool) -> int | None:
        """Which of these equal channels to keep. None is safest: the wrong one misleads filters."""
        if spare and (self._array is not None or self._windows > 1):
            return None
        if self._array is None:
            return group[0]
        return better_placed(self._history[-1], self._rate, self._array.distances, list(group))

    def _noisy(self, signs: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hissing and faint channels. The test is costly, so it runs only on suspicion."""
        hissing, faint = np.zeros((2, len(live)), bool)
        suspects = ((signs & UNLIKE) > 0) & live
        rested = self._windows - self._tested >= _REST
        news = (suspects & ~self._suspects).any()
        if rested:
            self._suspects[:] = False
        if suspects.any() and (rested or news) and live.sum() > 1:
            self._tested = self._windows
            self._suspects |= suspects
            audio = np.concatenate(self._history)[:, live]
            hissing[live], faint[live] = find_noise(audio, self._rate)
        return hissing & suspects, faint & suspects
