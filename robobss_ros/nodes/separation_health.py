"""The separation node's lines on /diagnostics."""

import math
import time
from collections import Counter
from collections.abc import Callable

from robobss_ros.nodes.health import Part
from robobss_ros.nodes.load import Load
from robobss_ros.pipeline import Pipeline

_OVERLOADED = (
    "Too slow to keep up, so audio is being dropped. Use config/light.yaml, method gss, fewer "
    "sources or a longer block_duration; `robobss warmup` measures each method here."
)
_RECENT = 5.0  # s for which a loss is a warning
_QUIET = 2.0  # s without audio, after which the node says so


class Losses:
    """Warns of audio that does not arrive."""

    def __init__(self) -> None:
        self._gaps, self._lost_at = 0, -math.inf

    def warning(self, why_silent: Callable[[], str], silence: float, events: Counter[str]) -> str:
        """For a topic that has been silent for that many seconds. It may be ""."""
        if events["gaps"] > self._gaps:
            self._gaps, self._lost_at = events["gaps"], time.monotonic()
        if silence > _QUIET:
            return why_silent()
        if time.monotonic() - self._lost_at < _RECENT:
            return "Audio is being lost on the way here. Check the network and the load."
        return ""


def engine_health(pipeline: Pipeline, state: str) -> Part:
    status = pipeline.status()
    values = {
        "streams": pipeline.streams,
        "algorithmic delay (ms)": round(1000 * pipeline.delay, 1),
        "state": state or "all",
        **status.events,
    }
    faults = [f"Microphone {index} is {fault}." for index, fault in status.faults.items()]
    return Part("engine", pipeline.settings.method, values, faults + status.warnings)


def attention_health(pipeline: Pipeline) -> Part:
    """Bearings are rounded in the message, which is logged each time that it changes."""
    settings, degrees = pipeline.settings, list(map(math.degrees, pipeline.status().persistent))
    located = [azimuth for azimuth in degrees if not math.isnan(azimuth)]
    warnings = [
        f"A source at about {round(azimuth, -1) % 360:.0f} degrees talks or plays on and on. It "
        "gives way to others; to silence it, add that azimuth to the parameter background."
        for azimuth in located
    ]
    if len(located) < len(degrees):
        warnings.append("A source talks or plays on and on. It gives way to others.")
    values = {
        "background": settings.background,
        "persistent sources (degrees)": ",".join(str(round(each) % 360) for each in located),
    }
    summary = f"Locked to {settings.attend}" if settings.attend else "Following whoever speaks"
    return Part("attention", summary, values, warnings)


def load_health(load: Load, latency: float | None) -> Part:
    values = {
        "load (%)": round(100 * load.share, 1),
        "slowest block (ms)": round(1000 * load.slowest(), 1),
        "delay from capture (ms)": "" if latency is None else round(1000 * latency, 1),
    }
    return Part("load", "Keeping up", values, [_OVERLOADED] * load.overloaded)
