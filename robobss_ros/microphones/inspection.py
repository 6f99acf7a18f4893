"""Sum up the state of an array from a stretch of its audio."""

import heapq
from collections import Counter
from collections.abc import Iterable

import numpy as np

from robobss_ros.errors import InputError
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.health import WINDOW, Health
from robobss_ros.microphones.order import check_order

_EXCERPTS = 24  # of the sharpest onsets, where the direct sound is ahead of the room's


class Inspection:
    """Takes (samples, channels) blocks of `WINDOW` seconds, of which `channels` are microphones."""

    def __init__(
        self, blocks: Iterable[np.ndarray], rate: int, channels: list[int], array: Array | None
    ) -> None:
        self._rate, self._channels, self._array = rate, channels, array
        self._samples = 0
        self._sums, self._variances, self._peaks = np.zeros((3, len(channels)))
        self._left_out = np.zeros(len(channels))
        self._faults: Counter[tuple[int, str]] = Counter()  # samples that each lasted
        self._since: dict[tuple[int, str], float] = {}
        self._onsets: list[tuple[float, int, np.ndarray]] = []
        self._treble = np.inf
        health = Health(rate, len(channels), array)
        self._sounding: set[int] = set()  # among all channels, while the microphones are silent
        for block in blocks:
            if not self._variances.any():
                self._sounding.update(np.flatnonzero(np.ptp(block, axis=0) > 0).tolist())
            self._add(block.take(channels, axis=1), health)
        if self._samples < 4 * WINDOW * rate:
            raise InputError("there is too little audio to judge; give it a few seconds")

    def _add(self, audio: np.ndarray, health: Health) -> None:
        valid = np.abs(audio) < 1e6
        audio = np.where(valid, audio, np.float32(0))
        health.push(audio)
        broken = [(m, "not finite") for m in np.flatnonzero(~valid.all(axis=0)).tolist()]
        for fault in [*health.faults.items(), *broken]:
            self._faults[fault] += len(audio)
            self._since.setdefault(fault, self._samples / self._rate)
        self._samples += len(audio)
        self._left_out += ~health.healthy * len(audio)
        self._sums += audio.sum(axis=0, dtype=np.float64)
        self._variances += audio.var(axis=0, dtype=np.float64) * len(audio)
        self._peaks = np.maximum(self._peaks, np.abs(audio).max(axis=0))
        treble = float(np.median((np.diff(audio, axis=0) ** 2).sum(axis=0)))
        if treble and len(audio) > WINDOW * self._rate / 2:
            keep = heapq.heappush if len(self._onsets) < _EXCERPTS else heapq.heappushpop
            keep(self._onsets, (treble / self._treble, self._samples, audio))
            self._treble = treble

    def __str__(self) -> str:
        lines = ["microphone  channel  level dBFS  peak dBFS   offset  state"]
        with np.errstate(divide="ignore"):
            levels, peaks = (
                10 * np.log10(self._variances / self._samples),
                20 * np.log10(self._peaks),
            )
        for m, channel in enumerate(self._channels):
            faults = [
                f"{kind} for {samples / self._rate:.1f} s from {self._since[index, kind]:.1f} s"
                for (index, kind), samples in self._faults.items()
                if index == m
            ]
            state = "; ".join(faults) or ("ok" if self._variances[m] else "silent")
            lines.append(
                f"{m:10}  {channel:7}  {levels[m]:10.1f}  {peaks[m]:9.1f}  "
                f"{self._sums[m] / self._samples:+7.4f}  {state}"
            )
        return "\n".join([*lines, "", self._summary(), self._order()])

    def _summary(self) -> str:
        heard = f"in {self._samples / self._rate:.1f} s at {self._rate} Hz"
        if not self._variances.any() and self._sounding:
            return (
                f"The microphones' channels are silent {heard}, but there is sound on channels "
                f"{', '.join(map(str, sorted(self._sounding)))}. Check the array and channel_map."
            )
        if not self._variances.any():
            return f"Every channel is silent {heard}. Check the mixer's capture switch and gain."
        faulty = sorted({microphone for microphone, _ in self._faults})
        if faulty:
            return f"Faulty microphones {heard}: {', '.join(map(str, faulty))}."
        return f"No fault {heard}."

    def _order(self) -> str:
        if self._array is None:
            return "Give --array to check the channel order too."
        excerpts = [audio for _, _, audio in sorted(self._onsets, reverse=True)]
        verdict = check_order(excerpts, self._rate, self._array, self._left_out < self._samples / 2)
        if verdict is None:
            return "The channel order is not checked: that takes three microphones and nearby talk."
        if not verdict.fits:
            channels = ",".join(str(self._channels[m]) for m in verdict.order)
            return (
                "The channel order does not fit the geometry. "
                f"Check again with --set channel_map={channels}"
            )
        near = np.cos(verdict.azimuths[:, None] - verdict.azimuths) > np.cos(np.radians(12))
        azimuth = np.degrees(verdict.azimuths[near.sum(axis=1).argmax()])
        return (
            f"The channel order fits the geometry. Most sound came from {azimuth:.0f} degrees; if "
            "that is wrong, the array is turned or mirrored, so set mounting or channel_map."
        )
