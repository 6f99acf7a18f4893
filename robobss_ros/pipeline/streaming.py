"""The streaming pipeline."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import Reading, Source, plain_name
from robobss_ros.errors import InputError
from robobss_ros.microphones.arrays import load_array
from robobss_ros.microphones.calibration import Calibration
from robobss_ros.microphones.equaliser import Correction
from robobss_ros.pipeline.attention import check_marks, check_persons
from robobss_ros.pipeline.chain import Chain
from robobss_ros.pipeline.dialogue import Dialogue, Hindsight
from robobss_ros.pipeline.frontend import FrontEnd
from robobss_ros.pipeline.handover import Handover
from robobss_ros.pipeline.listener import Listener
from robobss_ros.pipeline.movement import Movement
from robobss_ros.pipeline.output import Output, Utterance
from robobss_ros.pipeline.timeline import Timeline
from robobss_ros.separation.interface import Setup
from robobss_ros.separation.methods import METHODS, given_directions, is_tracked, plan
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations

_PIECE_SECONDS = 1  # longer blocks go through in pieces, which fit the processor's cache
_SETTLING_SECONDS = 0.5  # how much of the past a new method hears before it takes over
_LONGEST_FRAME = 16384


@dataclass(frozen=True)
class Status:
    """The pipeline's health."""

    events: Counter[str]
    """How often each thing went wrong and was put right."""
    faults: dict[int, str]
    """What is wrong now with each faulty microphone."""
    warnings: list[str]
    """What else makes the output worse at present."""
    persistent: list[float]
    """The azimuth in radians, or NaN, of each source that goes on and on, as a television does."""


class Pipeline:
    """Separates audio that arrives at `rate` with `channels` channels, in blocks of any length.

    The output depends on the samples and cues alone, never on how they were cut into blocks.
    With `batch`, the method may look ahead, and holds its output back to do so.

    Attributes:
        utterances: whether outputs hold utterances, which take more work. It may be changed.
    """

    def __init__(
        self,
        settings: Settings,
        rate: int,
        channels: int,
        batch: bool = False,
        utterances: bool = False,
    ) -> None:
        self.utterances = utterances
        self.rate, self.channels, self.batch = rate, channels, batch
        self._array = load_array(settings)
        self._front = FrontEnd(settings, self._array, rate, channels)
        self._calibration = Calibration(settings.rate, self._front.channels, self._array)
        self._calibration.leaves_out = settings.channel_health
        self._raw_model = self._load_model(settings)  # `setup` has it as calibrated
        self.setup = self._plan(settings, self._raw_model)
        self._timeline = Timeline(settings.rate, self._front.channels)
        self._movement = Movement(self._timeline, settings, self.setup.noise_model)
        self._listener = Listener(self._timeline)
        self._listener.configure(self.setup, 0)
        self._chain = Chain(self.setup, batch, self._timeline, 0)
        self._dialogue = Dialogue(settings)
        self._handover: Handover | None = None
        self._past: deque[np.ndarray] = deque()
        self._events: Counter[str] = Counter()
        self._received = 0  # at the input's rate
        self._position = self._past_start = 0  # at the processing rate

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    @property
    def streams(self) -> int:
        return self.setup.streams

    @property
    def delay(self) -> float:
        """The algorithmic delay when causal: how far ahead an output sample looks, in seconds."""
        return self.setup.framing.delay / self.settings.rate

    @property
    def notes(self) -> list[str]:
        """What was given that the chosen method has no use for."""
        settings, method = self.settings, METHODS[self.settings.method]
        unused = [
            name
            for name, declared in declarations(Settings).items()
            if declared.methods
            and settings.method not in declared.methods
            and getattr(settings, name) != declared.default
        ]
        if settings.noise_model and not method.uses_model:
            unused.append("noise_model")
        notes = [f"{settings.method} has no use for {name}." for name in unused]
        if self.batch and not method.batch:
            notes.append(f"{settings.method} has no batch form, so it runs causally.")
        return notes

    def status(self) -> Status:
        separator = self._chain.separator
        events = self._events + self._front.events + self._chain.events + separator.events
        events += Counter({"impossible speeds ignored": self._movement.ignored})
        warnings = separator.warnings() + self._listener.warnings() + self._movement.warnings()
        faults = self._calibration.faults | self._front.faults
        return Status(events, faults, warnings, self._dialogue.attention.persistent())

    def push(self, block: np.ndarray) -> Output:
        """Take (samples, channels) floats at full scale 1, and give what they complete."""
        block = np.asarray(block)
        if block.ndim != 2 or block.shape[1] != self.channels or block.dtype.kind != "f":
            raise InputError(
                f"Expected floats of shape (samples, {self.channels}), but got {block.dtype} of "
                f"shape {block.shape}. Put channels last, and scale integers to ±1."
            )
        self._received += len(block)
        self._movement.advance(self._received / self.rate)
        piece = _PIECE_SECONDS * self.rate
        pieces = (block[n : n + piece] for n in range(0, len(block) or 1, piece))
        return Output.join([self._separate(*self._front.push(part)) for part in pieces])

    def skip(self, samples: int) -> Output:
        """Stand silence in for `samples` lost input samples, and learn nothing from it."""
        self._timeline.lost.set(self._index(self._received / self.rate), True)
        resumed = self._index((self._received + samples) / self.rate)
        self._timeline.lost.set(resumed + self.setup.framing.frame, False)
        return self.push(np.broadcast_to(np.float32(0), (samples, self.channels)))

    def flush(self) -> Output:
        """End the input, and give the rest of the output."""
        output = self._separate(*self._front.flush(), last=True)
        output.utterances += self.end_turns()
        return output

    def end_turns(self) -> list[Utterance]:
        """The utterances under way, as far as they were heard: for when the audio has stopped."""
        return self._dialogue.end_turns(self._hindsight)

    def cue(
        self,
        time: float,
        *,
        state: str | None = None,
        yaw_rate: float | None = None,
        speed: float | Sequence[float] | None = None,
        joints: Mapping[str, float] | None = None,
        commanded: bool = True,
        speaking: bool | None = None,
    ) -> None:
        """Say what the robot does from `time` on, in seconds from the first sample.

        `yaw_rate` is in radians per second, and `speed` in metres per second: forward, or (forward,
        left). They are `commanded`, or else measured. With the speeds of `joints`, by name, they
        choose the noise model's state, until `state` is given: that joins the states' names with
        commas, and empty admits all. `speaking` holds learning, unless the voice is being
        cancelled. A cue that arrives after its audio takes effect at once.
        """
        if not np.isfinite(time):
            raise InputError(f"A cue's time is {time}. Give seconds from the first sample.")
        speeds = {plain_name(name): float(value) for name, value in (joints or {}).items()}
        if yaw_rate is not None:
            speeds["angular_z"] = float(yaw_rate)
        if speed is not None:
            if np.shape(speed) not in ((), (2,)):
                raise InputError(f"speed is {speed}. Give one number, or (forward, left).")
            forward, left = np.append(speed, 0.0)[:2].tolist()
            speeds |= {"linear_x": forward, "linear_y": left}
        if speeds:
            self.move(time, Reading(Source.HELD if commanded else Source.HELD_MEASURED, speeds))
        start = max(self._index(time), self._position - self.setup.framing.delay // 2)
        if state is not None:
            self._movement.name_state(start, state)
        if speaking is not None and not self._front.cancels:
            self._timeline.speaking.set(start, speaking)

    def move(self, time: float, reading: Reading) -> None:
        """As `cue`, for a row of a motion file or for a message, whose speeds go stale."""
        self._movement.add(time, reading)

    def play(self, time: float, samples: np.ndarray, rate: int) -> None:
        """Say what the robot's loudspeaker plays from `time` on, so that it is cancelled."""
        self._front.play(time, samples, rate)

    def update(self, settings: Settings, reload_model: bool = False, relock: bool = False) -> None:
        """Change live settings while audio flows. If they are refused, nothing changes.

        With `relock`, an azimuth in `attend` counts from the present heading even if unchanged.
        """
        changed = self.settings.differences(settings)
        if fixed := sorted(name for name in changed if not declarations(Settings)[name].live):
            raise InputError(
                f"{', '.join(fixed)} cannot change while audio flows. Restart with it."
            )
        check_persons(self.settings, settings, self._dialogue.persons.numbers)
        old = self.setup
        reload_model |= "noise_model" in changed
        raw = self._load_model(settings) if reload_model else self._raw_model
        new = self._plan(settings, self._calibrated(raw) if reload_model else old.noise_model)
        same_shape = (new.framing, new.streams) == (old.framing, old.streams)
        if same_shape and not reload_model and "method" not in changed:
            self._chain.separator.retune(settings)
            self._listener.configure(new, self._position)
        else:
            self._change_chain(new)
        if reload_model:
            self._movement.use(new.noise_model)
        self._front.retune(settings)
        self._dialogue.attention.configure(settings, relock)
        self.setup, self._raw_model = new, raw
        self._calibration.leaves_out = settings.channel_health
        self._timeline.usable.set(self._position, self._calibration.usable)

    @property
    def _hindsight(self) -> Hindsight | None:
        return self._chain.hindsight if self.utterances else None

    def _index(self, time: float) -> int:
        return round(time * self.settings.rate)

    def _load_model(self, settings: Settings) -> NoiseModel | None:
        if not settings.noise_model:
            return None
        model = NoiseModel.load(settings.noise_model)
        positions = None if self._array is None else self._array.positions
        model.check_fits(settings.rate, self._front.channels, positions)
        return model

    def _calibrated(self, model: NoiseModel | None) -> NoiseModel | None:
        if model is None:
            return None
        correction = self._calibration.correction
        excerpts = (correction.applied(excerpt, model.rate) for excerpt in model.excerpts)
        return replace(model, excerpts=tuple(excerpts))

    def _plan(self, settings: Settings, model: NoiseModel | None) -> Setup:
        check_marks(settings, is_tracked(settings, self._array) or bool(given_directions(settings)))
        return plan(settings, self._front.channels, self._array, model, self.batch)

    def _change_chain(self, setup: Setup) -> None:
        if self.batch:
            raise InputError("A batch run cannot change its method, framing, streams or model.")
        nothing = np.zeros((0, setup.channels), np.float32)
        past = np.concatenate([nothing, *self._past])
        settling = max(
            self._index(_SETTLING_SECONDS), self.setup.framing.delay + setup.framing.frame
        )
        past = past[-settling:]
        chain = Chain(setup, False, self._timeline, self._position - len(past))
        tail = self._blend(self._chain.push(nothing, last=True))
        self._events += self._chain.events + self._chain.separator.events
        self._listener.configure(setup, self._position)
        self._chain, self._handover = chain, Handover(tail, setup.streams, setup.settings.rate)
        self._handover.keep(chain.push(past))

    def _blend(self, output: Output) -> Output:
        return self._handover.blend(output) if self._handover else output

    def _separate(
        self, audio: np.ndarray, health: list[tuple[int, np.ndarray]], last: bool = False
    ) -> Output:
        for start, healthy in health:
            self._timeline.healthy.set(start, healthy)
        for start, alone in self._front.robot_alone():
            self._timeline.speaking.set(start, alone)
        outputs, correction = [], self._calibration.correction
        for piece, revised in self._calibration.push(audio, self._timeline.is_learning):
            outputs.append(self._process(piece, last and not revised))
            if revised:
                self._timeline.usable.set(self._position, self._calibration.usable)
            if correction is not self._calibration.correction:
                self._recalibrate(correction)
                correction = self._calibration.correction
        return Output.join(outputs)

    def _recalibrate(self, before: Correction) -> None:
        bins = self.setup.framing.frequencies, self.settings.rate
        change = self._calibration.correction.response(*bins) / before.response(*bins)
        self.setup = replace(self.setup, noise_model=self._calibrated(self._raw_model))
        self._chain.separator.recalibrate(change.astype(np.complex64), self.setup.noise_model)

    def _process(self, audio: np.ndarray, last: bool) -> Output:
        self._listener.push(audio)
        # A second filtering must start on the very frame that ends a turn, whatever the blocks.
        pieces = self._chain.hops(audio) if self.utterances and not self.batch else [audio]
        outputs = [
            self._dialogue.push(
                self._blend(self._chain.push(piece, last and piece is pieces[-1])),
                self.setup.framing,
                self.settings.utterance_pause,
                self._hindsight,
            )
            for piece in pieces
        ]
        self._position += len(audio)
        self._remember(audio)
        return Output.join(outputs)

    def _remember(self, audio: np.ndarray) -> None:
        """Keep enough audio and cues for a new method to settle on."""
        if not len(audio):
            return
        self._past.append(audio)
        needed_from = self._position - 2 * _LONGEST_FRAME
        if self._past_start + len(self._past[0]) < needed_from - _LONGEST_FRAME:
            while self._past_start + len(self._past[0]) < needed_from:
                self._past_start += len(self._past.popleft())
            self._timeline.forget(self._past_start)


def separate(audio: np.ndarray, rate: int, batch: bool = False, **settings: Any) -> np.ndarray:
    """Separate a whole (samples, channels) recording into (samples, streams)."""
    pipeline = Pipeline(Settings().updated(settings), rate, np.shape(audio)[-1], batch)
    return np.concatenate([pipeline.push(audio).audio, pipeline.flush().audio])
