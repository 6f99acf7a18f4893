"""Sum up the state of an array from stretches of its audio."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from robobss_ros.dsp.conditioning import OffsetRemover
from robobss_ros.errors import InputError
from robobss_ros.microphones.calibration import Calibration
from robobss_ros.microphones.concealment import Concealment
from robobss_ros.microphones.geometry import Array, unit_vectors
from robobss_ros.microphones.health import WINDOW, Health
from robobss_ros.microphones.order import OrderVerdict, check_order

_EXCERPTS = 24  # of the sharpest onsets, where the direct sound is ahead of the room's
_ONSET = 2.0  # times the treble of the window before; steady noise never rises so
_LEAST_ONSETS = 3  # from one direction, to call it a talker
_SAME_DIRECTION = np.cos(np.radians(20))
_UNEQUAL = 1.5  # dB of correction that are worth naming


class Inspection:
    """Takes (samples, channels) blocks of `WINDOW` seconds, of which `channels` are microphones.

    Each of the `takes` gives its own direction.
    """

    def __init__(
        self,
        takes: Iterable[Iterable[np.ndarray]],
        rate: int,
        channels: list[int],
        array: Array | None,
    ) -> None:
        self._rate, self.channels, self._array = rate, channels, array
        self._samples = 0
        self._sums, self._variances, self._peaks = np.zeros((3, len(channels)))
        self._left_out = np.zeros(len(channels))
        self._faults: Counter[tuple[int, str]] = Counter()  # samples that each lasted
        self._since: dict[tuple[int, str], float] = {}
        self._onsets: list[list[tuple[float, int, np.ndarray]]] = []  # of each take
        self._sounding: set[int] = set()  # among all channels, while the microphones are silent
        self._finite = Concealment(rate, len(channels))
        self._health = Health(rate, len(channels), array)
        self._offsets = OffsetRemover(rate, len(channels))
        self._calibration = Calibration(rate, len(channels), array)
        for blocks in takes:
            self._onsets.append([])
            self._treble = np.inf
            for block in blocks:
                if not self._variances.any():
                    self._sounding.update(np.flatnonzero(np.ptp(block, axis=0) > 0).tolist())
                self._add(block.take(channels, axis=1))
        if self._samples < 4 * WINDOW * rate:
            raise InputError("there is too little audio to judge; give it a few seconds")

    def _add(self, block: np.ndarray) -> None:
        health, calibration, garbage = self._health, self._calibration, self._finite.counts.copy()
        audio = self._finite.push(block)
        health.push(audio)
        deque(calibration.push(self._offsets.push(audio) * health.healthy), 0)
        broken = [(m, "not finite") for m in np.flatnonzero(self._finite.counts > garbage).tolist()]
        for fault in [*health.faults.items(), *calibration.faults.items(), *broken]:
            self._faults[fault] += len(audio)
            self._since.setdefault(fault, self._samples / self._rate)
        self._samples += len(audio)
        self._left_out += ~health.healthy * len(audio)
        self._sums += audio.sum(axis=0, dtype=np.float64)
        self._variances += audio.var(axis=0, dtype=np.float64) * len(audio)
        self._peaks = np.maximum(self._peaks, np.abs(audio).max(axis=0))
        treble = float(np.median((np.diff(audio, axis=0) ** 2).sum(axis=0)))
        if treble and len(audio) > WINDOW * self._rate / 2:
            onsets = self._onsets[-1]
            keep = heapq.heappush if len(onsets) < _EXCERPTS else heapq.heappushpop
            keep(onsets, (treble / self._treble, self._samples, audio))
            self._treble = treble

    @property
    def _used(self) -> np.ndarray:
        return (self._left_out < self._samples / 2) & self._calibration.usable

    @cached_property
    def _verdict(self) -> OrderVerdict | None:
        signs = self._calibration.correction.signs.astype(np.float32)
        excerpts = [audio * signs for onsets in self._onsets for _, _, audio in onsets]
        return check_order(excerpts, self._rate, self._array, self._used) if self._array else None

    @property
    def positions(self) -> np.ndarray:
        """Those of the microphones that work."""
        assert self._array is not None
        return self._array.positions[self._used]

    @property
    def fits(self) -> bool | None:
        """Whether any order of the channels fits the geometry. None if that cannot be told."""
        return self._verdict.order is not None if self._verdict else None

    @property
    def channel_map(self) -> list[int] | None:
        """The channels in the order that fits the geometry, if one was found."""
        order = self._verdict and self._verdict.order
        return [self.channels[m] for m in order] if order else None

    def direction(self, take: int) -> np.ndarray | None:
        """The azimuth and elevation of most of a take's onsets, if it has any to speak of."""
        if self._verdict is None:
            return None
        start, rises = sum(map(len, self._onsets[:take])), [each[0] for each in self._onsets[take]]
        directions = self._verdict.directions[start : start + len(rises)]
        directions = directions[(np.array(rises) > _ONSET) & np.isfinite(directions[:, 0])]
        # Directions that give the same delays, as on both sides of a flat array, count as one.
        centred = self.positions - self.positions.mean(axis=0)
        _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
        axes = axes[sizes > sizes[0] / 10]
        heard = unit_vectors(directions) @ axes.T
        near = ((heard[:, None] - heard) ** 2).sum(axis=-1) < 2 - 2 * _SAME_DIRECTION
        if not len(near) or near.sum(axis=1).max() < _LEAST_ONSETS:
            return None
        cluster = near[near.sum(axis=1).argmax()]
        x, y, z = heard[cluster].mean(axis=0) @ axes
        if len(axes) == 1:  # a line's cone of directions has no mean
            return directions[cluster][((heard[cluster] - axes @ (x, y, z)) ** 2).argmin()]
        level = np.sqrt(max(1 - x * x - y * y - z * z, 0)) * np.cross(*axes[:2]) * (len(axes) == 2)
        x, y, z = (x, y, z) + level * np.copysign(1, level @ (1, 1, 10))
        return np.array([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])

    def table(self) -> str:
        """A line for each microphone, then one that sums them up."""
        lines = ["microphone  channel  level dBFS  peak dBFS   offset  state"]
        with np.errstate(divide="ignore"):
            levels, peaks = (
                10 * np.log10(self._variances / self._samples),
                20 * np.log10(self._peaks),
            )
        corrected = self._corrected()
        for m, channel in enumerate(self.channels):
            faults = [
                f"{kind} for {samples / self._rate:.1f} s from {self._since[index, kind]:.1f} s"
                for (index, kind), samples in self._faults.items()
                if index == m
            ]
            state = "; ".join(faults + corrected.get(m, []))
            lines.append(
                f"{m:10}  {channel:7}  {levels[m]:10.1f}  {peaks[m]:9.1f}  "
                f"{self._sums[m] / self._samples:+7.4f}  "
                + (state or ("ok" if self._variances[m] else "silent"))
            )
        return "\n".join([*lines, "", self._summary(list(corrected))])

    def _corrected(self) -> dict[int, list[str]]:
        """What separation would put right in each microphone that it uses."""
        gains, found = self._calibration.sensitivity.gains, {}
        for m in np.flatnonzero(self._used).tolist():
            names = ["inverted"] if self._calibration.correction.signs[m] < 0 else []
            if abs(gains[m]) >= _UNEQUAL:
                names.append(f"{abs(gains[m]):.1f} dB {'weaker' if gains[m] > 0 else 'louder'}")
            if names:
                found[m] = names
        return found

    def _summary(self, corrected: list[int]) -> str:
        heard = f"in {self._samples / self._rate:.1f} s at {self._rate} Hz"
        if not self._variances.any() and self._sounding:
            return (
                f"The microphones' channels are silent {heard}, but there is sound on channels "
                f"{_listed(self._sounding)}. Check the array and channel_map."
            )
        if not self._variances.any():
            return f"Every channel is silent {heard}. Check the mixer's capture switch and gain."
        faulty, clocks = {microphone for microphone, _ in self._faults}, self._calibration.clocks
        lines = [f"Faulty microphones {heard}: {_listed(faulty)}."] if faulty else []
        if clocks.adrift:
            lines.append(
                f"The clock of microphones {_listed(clocks.adrift)} is about "
                f"{abs(clocks.rate) * 1e6:.0f} ppm off. Record all channels with one sound card."
            )
        if corrected:
            lines.append(
                f"Microphones unlike the others {heard}: {_listed(corrected)}. "
                "Separation corrects their gain and polarity."
            )
        return "\n".join(lines) or f"No fault {heard}."

    def order(self) -> str:
        """Whether the channels' order fits the geometry."""
        if self._array is None:
            return "Give --array to check the channel order too."
        if self._verdict is None or (self.channel_map and self._used.sum() < 3):
            return "The channel order is not checked: that takes three microphones and nearby talk."
        if self.channel_map is None:
            return "No order fits: check the positions and units."
        if self.channel_map != self.channels:
            return (
                "The channel order does not fit the geometry. "
                f"Check again with --set channel_map={','.join(map(str, self.channel_map))}"
            )
        if (direction := self.direction(0)) is None:
            return "The channel order fits the geometry."
        azimuth, elevation = np.round(np.degrees(direction)).astype(int)
        return (
            f"The channel order fits the geometry. Most sound came from {azimuth % 360} degrees, "
            f"at an elevation of {elevation}; if that is wrong, the array is turned or mirrored, "
            "and `robobss check -o robot.yaml` finds how."
        )

    def __str__(self) -> str:
        return f"{self.table()}\n{self.order()}"


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(numbers)))
