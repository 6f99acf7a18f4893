"""A pipeline fed with stamped blocks: it bridges losses, and stamps what comes out."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robobss_ros.ego_noise.motion import Reading
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.io.timeline import StampTimeline
from robobss_ros.pipeline import Output, Pipeline, Talkers, Utterance
from robobss_ros.settings import Settings

_LONGEST_BRIDGE = 0.5  # s of a gap that become silence; more would let an overload feed itself
_LONGEST_LEAD = 10.0  # s; a stamp further ahead of the audio is on another clock
_UNSTAMPED_SLACK = 5.0  # s by which unstamped audio may stray from its time of arrival
_PLAYBACK_JITTER = 0.05  # s


class Separated(NamedTuple):
    """The next (samples, streams) of output, with the capture time of its first sample."""

    audio: np.ndarray
    stamp: int
    talkers: Talkers
    utterances: list[tuple[Utterance, int]]
    """Each with the capture time of its first sample."""


class Session:
    """Separates one unbroken run of audio of one rate and channel count. Stamps are in ns."""

    def __init__(self, settings: Settings, audio_format: AudioFormat) -> None:
        self.format = audio_format
        self.pipeline = Pipeline(settings, audio_format.rate, audio_format.channels)
        self._timeline = StampTimeline(audio_format.rate)
        self._unbridged = 0.0  # s of lost audio that the pipeline never saw
        self._played_until = -np.inf

    @property
    def events(self) -> Counter[str]:
        """Counts of gaps, lost blocks and time jumps."""
        return self._timeline.events

    @property
    def end(self) -> int:
        """The capture time that follows the latest block."""
        return self._timeline.stamp(self._timeline.position / self.format.rate)

    def fits(self, audio_format: AudioFormat) -> bool:
        return (audio_format.rate, audio_format.channels) == (
            self.format.rate,
            self.format.channels,
        )

    def place(self, block: Block, now: Callable[[], int]) -> list[Separated]:
        """Put `block` on the timeline, and return the output for any gap before it.

        Give the cues that have arrived next, and then `push` the block.
        """
        rate, stamp = self.format.rate, block.stamp
        if stamp is None:
            captured = now() - round(len(block.audio) * 1e9 / rate)
            if not self._timeline.position or abs(captured - self.end) > _UNSTAMPED_SLACK * 1e9:
                stamp = captured
        lost = self._timeline.place(stamp, len(block.audio)).lost
        if not lost:
            return []
        bridged = min(lost, round(_LONGEST_BRIDGE * rate))
        output = self.pipeline.skip(bridged)
        if lost > bridged:  # an utterance has one stamp, so none may span the jump
            output.utterances += self.pipeline.end_turns()
        separated = self._stamped(output)
        self._unbridged += (lost - bridged) / rate
        return [separated]

    def push(self, block: Block) -> Separated:
        return self._stamped(self.pipeline.push(block.audio))

    def flush(self) -> Separated:
        return self._stamped(self.pipeline.flush())

    def end_turns(self) -> list[tuple[Utterance, int]]:
        return [(each, self._stamp(each.start)) for each in self.pipeline.end_turns()]

    def set_state(self, stamp: int, state: str) -> None:
        self.pipeline.cue(self._time(stamp), state=state)

    def set_speaking(self, stamp: int, speaking: bool) -> None:
        self.pipeline.cue(self._time(stamp), speaking=speaking)

    def move(self, stamp: int, reading: Reading) -> None:
        self.pipeline.move(self._time(stamp), reading)

    def play(self, block: Block, now: int) -> None:
        """Take what the loudspeaker plays. Unstamped blocks queue up, as they do in a player."""
        time = self._time(block.stamp or now)
        early = self._played_until - time
        if abs(early) < _PLAYBACK_JITTER or (early > 0 and not block.stamp):
            time = self._played_until
        self.pipeline.play(time, block.audio, block.format.rate)
        self._played_until = time + len(block.audio) / block.format.rate

    @property
    def _position(self) -> float:
        return self._timeline.position / self.format.rate - self._unbridged

    def _time(self, stamp: int) -> float:
        """`stamp` in the pipeline's seconds."""
        time = self._timeline.seconds(stamp) - self._unbridged
        return time if time < self._position + _LONGEST_LEAD else self._position

    def _stamp(self, sample: int) -> int:
        return self._timeline.stamp(sample / self.pipeline.settings.rate + self._unbridged)

    def _stamped(self, output: Output) -> Separated:
        utterances = [(each, self._stamp(each.start)) for each in output.utterances]
        return Separated(output.audio, self._stamp(output.start), output.talkers, utterances)
