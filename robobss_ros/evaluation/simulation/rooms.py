"""Box rooms by the image-source method, and sound that reaches microphones through them.

Positions are metres from the robot's array centre, along the room's axes (x forward, z up).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve

from robobss_ros.errors import InputError
from robobss_ros.evaluation.simulation.speech import RATE
from robobss_ros.microphones.geometry import SPEED_OF_SOUND

LEAD = 100  # samples by which a talker's strongest path follows the reference


def ring(count: int = 8, radius: float = 0.1) -> np.ndarray:
    """Positions `(count, 3)` of a level ring of microphones, the first straight ahead."""
    return np.stack([towards(360 * index / count, radius) for index in range(count)])


def towards(azimuth: float, distance: float, height: float = 0.0) -> np.ndarray:
    """The point at an azimuth in degrees, a level distance, and a height above the array."""
    angle = np.radians(azimuth)
    return np.array([distance * np.cos(angle), distance * np.sin(angle), height])


def turned(positions: np.ndarray, degrees: float) -> np.ndarray:
    """Positions `(..., 3)` after a counter-clockwise turn about the vertical axis."""
    return positions @ np.stack([towards(degrees, 1), towards(degrees + 90, 1), [0, 0, 1]])


@dataclass(frozen=True)
class Room:
    """A box with the array's `centre` in it. `reverberation` is RT60 in seconds, or 0."""

    size: tuple[float, float, float] = (5.6, 4.7, 2.7)
    centre: tuple[float, float, float] = (2.7, 2.2, 1.1)
    reverberation: float = 0.25

    def check(self, points: np.ndarray) -> None:
        """Refuse positions `(..., 3)` that lie outside."""
        placed = np.add(self.centre, points)
        if (placed <= 0).any() or (placed >= self.size).any():
            raise InputError(
                f"A talker or microphone lies outside the simulated room of {self.size} m. "
                "Use a shorter distance."
            )

    def responses(self, microphones: np.ndarray, sources: Sequence[np.ndarray]) -> np.ndarray:
        """Impulse responses `(sources, taps, microphones)`; each starts 40 samples late."""
        import pyroomacoustics

        self.check(points := np.array([*microphones, *sources]))
        placed = points + self.centre
        absorption, order = 1.0, 0
        if self.reverberation:
            try:
                absorption, order = pyroomacoustics.inverse_sabine(self.reverberation, self.size)
            except ValueError as error:
                raise InputError(
                    f"No walls give this room a reverberation time of {self.reverberation} s. "
                    "Use a longer one, or 0 for none."
                ) from error
        box = pyroomacoustics.ShoeBox(
            self.size,
            RATE,
            materials=pyroomacoustics.Material(absorption),
            max_order=order,
        )
        box.add_microphone_array(placed[: len(microphones)].T)
        for position in placed[len(microphones) :]:
            box.add_source(position)
        box.compute_rir()
        taps = max(round(self.reverberation * RATE), 512)
        responses = np.zeros((len(sources), taps, len(microphones)), np.float32)
        for microphone, row in enumerate(box.rir):
            for source, response in enumerate(row):
                responses[source, : len(response), microphone] = response[:taps]
        return responses


def heard(signal: np.ndarray, response: np.ndarray) -> np.ndarray:
    """`(samples,)` through a response `(taps, microphones)`, as `(samples, microphones)`."""
    return oaconvolve(signal[None], response.T, axes=1)[:, : len(signal)].T.astype(np.float32)


def heard_moving(
    signal: np.ndarray, responses: np.ndarray | list[np.ndarray], place: np.ndarray
) -> np.ndarray:
    """As `heard`, cross-fading along responses `(places, taps, microphones)`.

    `place` `(samples,)` is the fractional index of the response that holds at each sample. It
    never falls.
    """
    image = np.zeros((len(signal), responses[0].shape[1]), np.float32)
    for index, response in enumerate(responses):
        first, stop = np.searchsorted(place, [index - 1 + 1e-9, index + 1])
        if first < stop:
            span = slice(max(first - len(response), 0), stop)
            weight = np.clip(1 - np.abs(place[span, None] - index), 0, 1)
            image[span] += weight * heard(signal[span], response)
    return image


def background(
    microphones: np.ndarray, samples: int, rng: np.random.Generator, slope: float = 1.0
) -> np.ndarray:
    """Diffuse noise of unit power, `(samples, microphones)`, with a little sensor hiss.

    It is pink, or white with a `slope` of 0.
    """
    bands, count = 256, len(microphones)
    width = samples // (2 * bands) + 1
    frequencies = (np.arange(bands) + 0.5) * RATE / (2 * bands)
    spacing = np.linalg.norm(microphones[:, None] - microphones, axis=-1)
    coherence = np.sinc(2 * frequencies[:, None, None] * spacing / SPEED_OF_SOUND)
    values, vectors = np.linalg.eigh(coherence + 0.01 * np.eye(count))
    root = (vectors * np.sqrt(values)[:, None]) @ vectors.transpose(0, 2, 1)
    white = rng.standard_normal((bands, width, 2 * count)).view(np.complex128)
    spectrum = (white @ root) / (frequencies[:, None, None] + 100) ** (slope / 2)
    noise = fft.irfft(spectrum.reshape(-1, count), 2 * bands * width, axis=0)[:samples]
    return at_level(noise, 0)


def at_level(audio: np.ndarray, decibels: float) -> np.ndarray:
    """Audio scaled so that its mean power is `decibels` above 1."""
    return (audio * (10 ** (decibels / 20) / audio.std())).astype(np.float32)
