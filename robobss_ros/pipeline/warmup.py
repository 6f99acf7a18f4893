"""Compile the kernels ahead of time, so that no node stalls on them."""

import hashlib
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np

from robobss_ros.dsp.conditioning import OffsetRemover
from robobss_ros.dsp.jit import cache_root
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.microphones.geometry import Array
from robobss_ros.pipeline.streaming import Pipeline
from robobss_ros.separation.methods import METHODS
from robobss_ros.settings import Settings

AZIMUTHS = (40.0, 140.0)
"""Where the talkers of a `rehearsal` stand, in degrees."""
_RATE = 16000
_VOWELS = ((730, 1090, 2440), (300, 2200, 3000), (500, 850, 2400), (530, 1840, 2480))  # formants
_SQUARE = (0.03, 0, 0, 0, 0.03, 0, -0.03, 0, 0, 0, -0.03, 0)


def _marker() -> Path:
    """A file whose name changes with anything that makes Numba compile again."""
    package = Path(__file__).parents[1]
    sources = [(str(path), path.stat().st_mtime) for path in sorted(package.rglob("*.py"))]
    facts = (sources, sys.version, numba.__version__, platform.machine())
    return cache_root() / f"compiled-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def kernels_cached() -> bool:
    """Whether `compile_kernels` has run on this installation."""
    return _marker().exists()


def start_numba() -> None:
    """Run one kernel. The first of a process takes longer to load than all the others together."""
    OffsetRemover(_RATE, 1).push(np.zeros((1, 1), np.float32))


def rehearsal(array: Array, seconds: float, rate: int) -> np.ndarray:
    """(samples, microphones) two voices that babble vowels over hiss, and pass for speech."""
    time = np.arange(round(seconds * rate)) / rate
    frequencies = np.fft.rfftfreq(len(time), 1 / rate)
    audio = _hiss(len(time), len(array.positions), seed=0)
    for pitch, pace, azimuth in zip((120, 205), (3.3, 4.1), AZIMUTHS, strict=True):
        cycles = np.cumsum(pitch * (1 + 0.2 * np.sin(1.7 * pace * time))) / rate
        buzz, voice = np.fft.rfft(cycles % 1 - 0.5), np.zeros_like(time)
        syllables = np.maximum(np.sin(np.pi * pace * time) ** 2 - 0.1, 0) * (time > 0.3)
        for k, formants in enumerate(_VOWELS):
            tract = sum(1 / (1 + 1j * (frequencies - f) / 60) * f / 2000 for f in formants)
            vowel = np.fft.irfft(buzz * tract, len(time))
            voice += vowel * syllables * ((pace * time).astype(int) % len(_VOWELS) == k)
        steering = array.steering([np.radians(azimuth), 0], frequencies)
        audio += np.fft.irfft(steering * np.fft.rfft(voice), len(time)).T
    return audio


def save_rehearsal_model(path: Path, microphones: int, rate: int) -> None:
    """Write a noise model of the hiss in a `rehearsal`."""
    NoiseModel(rate, ("hiss",), (_hiss(2 * rate, microphones, seed=1),)).save(path)


def _hiss(samples: int, channels: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).normal(0, 0.002, (samples, channels)).astype(np.float32)


def compile_kernels(batch: bool = False, progress: Callable[[str], object] = str) -> None:
    """Run every causal method, and with `batch` every other, with all that can be switched on.

    `progress` hears each method's name when it is done.
    """
    audio = rehearsal(Array(np.reshape(_SQUARE, (-1, 3))), 3, _RATE)
    audio[:, 1] *= 0.3  # so that the calibration changes
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "noise.npz"
        save_rehearsal_model(model, audio.shape[1], _RATE)
        common = {"microphones": _SQUARE, "noise_model": model, "automatic_gain": True}
        common["sensitivity"] = 1.0
        for name, method in METHODS.items():
            settings = Settings().updated({"method": name, **common})
            runs = [Pipeline(settings, _RATE, 4, utterances=True)]
            if method.refines_directions:
                runs.append(Pipeline(settings.updated({"directions": AZIMUTHS}), _RATE, 4))
                runs[-1].play(0, _hiss(len(audio), 1, seed=2)[:, 0], _RATE)
            if method.detects_speech:
                runs.append(Pipeline(Settings(), _RATE, 4))  # without geometry
            if batch and method.batch:
                runs.append(Pipeline(settings, _RATE, 4, batch=True))
            for pipeline in runs:
                pipeline.cue(2, yaw_rate=0.1)
                pipeline.push(audio)
                pipeline.flush()
            progress(name)
    os.sync()  # or a power cut could keep the marker and lose the kernels
    with suppress(OSError):  # on a read-only disk, the kernels that were not saved have said so
        _marker().parent.mkdir(parents=True, exist_ok=True)
        _marker().touch()
