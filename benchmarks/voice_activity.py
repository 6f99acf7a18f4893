"""Missed calls and false alarms per hour, in long ego-noise with rare calls."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.hearing import hear, speaking
from benchmarks.measure import table, write_results
from robobss_ros.evaluation.scene import Scene
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.motors import Drive, legged, wheeled
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import ring
from robobss_ros.evaluation.simulation.speech import VOICES
from robobss_ros.offline.tables import SpeechList
from robobss_ros.pipeline import Talkers

SECONDS, CALL_SECONDS, CALL_SPACING = 120, 1.0, 20
SLACK = 0.5
"""Seconds by which a listed stretch may miss its call."""


def scenes(take: int) -> Iterator[tuple[str, Scene]]:
    """Each kind of robot, with one voice that talks throughout."""
    rng = np.random.default_rng(take)
    talker = Talker(VOICES[take % len(VOICES)], rng.uniform(0, 360), height=0.4)
    for name, body, microphones, snr in (
        ("Wheels at −5 dB, 8 microphones", wheeled, ring(), -5),
        ("Wheels at 0 dB, 4 microphones", wheeled, ring(4, 0.032), 0),
        ("Footfalls at 0 dB, 8 microphones", legged, ring(), 0),
    ):
        drives = [Drive(4, speed) for speed in rng.choice([0, 0.2, 0.35, 0.5], SECONDS // 4)]
        calibration = [Drive(5, speed) for speed in (0, 0.25, 0.5)]
        robot = {"microphones": microphones, "drives": drives, "calibration": calibration}
        yield name, simulate([talker], SECONDS, snr=snr, body=body, seed=take, **robot)
    yield "Hose at −5 dB, bending", simulate_hose(talker, SECONDS, snr=-5, bend=5, seed=take)


def with_rare_calls(scene: Scene) -> tuple[Scene, np.ndarray]:
    """The scene with its talker cut down to short calls, and the time at which each starts."""
    times = np.arange(0, SECONDS, 0.02)
    talking = times[speaking(scene, times)[:, 0]]
    onsets = talking[1:][np.diff(talking) > 0.25]
    starts = onsets[np.searchsorted(onsets, np.arange(CALL_SPACING / 2, SECONDS, CALL_SPACING))]
    edges = (starts[:, None] + [-0.1, -0.05, CALL_SECONDS - 0.1, CALL_SECONDS]).ravel()
    muted = np.interp(np.arange(len(scene.dry)) / scene.rate, edges, [1, 0, 0, 1] * len(starts))
    mixture = scene.mixture - muted.astype(np.float32)[:, None] * scene.images[0]
    return replace(scene, mixture=mixture), starts


def count(talkers: Talkers, starts: np.ndarray) -> np.ndarray:
    """Calls, missed calls, and listed stretches of any stream that overlap no call."""
    listed = SpeechList(talkers.time[1] - talkers.time[0])
    listed.add(talkers)
    spans = np.reshape([(each.start, each.end) for each in listed.stretches], (-1, 2))
    overlaps = (spans[:, :1] < starts + CALL_SECONDS + SLACK) & (spans[:, 1:] > starts)
    return np.array([len(starts), np.sum(~overlaps.any(axis=0)), np.sum(~overlaps.any(axis=1))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=2)
    takes = parser.parse_args().takes
    counts: dict[tuple[str, str], np.ndarray] = {}
    for take in range(takes):
        for name, whole in scenes(take):
            scene, starts = with_rare_calls(whole)
            for mode in ("live", "batch"):
                found = count(hear(scene, mode == "batch").talkers, starts)
                counts[name, mode] = counts.get((name, mode), 0) + found
    hours = takes * SECONDS / 3600
    rows = [
        [*key, f"{missed} of {calls}", false, f"{false / hours:.0f}"]
        for key, (calls, missed, false) in counts.items()
    ]
    write_results(
        "voice_activity",
        "Voice activity",
        f"`auto` with a noise model on {60 * hours:.0f} minutes of simulated ego-noise per row, "
        f"with a call of {CALL_SECONDS:.0f} s by a synthetic voice every {CALL_SPACING} s. The "
        "robots take a new speed every 4 s. A false alarm is a stretch in `speech.csv`, on any "
        f"stream, that overlaps no call. One of them counts as {1 / hours:.0f} an hour here, so "
        "lower rates are not resolved.",
        table(["Noise", "Mode", "Missed calls", "False alarms", "Per hour"], rows),
        arguments=f"--takes {takes}",
    )


if __name__ == "__main__":
    main()
