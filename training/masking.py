"""Examples and the loss for the masker.

An example is what the network hears while live `auto` runs on a scene with its present weights.
So it learns to correct the beamformer that its own masks have shaped, faults included.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from robobss_ros.dsp.hermitian import inner, pack_frame, packed, whiten
from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import store
from robobss_ros.separation.auto.live import mvdr
from robobss_ros.separation.auto.live.extractor import Extractor, Masking
from robobss_ros.separation.auto.live.field import SoundField
from robobss_ros.separation.auto.live.trained import covariance_of
from robobss_ros.speech.bands import Bands
from robobss_ros.speech.masker import CHANNELS, FEATURES
from robobss_ros.speech.search import diffuse_coherence
from robobss_ros.speech.weights import arranged
from training import scenes
from training.material import Clips
from training.networks import Masker, matrices
from training.scenes import FRAMING, Source

EXAMPLES, FRAMES, STEPS_PER_SCENE = 8, 128, 3.0
"""A step's examples and their length, and how many steps follow each new scene."""
_SPANS = Bands(FRAMING).spans
_WIDTHS = torch.tensor(np.diff(_SPANS)[:, 0]).float()
_UNPLACED_SHARE, _DELAYS_SHARE = 0.27, 0.1  # of scenes: no steering at all, and delays alone
_DOUBTED_SHARE = 0.09  # among the first: there is a geometry, but the talker is not placed
_SMALLEST_MOVE = np.radians(1.5)


def network() -> nn.Module:
    return Masker(FEATURES, CHANNELS)


@dataclass
class _Follower:
    """A talker of live `auto`, aimed a little beside a `source` from frame `start` on."""

    source: Source
    start: int
    error: np.ndarray
    talker: Extractor
    aimed: float = np.inf
    rows: list[tuple[np.ndarray, ...]] = field(default_factory=list)


def _followed(mixed: scenes.Scene, rng: np.random.Generator) -> list[tuple[Source, int]]:
    """Most talkers, noticed at about their first word, and sometimes a place without one."""
    sources = [source for source in mixed.talkers if rng.random() < 0.9]
    if rng.random() < 0.35 or not sources:
        some = (mixed.others or mixed.talkers or [None])[0]
        directions = some.directions if some else np.zeros((scenes.FRAMES, 2))
        if not mixed.others or rng.random() < 0.3:
            directions = directions + np.array([rng.uniform(0.4, 5.9), 0])
        if all(np.cos(directions[0, 0] - t.directions[0, 0]) < 0.93 for t in mixed.talkers):
            sources.append(Source(0 * mixed.spectra, directions, np.zeros(scenes.FRAMES, bool)))
    onsets = [s.active.argmax() if s.active.any() else rng.integers(300) for s in sources]
    lateness = [rng.choice([10, 60, -80], p=[0.55, 0.25, 0.2]) * rng.random() for _ in sources]
    starts = np.clip(np.add(onsets, lateness), 0, scenes.FRAMES - FRAMES)
    return list(zip(sources, starts.astype(int).tolist(), strict=True))


@kernel
def _split(
    image: np.ndarray,
    z: np.ndarray,
    w: np.ndarray,
    factor: np.ndarray,
    s: np.ndarray,
    whitened: np.ndarray,
) -> None:
    """The talker's part in the output, and the whitened powers of their `image` and of the rest."""
    white = np.empty_like(z[0])
    for g in range(len(z)):
        store(s, (g,), inner(w[g], image[g]))
        store(whitened, (g, 0), whiten(factor[g], image[g], white))
        store(whitened, (g, 1), whiten(factor[g], z[g] - image[g], white))


def _example(follower: _Follower) -> dict[str, Tensor]:
    """Each band's powers of the output y and of the talker's part s in it, and Re s y*."""
    features, y, s, whitened = (np.array(column) for column in zip(*follower.rows, strict=True))
    y, s = ((v[:, :, 0] + 1j * v[:, :, 1]).reshape(len(v), -1)[:, : FRAMING.bins] for v in (y, s))
    own, rest = np.add.reduceat(
        whitened.reshape(len(y), 2, -1)[..., : FRAMING.bins], _SPANS[:, 0], 2
    ).swapaxes(0, 1)
    powers = np.stack([np.abs(y) ** 2, np.abs(s) ** 2, (s * y.conj()).real], 1)
    return {
        "features": torch.tensor(features).bfloat16(),
        "powers": torch.tensor(np.add.reduceat(powers, _SPANS[:, 0], 2)),
        "share": torch.tensor(own / (own + rest + 1e-20)).bfloat16(),
        "speaks": torch.tensor(follower.source.active[follower.start :]).float(),
    }


def examples(
    masker: nn.Module, speech: Clips, noise: Clips, rng: np.random.Generator
) -> list[dict[str, Tensor]]:
    kind = rng.random()
    placed = kind > _UNPLACED_SHARE
    count = rng.choice(4, p=[0.02, 0.23, 0.5, 0.25] if placed else [0.1, 0.9, 0, 0])
    mixed = scenes.mix(speech, noise, rng, int(count), din=0.33 if placed else 0.7)
    channels, frequencies = len(mixed.array.positions), FRAMING.frequencies
    coherence = diffuse_coherence(mixed.array, frequencies)
    if _DOUBTED_SHARE < kind < _UNPLACED_SHARE + _DELAYS_SHARE:
        coherence = np.eye(channels)[..., None] * np.ones(FRAMING.bins)
    heard = SoundField(Masking(FRAMING, coherence, arranged(matrices(masker))))
    if rng.random() < (0.2 if placed else 0.6):
        heard.trained = covariance_of(mixed.own_noise[::2])
    followed = _followed(mixed, rng)
    if not placed:
        source = (mixed.talkers or [each for each, _ in followed])[0]
        late = min(int(source.active.argmax() + rng.integers(40)), scenes.FRAMES - FRAMES)
        followed = [(source, late if rng.random() < 0.3 else 0)]
        if rng.random() < 0.1:  # all microphones but one have failed
            for part in (mixed.spectra, source.image):
                part[:, 1:] = 0
            heard.trained = heard.trained[:0]
            heard.drop(np.arange(channels) > 0)
    followers = [
        _Follower(
            *pair,
            np.radians([3, 9]) * rng.standard_t(3, 2).clip(-4, 4),
            Extractor(FRAMING, channels),
        )
        for pair in followed
    ]
    image = np.empty_like(heard.z)
    for t, spectrum in enumerate(mixed.spectra):
        heard.hear(spectrum)
        awake = [follower for follower in followers if follower.start <= t]
        for follower in awake:
            direction, beam = follower.source.directions[t], follower.talker.beam
            if follower.start == t:
                heard.wake(follower.talker)
                beam.aim(
                    packed(np.eye(channels, 1) * np.ones(FRAMING.bins)),
                    False,
                    heard.masking.diffuse_factor,
                )
            if placed and abs(direction[0] - follower.aimed) > _SMALLEST_MOVE:
                steering = packed(mixed.array.steering(direction + follower.error, frequencies))
                beam.aim(steering, True, heard.masking.diffuse_factor, moved=follower.start < t)
                follower.aimed = direction[0]
        talkers = [follower.talker for follower in awake]
        if mixed.motion[t]:
            heard.move(talkers, mixed.motion[t])
        heard.separate(talkers, learning=True)
        for follower, talker in zip(awake, talkers, strict=True):
            assert talker.masker is not None
            beam, (s, whitened) = talker.beam, np.empty((2, *talker.beam.y.shape), np.float32)
            pack_frame(follower.source.image[t], image)
            _split(image, heard.z, beam.vectors[mvdr.WEIGHTS], beam.factor, s, whitened)
            follower.rows.append(
                (talker.masker.features.copy(), beam.y.copy(), s, whitened.swapaxes(0, 1))
            )
    return [_example(follower) for follower in followers]


def losses(masker: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The masked output's SNR, the error of its compressed spectrum, and the voice activity's."""
    logits, share, speaks = masker(batch["features"])
    output, wanted, cross = batch["powers"].unbind(2)
    unit = (wanted + 0.1 * output).mean((0, 2))[:, None] + 1e-12
    mask, output, wanted, cross = logits.sigmoid(), output / unit, wanted / unit, cross / unit
    error = (mask * mask * output - 2 * mask * cross + wanted).mean((0, 2))
    masked = (mask * mask * output / _WIDTHS + 1e-7) ** 0.15
    missing = (wanted / _WIDTHS + 1e-7) ** 0.15 - masked
    # Losing speech costs a recogniser more than leaving noise does.
    spectral = (missing**2 + missing.relu() ** 2) * _WIDTHS**0.6
    return {
        "snr": 0.3 * (error + 0.003 + 0.05 * (wanted.sum((0, 2)) == 0)).log().mean(),
        "spectrum": 10 * spectral.mean(),
        "share": 1.5 * cross_entropy(share, batch["share"].float()),
        "speaks": cross_entropy(speaks, batch["speaks"]),
    }
