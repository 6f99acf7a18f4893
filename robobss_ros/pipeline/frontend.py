"""Turn the input stream into clean microphone signals at the processing rate."""

from collections import Counter

import numpy as np

from robobss_ros.dsp.conditioning import OffsetRemover, Resampler
from robobss_ros.dsp.echo import EchoCanceller
from robobss_ros.errors import InputError
from robobss_ros.io.pcm import check_limits
from robobss_ros.microphones.channels import microphone_channels
from robobss_ros.microphones.concealment import Concealment
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.health import Health
from robobss_ros.microphones.rotation import ChannelRotation, rotates
from robobss_ros.separation.methods import METHODS
from robobss_ros.settings import Settings

Conditioned = tuple[np.ndarray, list[tuple[int, np.ndarray]]]
"""New (samples, microphones) audio, and each (sample index, healthy mask) change within it."""


class FrontEnd:
    """Picks the microphones, watches their health, removes offsets and resamples.

    Health is judged on the raw samples, where clipping still has flat tops.
    """

    def __init__(self, settings: Settings, array: Array | None, rate: int, channels: int) -> None:
        check_limits(rate, channels)
        self._map = microphone_channels(settings, array, channels)
        self._rotation = ChannelRotation(rate, channels) if rotates(array, channels) else None
        self._in_order = self._map == list(range(channels))
        self.channels = len(self._map)
        self._settings, self._rate, self._stream_channels = settings, rate, channels
        self._finite, self._finite_played = Concealment(rate, self.channels), Concealment(rate, 1)
        self._health = Health(rate, self.channels, array)
        self._offsets = OffsetRemover(rate, self.channels)
        self._resampler = Resampler(rate, settings.rate, self.channels)
        self._changes: list[tuple[int, np.ndarray]] = []  # of health, ahead of the output
        self._healthy = self._health.healthy
        self._position = 0  # of the output
        self._echo: EchoCanceller | None = None
        self._loopback = None
        if settings.loopback_channel >= 0:
            self._loopback = OffsetRemover(rate, 1), Resampler(rate, settings.rate, 1)
        if self._loopback or settings.loudspeaker_topic:
            self._canceller()

    @property
    def events(self) -> Counter[str]:
        """How often each thing went wrong with the input."""
        garbage = int(self._finite.counts.sum() + self._finite_played.counts.sum())
        events = Counter({"samples not finite": garbage}) + self._health.events
        return events + self._echo.events if self._echo else events

    @property
    def faults(self) -> dict[int, str]:
        """What is wrong now with each microphone."""
        return self._health.faults

    @property
    def cancels(self) -> bool:
        """Whether it is given what the loudspeaker plays, which outranks a `speaking` flag."""
        return self._echo is not None

    def push(self, block: np.ndarray, last: bool = False) -> Conditioned:
        """Take (samples, channels) of the input stream."""
        block = self._rotation.push(block, last) if self._rotation else block
        audio = self._finite.push(block if self._in_order else block.take(self._map, axis=1))
        for start, healthy in self._health.push(audio):
            if self._settings.channel_health:
                self._changes.append((-(-start * self._settings.rate // self._rate), healthy))
        audio, changes = self._mute(self._resampler.push(self._offsets.push(audio), last))
        if self._loopback:
            offsets, resampler = self._loopback
            played = block[:, self._settings.loopback_channel, None]
            played = offsets.push(self._finite_played.push(played))
            self._canceller().reference.append(resampler.push(played, last)[:, 0])
        return self._echo.push(audio, last) if self._echo else audio, changes

    def flush(self) -> Conditioned:
        """End the input, and give what was held back."""
        return self.push(np.zeros((0, self._stream_channels), np.float32), last=True)

    def play(self, time: float, samples: np.ndarray, rate: int) -> None:
        """Take (samples,) or (samples, channels) that the loudspeaker plays from `time` on."""
        if self._loopback:
            raise InputError("set loopback_channel or loudspeaker_topic, but not both")
        check_limits(rate, 1, "the loudspeaker's audio")
        samples = np.asarray(samples)
        with np.errstate(invalid="ignore", over="ignore"):
            mono = samples.mean(axis=1) if samples.ndim > 1 else samples
        self._canceller().reference.play(time, self._finite_played.push(mono[:, None])[:, 0], rate)

    def robot_alone(self) -> list[tuple[int, bool]]:
        """Each new (sample index, flag) change of whether only the robot's own voice is heard."""
        if not self._echo:
            return []
        changes, self._echo.alone = self._echo.alone, []
        return changes

    def retune(self, settings: Settings) -> None:
        if settings.channel_health != self._settings.channel_health:
            self._changes = [(self._position, self._health.healthy | (not settings.channel_health))]
        self._settings = settings

    def _canceller(self) -> EchoCanceller:
        if self._echo is None:
            framing = METHODS[self._settings.method].causal.framing(self._settings, self.channels)
            self._echo = EchoCanceller(framing.rate, self.channels, framing.hop, self._position)
        return self._echo

    def _mute(self, audio: np.ndarray) -> Conditioned:
        """Zero each microphone for as long as it is left out."""
        start, self._position = self._position, self._position + len(audio)
        due = [change for change in self._changes if change[0] <= self._position]
        del self._changes[: len(due)]
        if due or not self._healthy.all():
            done = 0
            for index, healthy in [*due, (self._position, due[-1][1] if due else self._healthy)]:
                audio[done : index - start, ~self._healthy] = 0
                done, self._healthy = index - start, healthy
        return audio, due
