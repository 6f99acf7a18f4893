"""Speech and other sounds to train on, each time in another voice or colour."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import fft

from robobss_ros.dsp.stft import Framing, istft, stft
from robobss_ros.errors import InputError
from robobss_ros.evaluation.simulation.motors import footfalls, motor, resonate, wander

RATE = 16000
_SHORT = Framing(RATE, 512, 128, taper=1)
_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3"}


class Clips:
    """The sound files under `folders`. Each folder is drawn as often as it is named."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._groups = []
        for folder in folders:
            files = sorted(f for f in folder.rglob("*") if f.suffix.lower() in _SUFFIXES)
            if not files:
                raise InputError(f"{folder} holds no sound files. Name folders of WAV or FLAC.")
            weights = np.sqrt([file.stat().st_size for file in files])
            self._groups.append((files, weights / weights.sum()))

    def draw(self, seconds: float, speed: float, rng: np.random.Generator) -> np.ndarray:
        """At most `seconds` of a clip, played `speed` times as fast."""
        files, odds = self._groups[rng.integers(len(self._groups))]
        with soundfile.SoundFile(files[rng.choice(len(files), p=odds)]) as file:
            wanted = int(seconds * speed * file.samplerate)
            file.seek(int(rng.integers(max(file.frames - wanted, 0) + 1)))
            audio = file.read(wanted, "float32", always_2d=True).mean(1)
            return soxr.resample(audio, file.samplerate * speed, RATE, "MQ") + np.float32(1e-9)


def loudness(audio: np.ndarray) -> float:
    """The root mean square of the loudest quarter of the frames of 16 ms."""
    frames = audio[: len(audio) // 256 * 256].reshape(len(audio) // 256, -1)
    power = np.sort(np.einsum("ij,ij->i", frames, frames)) / frames.shape[1]
    return float(np.sqrt(power[-max(len(power) // 4, 1) :].mean())) + 1e-9


def colour(bins: int, decibels: float, rng: np.random.Generator) -> np.ndarray:
    """(bins,) gains that tilt and ripple by about `decibels` over the octaves."""
    knots = rng.normal(0, decibels, 9) + rng.normal(0, decibels) * np.linspace(-1.5, 1.5, 9)
    octaves = np.log2(np.linspace(1, 129, bins, dtype=np.float32))
    return (10 ** (np.interp(octaves, np.linspace(0, 7, 9), knots) / 20)).astype(np.float32)


def revoiced(speech: np.ndarray, style: str, rng: np.random.Generator) -> np.ndarray:
    """The same words from another source: a whisper, a creak, a shout or a held call."""
    spectra = stft(speech[:, None], _SHORT)[:, 0]
    cepstra = fft.irfft(np.log(np.abs(spectra) + 1e-3 * np.abs(spectra).mean()))
    cepstra[:, 32:-31] = 0
    envelopes = np.exp(fft.rfft(cepstra).real)
    if style == "held":
        vowel = int(envelopes[:, 10:50].sum(1).argmax())
        hold = np.clip(vowel + wander(int(rng.uniform(60, 300)), 400, rng), 0, len(spectra) - 1)
        order = np.r_[:vowel, hold.astype(int), vowel : len(spectra)]
        spectra, envelopes = spectra[order], envelopes[order]
    samples = len(spectra) * _SHORT.hop
    source = rng.standard_normal(samples)
    if style == "whisper":
        envelopes *= np.minimum(_SHORT.frequencies / rng.uniform(500, 1200), 1) ** 2
    else:
        pitch = rng.uniform(35, 80) if style == "creak" else np.exp(rng.uniform(4.9, 6.1))
        jitter = (0.25 if style == "creak" else 0.008) * wander(samples, 50, rng)
        arch = rng.uniform(0, 0.25) * np.sin(np.linspace(0.3, 3.6, samples))
        cycles = np.cumsum(pitch * np.exp(0.05 * wander(samples, 4, rng) + jitter + arch) / RATE)
        pulses = np.sinc((cycles - np.rint(cycles)) / np.gradient(cycles))
        source = pulses / pulses.std() + rng.uniform(0.03, 0.25) * source
        if style != "creak":
            envelopes *= np.minimum(_SHORT.frequencies / 700, 1)
    voiced = stft(source[:, None], _SHORT)[: len(spectra), 0] * envelopes
    if style != "whisper":  # fricatives stay as they are
        hissing = envelopes[:, 100:].sum(1) > 2 * envelopes[:, :60].sum(1)
        voiced *= np.linalg.norm(spectra) / np.linalg.norm(voiced)
        voiced[hissing] = spectra[hissing]
    return istft(voiced[:, None], _SHORT, samples)[:, 0]


def _trimmed(speech: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(speech) > 0.06 * np.abs(speech).max())
    return np.pad(speech[max(loud[0] - 800, 0) : loud[-1] + 1200], (0, 512))


def turns(clips: Clips, samples: int, steady: bool, rng: np.random.Generator) -> np.ndarray:
    """One person's speech: `steady`, or as turns and short calls."""
    speed = rng.uniform(1.25, 1.5) if rng.random() < 0.07 else np.exp(rng.uniform(-0.2, 0.17))
    styles = ["plain", "whisper", "creak", "shout", "held"]
    style = str(rng.choice(styles, p=[0.86, 0.04, 0.04, 0.03, 0.03]))
    out = np.zeros(samples, np.float32)
    start = int(
        rng.uniform(0, 0.3 if steady and rng.random() < 0.6 else 0.6 * samples / RATE) * RATE
    )
    while start < samples - RATE // 4:
        speech = _trimmed(clips.draw(rng.uniform(2, 6), speed, rng))
        if not steady and rng.random() < 0.25:
            speech = speech[: int(rng.uniform(0.35, 0.9) * RATE)].copy()
        speech[:160] *= np.linspace(0, 1, 160)
        speech[-320:] *= np.linspace(1, 0, 320)
        if style != "plain":
            speech = revoiced(speech, style, rng)
        gain = 10 ** (rng.uniform(-3, 3) / 20) / loudness(speech)
        out[start : start + len(speech)] = gain * speech[: samples - start]
        start += len(speech) + int(rng.exponential(0.1 if steady else 2) * RATE)
    return out


def sounds(clips: Clips, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Other sounds from one place: all the time, or now and then."""
    if rng.random() < 0.2:  # a tool or a toy, which comes on at once
        return machine(samples, rng) * (
            np.arange(samples) > rng.integers(samples // 2)
        ) + np.float32(1e-9)
    steady = rng.random() < 0.45
    out, start = np.zeros(samples, np.float32), 0 if steady else int(rng.integers(samples * 0.8))
    while start < samples - RATE // 4:
        sound = np.pad(clips.draw(8, np.exp(rng.uniform(-0.4, 0.4)), rng), (0, 256))
        sound = sound[::-1] if rng.random() < 0.1 else sound
        out[start : start + len(sound)] = sound[: samples - start] / loudness(sound)
        start += len(sound) + int(rng.exponential(0.05 if steady else 1.5) * RATE)
    return out


def machine(samples: int, rng: np.random.Generator) -> np.ndarray:
    """A part of the robot: a motor that may start and stop, a fan, gears or feet."""
    make, kind = int(rng.integers(1 << 30)), rng.random()
    speed = np.full(samples, np.exp(rng.uniform(-1.2, 1.2)))
    if rng.random() < 0.5:
        levels = rng.uniform(0, 1.3, 4) * (rng.random(4) < 0.75) + 0.003
        speed *= levels[np.searchsorted(np.sort(rng.integers(samples, size=3)), np.arange(samples))]
    if rng.random() < 0.4:  # it revs
        speed *= np.exp(rng.uniform(0.02, 0.3) * wander(samples, rng.uniform(1, 8), rng))
    hiss = rng.standard_normal(samples, np.float32)
    if kind < 0.12:
        sound = footfalls(np.arange(samples) * rng.uniform(1, 5) / RATE, make, rng) + 0.01 * hiss
    elif kind < 0.35:
        ringing = resonate(hiss, np.exp(rng.uniform(4.5, 8.5)), rng.uniform(0.7, 0.995))
        beats = np.sin(np.cumsum(speed) * np.exp(rng.uniform(2, 6)) / RATE)
        sound = (
            (ringing + rng.uniform(0, 0.5) * hiss) * (1 + rng.random() ** 2 * beats) * speed**0.5
        )
    else:
        sound = motor(speed, make, rng) + rng.random() ** 2 * hiss * speed**0.5
        if rng.random() < 0.3:  # two rotors beat, in a housing that rings like a vowel
            sound += motor(speed * rng.uniform(0.95, 1.05), make + 1, rng) * rng.integers(2)
            sound = sum(resonate(sound, hertz, 0.95) for hertz in rng.uniform(300, [900, 2500]))
    return (sound / loudness(sound)).astype(np.float32)
