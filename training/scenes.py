"""Random rooms, arrays and motion, mixed as spectra. A scene takes about a tenth of a second.

A response is two orders of mirror images (Allen and Berkley, JASA 1979) and a diffuse tail.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from robobss_ros.dsp.stft import Analysis, Framing
from robobss_ros.microphones.geometry import SPEED_OF_SOUND, Array, plane_waves, unit_vectors
from robobss_ros.speech.search import diffuse_coherence
from training.material import RATE, Clips, colour, loudness, machine, sounds, turns

FRAMING = Framing(RATE, 1024, 256, taper=1)
SIZE = 1 << 17
FRAMES = 456
_SAMPLES = FRAMES * FRAMING.hop
_EARLY_SECONDS = 0.02  # reflections up to then count as the talker's speech
_LEAD_SECONDS = 0.003
_IMAGES = np.array(
    sorted(
        (n for n in itertools.product(range(-2, 3), repeat=3) if sum(map(abs, n)) <= 2),
        key=lambda n: sum(map(abs, n)),
    )
)


@dataclass
class Source:
    image: np.ndarray
    """(frames, M, bins) its direct sound and early reflections."""
    directions: np.ndarray
    """(frames, 2) in the array's frame."""
    active: np.ndarray
    """(frames,) bool: it speaks, or did just now."""


@dataclass
class Scene:
    array: Array
    spectra: np.ndarray
    own_noise: np.ndarray
    """The part of `spectra` that a noise model would know."""
    talkers: list[Source]
    others: list[Source]
    motion: np.ndarray
    """(frames,) radians by which the robot has turned in each frame, or as good as."""


def _array(rng: np.random.Generator) -> Array:
    count = int(rng.choice([2, 3, 4, 5, 6, 8], p=[0.08, 0.22, 0.38, 0.03, 0.09, 0.2]))
    radius = np.exp(rng.uniform(np.log(0.025), np.log(0.16 if rng.random() < 0.88 else 0.5)))
    shape, angles = rng.random(), 2 * np.pi * np.arange(count) / count
    positions = np.c_[np.cos(angles), np.sin(angles), np.zeros(count)]
    if shape < 0.08:
        positions = np.outer(np.linspace(-1, 1, count), [1, 0, 0])
    elif shape < 0.25 and count > 3:
        positions += rng.normal(0, 0.4, (count, 3)) * [1, 1, rng.integers(2)]
    return Array(Rotation.from_euler("z", rng.uniform(0, 7)).apply(radius * positions))


def _spectra(transform: np.ndarray) -> np.ndarray:
    """(frames, M, bins) of a whole scene's (M, SIZE / 2 + 1) Fourier transform."""
    return Analysis(FRAMING, len(transform)).push(fft.irfft(transform)[:, :_SAMPLES].T)


class _Room:
    def __init__(self, array: Array, rng: np.random.Generator) -> None:
        self.rng, count = rng, len(array.positions)
        self.size = rng.uniform([3.5, 3, 2.3], [10, 8, 3.6])
        self.centre = self.size * [*rng.uniform(0.15, 0.85, 2), 0] + [0, 0, rng.uniform(0.25, 1.4)]
        self.rt60 = rng.uniform(0.15, 0.8) if rng.random() < 0.93 else 0.05
        error = rng.uniform(0, 0.05 * array.aperture if rng.random() < 0.35 else 0.0015)
        self.positions = array.positions + rng.normal(0, error, (count, 3))
        self.roughness = 0.45 * rng.random() ** 2
        self.surface = rng.uniform(0.02, 0.3) if rng.random() < 0.35 else 0  # a table or a body
        coherence = diffuse_coherence(array, (np.arange(256) + 0.5) * RATE / 512).T
        values, vectors = np.linalg.eigh(coherence + 1e-4 * np.eye(count))
        root = ((vectors * np.sqrt(values)[:, None]) @ vectors.mT).astype(np.float32)
        mixed = root @ rng.standard_normal((256, count, SIZE // 256), np.float32)
        self.diffuse = np.pad(np.hstack(list(mixed.view(np.complex64))), ((0, 0), (0, 1)))
        self._noise = fft.irfft(self.diffuse)
        self._noise /= self._noise.std()

    def ripple(self, size: float) -> np.ndarray:
        """(M, bins) each microphone's smooth error in gain and phase, which grows with pitch."""
        shape = len(self.positions), 8
        knots = self.rng.normal(0, size, shape) + 1j * self.rng.normal(0, size, shape)
        place = np.linspace(0, 7, FRAMING.bins)
        errors = [np.interp(place, range(8), row * np.linspace(0.1, 1.5, 8)) for row in knots]
        return np.exp(errors).astype(np.complex64)

    def tail(self) -> np.ndarray:
        """(M, taps) late reverberation, in which high frequencies die sooner."""
        taps = max(int(0.85 * self.rt60 * RATE), 1024)
        start, time = self.rng.integers(SIZE - taps), np.arange(taps) / RATE
        noise = self._noise[:, start : start + taps]
        low, decay = lfilter([0.4], [1, -0.6], noise), np.exp(-6.9 * time / self.rt60)
        tail = low * decay + (noise - low) * decay ** self.rng.uniform(1, 1.6)
        critical = 0.057 * np.sqrt(self.rng.uniform(0.7, 3) * self.size.prod() / self.rt60)
        fade = np.clip((time - 0.008) / 0.025, 0, 1)
        return (tail * fade / np.linalg.norm(decay) / critical).astype(np.float32)

    def images(self, offset: np.ndarray) -> np.ndarray:
        """(2, M, 1024) the early and the later reflections of a source `offset` from the array."""
        source = self.centre + offset
        places = _IMAGES * self.size + np.where(_IMAGES % 2, self.size - source, source)
        places[-1] = [*source[:2], 2 * (self.centre[2] - self.surface) - source[2]]
        metres = np.linalg.norm(places[:, None] - self.centre - self.positions, axis=2)
        area = 2 * self.size @ np.roll(self.size, 1)
        wall = np.sqrt(1 - min(0.161 * self.size.prod() / self.rt60 / area, 0.97))
        gains = wall ** np.abs(_IMAGES).sum(1) * np.r_[1, self.rng.uniform(0.3, 1, len(places) - 1)]
        gains[-1] = self.rng.uniform(0.3, 0.9) * bool(self.surface and offset[2] > 0)
        delays = (metres - metres[0].mean()) / SPEED_OF_SOUND + _LEAD_SECONDS
        phases = (-2 * np.pi * delays[..., None] * FRAMING.frequencies).astype(np.float32)
        waves = (np.cos(phases) + 1j * np.sin(phases)) * np.float32(gains[:, None] / metres)[
            ..., None
        ]
        lag = delays.mean(1) - _LEAD_SECONDS
        parts = waves[lag < _EARLY_SECONDS], waves[(lag >= _EARLY_SECONDS) & (lag < 0.055)]
        return fft.irfft(np.stack([part.sum(0) for part in parts]) * self.ripple(self.roughness))

    def place(self, taken: list[float], standing: bool) -> np.ndarray:
        """An offset from the array, inside the room and apart from the `taken` azimuths."""
        while True:
            azimuth, distance = self.rng.uniform(0, 2 * np.pi), self.rng.uniform(0.5, 3.5)
            height = self.rng.uniform(0.9, 1.8) if standing else self.rng.uniform(0.1, 2)
            offset = distance * unit_vectors([azimuth, 0]) + [0, 0, height - self.centre[2]]
            apart = all(np.cos(azimuth - other) < np.cos(np.radians(22)) for other in taken)
            if apart and ((self.centre + offset > 0) & (self.centre + offset < self.size)).all():
                return offset


def _path(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(frames,) the robot's heading, and (frames, 3) its place."""
    legs = np.searchsorted(np.sort(rng.integers(FRAMES, size=2)), np.arange(FRAMES))
    kinds = rng.integers(3, size=3)
    speed = (rng.uniform(0.1, 0.45, 3) * (kinds == 0))[legs] * FRAMING.hop / RATE
    yaw = np.cumsum((rng.uniform(-1.1, 1.1, 3) * (kinds == 1))[legs]) * FRAMING.hop / RATE
    return yaw, np.cumsum(speed[:, None] * unit_vectors(np.c_[yaw, 0 * yaw]), 0)


def _activity(dry: np.ndarray) -> np.ndarray:
    power = np.square(dry).reshape(FRAMES, -1).mean(1)
    return np.convolve(power > 0.006, np.r_[0, 0, np.ones(12)])[:FRAMES] > 0


def mix(
    speech: Clips, noise: Clips, rng: np.random.Generator, talkers: int, din: float = 0.35
) -> Scene:
    """Talkers among other sounds and noise. With the chance `din`, the robot drowns them."""
    array = _array(rng)
    room, moving = _Room(array, rng), rng.random() < 0.25
    yaw, path = _path(rng) if moving else (np.zeros(FRAMES), np.zeros((FRAMES, 3)))
    motion = np.abs(np.gradient(yaw)) + 0.5 * np.linalg.norm(np.gradient(path, axis=0), axis=1)
    rest = np.zeros((2 + moving, *room.diffuse.shape), np.complex64)  # own noise, then tails
    sources: list[Source] = []
    taken: list[float] = []
    crowded = rng.random() < 0.3  # everyone talks all the time

    def transformed(
        dry: np.ndarray, decibels: float, level: float, *parts: np.ndarray
    ) -> np.ndarray:
        transform = fft.rfft(dry, SIZE)
        coloured = transform * colour(len(transform), decibels, rng)
        power = sum(np.square(part).sum() for part in parts) / len(array.positions)
        scale = np.linalg.norm(transform) / (np.linalg.norm(coloured) + 1e-9) / np.sqrt(power)
        return coloured * np.float32(scale * 10 ** (level / 20))

    for index in range(talkers + int(rng.choice(3, p=[0.25, 0.45, 0.3]))):
        talks = index < talkers
        offset = room.place(taken if talks or rng.random() < 0.8 else [], talks)
        taken.append(np.arctan2(offset[1], offset[0]))
        dry = (
            turns(speech, _SAMPLES, crowded or rng.random() < 0.25, rng)
            if talks
            else sounds(noise, _SAMPLES, rng)
        )
        (early, later), tails = room.images(offset), [room.tail() for _ in range(1 + moving)]
        level = rng.uniform(-9, 4) if talks else rng.uniform(-14, 4)
        transform = transformed(dry, 2.5 if talks else 4, level, early, later, tails[0])
        for row, tail in enumerate(tails):
            tail[:, :1024] += later
            rest[row + 1] += transform * fft.rfft(tail, SIZE)
        image = _spectra(transform * fft.rfft(early, SIZE))
        vectors = Rotation.from_euler("z", -yaw[:, None]).apply(offset - path)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        if moving:
            image *= plane_waves(room.positions, vectors - vectors[0], FRAMING.frequencies)
        directions = np.c_[np.arctan2(vectors[:, 1], vectors[:, 0]), np.arcsin(vectors[:, 2])]
        sources.append(Source(image, directions, _activity(dry) & talks))

    loudest = rng.uniform(-8, 10) if rng.random() < din else rng.uniform(-25, 0)
    for _ in range(rng.choice(5, p=[0.15, 0.3, 0.35, 0.1, 0.1])):
        offset = rng.uniform([-0.3, -0.3, -min(0.5, room.centre[2] - 0.05)], [0.3, 0.3, -0.12])
        response = room.tail()
        response[:, :1024] += room.images(offset).sum(0)
        dry = machine(_SAMPLES, rng) if rng.random() < 0.8 else sounds(noise, _SAMPLES, rng)
        rest[0] += transformed(dry, 5, loudest - rng.uniform(0, 5), response) * fft.rfft(
            response, SIZE
        )

    ambient = room.diffuse * colour(room.diffuse.shape[1], 4, rng)
    ambient /= np.linspace(1, 60, ambient.shape[1], dtype=np.float32) ** rng.uniform(0.2, 1.2)
    level = rng.uniform(-45, -15) if rng.random() > din else rng.uniform(-18, 0)
    rest[0] += ambient * np.float32(10 ** (level / 20) / loudness(fft.irfft(ambient[0])))
    own, spectra = _spectra(rest[0]), _spectra(rest[1])
    if moving:
        phase = np.cumsum(motion * rng.uniform(2, 12), dtype=np.float32)[:, None, None]
        spectra = np.cos(phase) * spectra + np.sin(phase) * _spectra(rest[2])
    for source in sources:
        spectra += source.image

    gains = 10 ** (rng.normal(0, rng.uniform(0, 2), (len(array.positions), 1)) / 20)
    cuts = 1j * FRAMING.frequencies / rng.uniform(40, 100, gains.shape) + 1e-3
    response = gains * cuts / (1 + cuts) * room.ripple(0.12 * rng.random() ** 2)
    if rng.random() < 0.06:  # a device at a lower rate
        response *= np.where(FRAMING.frequencies < rng.choice([3800, 5300, 7000]), 1, 1e-3)
    hiss = rng.standard_normal((*spectra.shape, 2), np.float32).view(np.complex64)[..., 0]
    own = own * np.complex64(response) + np.float32(14 * 10 ** rng.uniform(-3.3, -1.5)) * hiss
    spectra = spectra * np.complex64(response) + own
    for source in sources[:talkers]:
        source.image *= np.complex64(response)
    return Scene(array, spectra, own, sources[:talkers], sources[talkers:], motion)
