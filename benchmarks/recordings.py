"""Simulated recordings of any length, for timing commands.

A command's peak memory counts that of the process which starts it, so they are made in another.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SCENE_SECONDS = 15
DIRECTIONS = "40,150"


def recording(root: Path, microphones: int, seconds: int) -> Path:
    """A folder with two talkers and a driving robot on a ring 200 mm wide, in a scene that repeats.

    It holds mix.wav, dry.wav, noise.wav (the robot alone), array.yaml, model.npz and bag.
    """
    folder = root / f"{microphones}-{seconds}"
    if not folder.exists():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_write, folder, microphones, seconds).result()
    return folder


def _write(folder: Path, microphones: int, seconds: int) -> None:
    import soundfile

    from robobss_ros.ego_noise.model import NoiseModel
    from robobss_ros.evaluation.simulation.motors import Drive
    from robobss_ros.evaluation.simulation.robot import Talker, simulate
    from robobss_ros.evaluation.simulation.rooms import ring
    from robobss_ros.io.bag_writer import bag_writer
    from robobss_ros.io.pcm import AudioFormat

    drives = [Drive(SCENE_SECONDS, 0.4)]
    talkers = [Talker("john", 40), Talker("cori", 150)]
    scene = simulate(
        talkers,
        SCENE_SECONDS,
        microphones=ring(microphones),
        drives=drives,
        snr=5,
        calibration=drives,
    )
    scene.write(folder)
    rate, noise = scene.rate, scene.calibration.astype("float32")
    NoiseModel(rate, ("drive",), (noise[: 10 * rate],)).save(folder / "model.npz")
    seconds_of = [
        slice(n % SCENE_SECONDS * rate, (n % SCENE_SECONDS + 1) * rate) for n in range(seconds)
    ]
    for name, audio in {"mix": scene.mixture, "dry": scene.dry, "noise": noise}.items():
        with soundfile.SoundFile(folder / f"{name}.wav", "w", rate, audio.shape[1]) as file:
            for second in seconds_of:
                file.write(audio[second])
    with bag_writer(
        folder / "bag", AudioFormat(rate, microphones, "S16LE"), ["/audio"], 0, "array"
    ) as write:
        for second in seconds_of[: 10 * SCENE_SECONDS]:
            write(scene.mixture[second].astype("float32"), ())
