"""Batch `auto` on the project's own hard scenes, and its false alarms on ego-noise alone.

python -m benchmarks.batch_scenes
"""

from dataclasses import replace

import numpy as np

from benchmarks.hearing import hear, speaking
from benchmarks.measure import table, write_results
from robobss_ros.evaluation.metrics import score
from robobss_ros.evaluation.scene import Scene
from robobss_ros.evaluation.simulation.catalogue import CATALOGUE
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.motors import Drive, legged, wheeled
from robobss_ros.evaluation.simulation.robot import Body, Talker, simulate
from robobss_ros.evaluation.simulation.rooms import ring
from robobss_ros.offline.tables import SpeechList, Stretch
from robobss_ros.pipeline import Output

TAKES = 2
NOISE_SECONDS = 180
TRAINING = [Drive(4), Drive(5, 0.2), Drive(5, 0.5), Drive(4, 0, 0.8), Drive(4, 0.3, -0.5)]


def stretches(output: Output) -> list[Stretch]:
    """The rows that speech.csv would have."""
    speech = SpeechList(output.talkers.time[1] - output.talkers.time[0])
    speech.add(output.talkers)
    return speech.stretches


def quality(name: str) -> list[str]:
    results = []
    for scene in map(CATALOGUE[name], range(TAKES)):
        output = hear(scene, batch=True, directions=scene.directions or "")
        scores = score(scene.dry, output.audio, scene.rate, scene.mixture[:, 0])
        spoken = speaking(scene, output.talkers.time)
        listed = output.talkers.active[:, np.array(scores["stream"], int)][spoken].mean()
        results.append([np.mean(scores["sdr_gain"]), np.mean(scores["stoi_gain"]), listed])
    sdr, stoi, listed = np.mean(results, axis=0)
    return [f"`{name}`", f"{sdr:.1f}", f"{stoi:.2f}", f"{listed:.0%}"]


def driving(body: Body, microphones: np.ndarray) -> Scene:
    """Nobody talks, and the command changes every 2 to 8 s to one that was never trained."""
    random = np.random.default_rng(0)
    commands = random.uniform([2, 0, -0.8], [8, 0.5, 0.8], (NOISE_SECONDS // 4, 3))
    commands[:, 1:] *= random.random((len(commands), 2)) < [0.7, 0.4]
    drives = [*TRAINING, *(Drive(*command) for command in commands)]
    scene = simulate(
        [Talker("john", 0)],
        1,
        microphones=microphones,
        drives=[Drive(1, 0.4)],
        snr=0,
        body=body,
        calibration=drives,
    )
    trained = round(sum(drive.seconds for drive in TRAINING))
    noise = scene.calibration[: (trained + NOISE_SECONDS) * scene.rate]
    return replace(
        scene,
        mixture=noise[trained * scene.rate :],
        motion=scene.calibration_motion.shifted(-trained),
        calibration=noise[: trained * scene.rate],
    )


def hose() -> Scene:
    scene = simulate_hose(Talker("john", 0, stop=1), NOISE_SECONDS, snr=0)
    return replace(scene, mixture=scene.mixture - scene.images[0])


def false_alarms(label: str, scene: Scene) -> list[str]:
    row = [label]
    for given in (scene, replace(scene, calibration=None)):
        count = len(stretches(hear(given, batch=True)))
        row.append(f"{count * 3600 / NOISE_SECONDS:.0f} ({count})")
    return row


def main() -> None:
    alarms = [
        false_alarms("Wheels, 8 microphones", driving(wheeled, ring())),
        false_alarms("Wheels, 4 microphones on 64 mm", driving(wheeled, ring(4, 0.032))),
        false_alarms("Legs, 8 microphones", driving(legged, ring())),
        false_alarms("Hose", hose()),
    ]
    write_results(
        "batch_scenes",
        "Batch `auto` on simulated scenes",
        f"Mean gains over microphone 0 in {TAKES} takes of each scene of `robobss mix "
        "--simulated`, and the share of each talker's speech that is listed in their stream.",
        table(["Scene", "SDR gain, dB", "STOI gain", "Speech listed"], map(quality, CATALOGUE)),
        f"False alarms per hour: rows of speech.csv in {NOISE_SECONDS} s of synthetic ego-noise "
        "with nobody talking. The count is in brackets.",
        table(["Robot", "With a noise model", "Without"], alarms),
    )


if __name__ == "__main__":
    main()
