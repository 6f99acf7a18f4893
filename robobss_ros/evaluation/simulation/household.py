"""Synthetic sounds of a home that are not speech. Each is `(samples,)` at unit power."""

from collections.abc import Callable

import numpy as np

from robobss_ros.evaluation.simulation.motors import footfalls, resonate, wander
from robobss_ros.evaluation.simulation.rooms import at_level
from robobss_ros.evaluation.simulation.speech import RATE


def _ringing(seconds: float, partials: np.ndarray, decay: float) -> np.ndarray:
    """Partials in hertz that fade with a time constant of `decay` seconds, the higher weaker."""
    time = np.arange(round(seconds * RATE)) / RATE
    tones = sum(np.sin(2 * np.pi * f * time) / k for k, f in enumerate(partials, 1) if f < RATE / 2)
    return tones * np.exp(-time / decay) * np.minimum(np.minimum(time, time[::-1]) / 0.003, 1)


def knocks(rng: np.random.Generator) -> np.ndarray:
    """Someone knocks on a door."""
    beats = np.linspace(0.9, rng.integers(3, 6) + 0.9, RATE)
    return at_level(footfalls(beats, int(rng.integers(100, 1000)), rng), 0)


def dishes(rng: np.random.Generator) -> np.ndarray:
    """Plates and cutlery clink."""
    clinks = [
        rng.uniform(0.4, 1) * _ringing(rng.uniform(0.1, 0.5), rng.uniform(1200, 7000, 5), 0.05)
        for _ in range(6)
    ]
    return at_level(np.concatenate(clinks), 0)


def beeps(rng: np.random.Generator) -> np.ndarray:
    """An appliance has finished."""
    beep = _ringing(0.25, rng.uniform(700, 2500) * np.array([1, 3]), np.inf)
    return at_level(np.tile(np.pad(beep, (0, RATE // 5)), 4), 0)


def tap(rng: np.random.Generator) -> np.ndarray:
    """Water runs."""
    samples = 3 * RATE
    rush = resonate(rng.standard_normal(samples), rng.uniform(1000, 3000), 0.7)
    return at_level(rush * np.exp(0.4 * wander(samples, 20, rng)) * np.hanning(samples) ** 0.3, 0)


def tune(rng: np.random.Generator) -> np.ndarray:
    """A ring tone: plucked notes, with harmonics and a pitch like a voice's."""
    pitches = rng.uniform(160, 260) * 2 ** (rng.choice([0, 2, 4, 7, 9, 12], 8) / 12)
    notes = [_ringing(rng.choice([0.2, 0.4]), pitch * np.arange(1, 13), 0.3) for pitch in pitches]
    return at_level(np.concatenate(notes), 0)


SOUNDS: tuple[Callable[[np.random.Generator], np.ndarray], ...] = (knocks, dishes, beeps, tap, tune)
