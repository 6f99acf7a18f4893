"""The table of methods. Each is imported only when chosen, which keeps start-up short."""

import pkgutil
from dataclasses import dataclass, replace

from robobss_ros.dsp.stft import Framing
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.errors import InputError
from robobss_ros.microphones.geometry import Array
from robobss_ros.separation.interface import Separator, Setup
from robobss_ros.settings import Settings
from robobss_ros.settings.engine import GEOMETRIC_METHODS

_TRACKED_STREAMS = 4


@dataclass(frozen=True)
class Form:
    """A `Separator` class or a `BatchMethod`, with its own framing at 16 kHz."""

    code: str
    frame: int
    hop: int
    delay: int = 0
    taper: float = 0.5
    frame_few: int = 0
    """The frame with four microphones or fewer, where that differs."""

    def framing(self, settings: Settings, channels: int) -> Framing:
        """This form's framing at the processing rate, unless the settings give another."""
        scale = settings.rate / 16000
        own = self.frame_few if channels <= 4 and self.frame_few else self.frame
        own_hop = self.hop if self.delay else self.hop * own // self.frame
        hop = 2 * round(own_hop * scale / 2)
        frame = settings.frame or hop * own // own_hop
        delay = min(hop * self.delay // own_hop, frame) or frame
        parts = (self.delay or own) // own_hop
        return Framing(settings.rate, frame, settings.hop or delay // parts, delay, self.taper)


@dataclass(frozen=True)
class Method:
    causal: Form
    batch: Form | None = None
    streams: int = 2
    """How many streams it gives when neither the settings nor a tracker decide."""
    needs_array: bool = False
    uses_model: bool = False
    needs_model: bool = False
    detects_speech: bool = False
    """Whether it says itself when each stream holds speech."""
    refines_directions: bool = False
    """Whether given directions are only hints, which the tracker corrects."""
    one_stream_with_model: bool = False
    """Whether it gives one stream when it has a noise model but no array. By delays alone, a
    motor's whine could take the first stream from the talker."""


_ADAPTIVE_STEP = Method(Form("adaptive_step:AdaptiveStep", 512, 256))
_CONSTRAINED = replace(_ADAPTIVE_STEP, needs_array=True)
_BLIND_LOW_RANK = Method(
    Form("low_rank.ilrma_causal:Ilrma", 1024, 256), Form("low_rank.ilrma:separate", 1024, 256)
)

METHODS = {
    "auto": Method(
        Form("auto.live.separator:LiveAuto", 1024, 256, delay=1024, taper=1),
        Form("auto.batch:BatchAuto", 1024, 256, delay=1024, taper=1),
        uses_model=True,
        detects_speech=True,
        refines_directions=True,
        one_stream_with_model=True,
    ),
    "delay_sum": Method(Form("delay_sum:DelaySum", 512, 256), needs_array=True),
    "dss": _ADAPTIVE_STEP,
    "ica": _ADAPTIVE_STEP,
    "hdss": _ADAPTIVE_STEP,
    "gss": _CONSTRAINED,
    "gica": _CONSTRAINED,
    "ghdss": _CONSTRAINED,
    "iva": _BLIND_LOW_RANK,
    "ilrma": _BLIND_LOW_RANK,
    "snmf": Method(
        Form("low_rank.snmf:Snmf", 1024, 256),
        Form("low_rank.snmf:separate", 1024, 256),
        uses_model=True,
        needs_model=True,
    ),
    "supervised_mnmf": Method(
        Form("supervised.causal:SupervisedMnmf", 768, 192, taper=1),
        Form("supervised.batch:separate", 1024, 256),
        uses_model=True,
        needs_model=True,
    ),
}


def given_directions(settings: Settings) -> list[tuple[float, float]]:
    """The settings' directions in radians, if the method uses them."""
    return settings.bearings if settings.method in GEOMETRIC_METHODS else []


def is_tracked(settings: Settings, array: Array | None) -> bool:
    """Whether the method takes its directions from the tracker."""
    return settings.method in GEOMETRIC_METHODS and array is not None and not settings.directions


def uses_tracker(setup: Setup) -> bool:
    """Whether the tracker runs: to find the talkers or, at given directions, when they speak."""
    return setup.settings.method in GEOMETRIC_METHODS and setup.array is not None


def _stream_count(settings: Settings, channels: int, array: Array | None) -> int:
    given = len(given_directions(settings))
    if given and settings.sources not in (0, given):
        raise InputError(
            f"sources is {settings.sources}, but there are {given} directions. Leave sources at 0."
        )
    method = METHODS[settings.method]
    own = _TRACKED_STREAMS if is_tracked(settings, array) else method.streams
    if method.one_stream_with_model and array is None and settings.noise_model:
        own = 1
    streams = given or settings.sources or min(own, channels)
    if streams > channels:
        raise InputError(
            f"{channels} microphones cannot separate {streams} talkers. Ask for fewer."
        )
    return streams


def plan(
    settings: Settings, channels: int, array: Array | None, model: NoiseModel | None, batch: bool
) -> Setup:
    """Check that the chosen method has what it needs, and settle its framing and streams."""
    method = METHODS[settings.method]
    directed = bool(given_directions(settings))
    if array is None and (method.needs_array or directed):
        what = f"{settings.method} needs" if method.needs_array else "Directions need"
        raise InputError(
            f"{what} the microphones' positions. Set array (--array) to a preset or a file."
        )
    if model is None and method.needs_model:
        raise InputError(
            f"{settings.method} needs a noise model. Make one with `robobss train`, and set "
            "noise_model (--noise-model) to it."
        )
    if settings.reference_microphone >= channels:
        raise InputError(
            f"reference_microphone is {settings.reference_microphone}, but the {channels} "
            f"microphones count from 0. Choose one up to {channels - 1}."
        )
    form = method.batch if batch and method.batch else method.causal
    streams = _stream_count(settings, channels, array)
    return Setup(settings, form.framing(settings, channels), channels, streams, array, model)


def create(setup: Setup, batch: bool) -> Separator:
    """A fresh separator for a `plan`."""
    method = METHODS[setup.settings.method]
    form = method.batch if batch and method.batch else method.causal
    code = pkgutil.resolve_name(f"{__package__}.{form.code}")
    if isinstance(code, type):
        return code(setup)
    from robobss_ros.separation.windows import Windowed

    return Windowed(setup, code, ordered=method.needs_model)
