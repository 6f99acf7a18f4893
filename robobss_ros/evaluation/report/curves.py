"""What changes over a run: scores, the talkers' directions and speech, and the robot's motion."""

from itertools import pairwise

import numpy as np

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import Motion
from robobss_ros.ego_noise.states import state_changes
from robobss_ros.evaluation import metrics
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.report.lanes import Lane, Line, Span, chart, strip
from robobss_ros.evaluation.runs import Run
from robobss_ros.settings import Settings

WINDOW_SECONDS = 2
MOST_POINTS = 150
COLOURS = 8


def colour(index: int) -> str:
    """The style sheet's class for the run, stream or state of that number."""
    return f"c{index % COLOURS}"


def windows(run: Run) -> tuple[np.ndarray, list[slice]]:
    """Overlapping windows over a run, and the seconds at their middles."""
    samples = len(run.streams)
    step = max(run.rate // 2, samples // MOST_POINTS)
    size = min(max(WINDOW_SECONDS * run.rate, step), samples)
    starts = np.arange(0, samples - size + 1, step)
    return (starts + size / 2) / run.rate, [slice(start, start + size) for start in starts]


def sdr_over_time(run: Run, spans: list[slice]) -> np.ndarray:
    """SDR `(talkers, signals, windows)`, with the microphone last. NaN while a talker pauses."""
    assert run.references is not None
    signals = metrics.beside(run.streams, run.microphone)
    sdr = np.stack([Projections.of(run.references[s], signals[s]).sdr() for s in spans], axis=2)
    power = np.stack([run.references[span].var(axis=0) for span in spans], axis=1)
    return np.where((power > 0.05 * power.max(axis=1, keepdims=True))[:, None], sdr, np.nan)


def cc_over_time(run: Run, spans: list[slice]) -> np.ndarray:
    """The CC `(windows,)` of the two streams that are most alike."""
    return np.array([np.fmax.reduce(metrics.correlation(run.streams[s], run.rate)) for s in spans])


def direction_lanes(talkers: np.ndarray) -> list[Lane]:
    """Azimuths from `run_record.read_talkers`, with a break where one wraps around."""
    lines = []
    for stream, (time, azimuth, _) in enumerate(talkers):
        jumps = np.abs(np.diff(azimuth, prepend=np.nan)) > 45
        before = np.flatnonzero(jumps)
        broken = np.insert(time, before, 0), np.insert(azimuth, before, np.nan)
        lines.append(Line(f"source_{stream}", colour(stream), *broken))
    return chart("Azimuth (degrees)", lines, [0, 90, 180, 270, 360])


def speech_spans(talkers: np.ndarray, stream: int) -> list[Span]:
    """When a stream holds speech, from `run_record.read_talkers`."""
    time, _, active = talkers[stream]
    edges = np.flatnonzero(np.diff(active > 0, prepend=False, append=False)).reshape(-1, 2)
    ends = np.append(time, time[-1:])
    return [Span(ends[first], ends[after], "speech", colour(stream)) for first, after in edges]


def motion_lanes(motion: Motion, model: NoiseModel | None, settings: Settings) -> list[Lane]:
    """The liveliest speeds, and the states: the noise model's choice, or else the labels."""
    known = {name: np.isfinite(column) for name, column in motion.columns.items()}
    speeds = {name: column[known[name]] for name, column in motion.columns.items()}
    moving = sorted((name for name in speeds if speeds[name].any()), key=lambda n: -speeds[n].std())
    lines = []
    for index, name in enumerate(moving[:COLOURS]):
        changed = np.diff(speeds[name], prepend=np.nan) != 0
        time = np.append(motion.time[known[name]][changed], motion.time[-1])
        steps = np.repeat(time, 2)[1:-1], np.repeat(speeds[name][changed], 2)
        lines.append(Line(name, colour(index), *steps))
    if model:
        changes = state_changes(motion, model, settings.motion_lag, settings.motion_timeout)
    else:
        labelled = [(time, reading.label) for time, reading in motion.readings() if reading.label]
        changes = labelled[:1] + [now for last, now in pairwise(labelled) if now[1] != last[1]]
    states = list(dict.fromkeys(state for _, state in changes if state and "," not in state))
    spans = [
        Span(
            start, end, state or "any", colour(states.index(state)) if state in states else "plain"
        )
        for (start, state), (end, _) in pairwise([*changes, (np.inf, "")])
    ]
    return chart("Motion", lines) + strip("Motion state", spans)
