"""Examples and the loss for the detector."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from robobss_ros.microphones.geometry import unit_vectors, wrapped
from robobss_ros.speech.bands import BANDS, Bands
from robobss_ros.speech.detector import CHANNELS, SECTIONS, detector_framing
from robobss_ros.speech.detector_features import AZIMUTHS, FEATURES, VOTES
from robobss_ros.speech.search import CELL, features_for, line_azimuth
from training.material import RATE, Clips
from training.networks import Detector
from training.scenes import mix

EXAMPLES, FRAMES, STEPS_PER_SCENE = 12, 80, 1.5
"""A step's examples and their length, and how many steps follow each new scene."""
_FRAMING = detector_framing(RATE)
_SPREAD = np.radians(9)
_VOTE_STEP = 1 / 32  # votes are kept as bytes


def network() -> nn.Module:
    return Detector(FEATURES, CHANNELS, VOTES, SECTIONS)


def by_section(votes: np.ndarray) -> Tensor:
    """The frames' `DetectorFeatures.votes`, in the shape that the network takes."""
    return torch.from_numpy(votes).unflatten(1, (SECTIONS, -1)).movedim(2, 4).flatten(4)


def _sounding_alike(directions: np.ndarray, line: float | None) -> list[np.ndarray]:
    """The azimuths of `directions`, or for a line of microphones the two level ones like them."""
    if line is None:
        return [directions[:, 0]]
    cone = np.arccos(np.clip(unit_vectors(directions) @ unit_vectors([line, 0]), -1, 1))
    return [line + cone, line - cone]


def examples(
    _: nn.Module, speech: Clips, noise: Clips, rng: np.random.Generator
) -> list[dict[str, Tensor]]:
    scene = mix(speech, noise, rng, int(rng.choice(4, p=[0.25, 0.3, 0.3, 0.15])))
    chosen = np.arange(1 if rng.random() < 0.08 else len(scene.array.positions))
    spectra = np.ascontiguousarray(scene.spectra[1::2, chosen])
    heard = features_for(_FRAMING, scene.array, chosen)
    features = np.empty((len(spectra), FEATURES, BANDS), np.float32)
    votes = np.empty((len(spectra), *heard.votes.shape), np.int8)
    for t, spectrum in enumerate(spectra):
        heard.push(spectrum)
        features[t] = heard.bands.reshape(FEATURES, BANDS)
        votes[t] = np.rint(heard.votes / _VOTE_STEP).clip(-127, 127)

    wanted = sum((talker.image[1::2, :1] for talker in scene.talkers), 0 * spectra[:, :1])[:, 0]
    own, rest = (
        np.add.reduceat(np.abs(part) ** 2, Bands(_FRAMING).spans[:, 0], 1)
        for part in (wanted, spectra[:, 0] - wanted)
    )
    azimuths, speaks = np.zeros((len(spectra), AZIMUTHS)), np.zeros(len(spectra))
    line = line_azimuth(scene.array.positions)
    for talker in scene.talkers:
        speaks = np.maximum(speaks, talker.active[1::2])
        for azimuth in _sounding_alike(talker.directions[1::2], line):
            away = wrapped(azimuth[:, None] - CELL * np.arange(AZIMUTHS)) / _SPREAD
            azimuths = np.maximum(azimuths, np.exp(-(away**2) / 2) * talker.active[1::2, None])
    example = {
        "features": features,
        "mask": np.sqrt(own / (own + rest + 1e-20)),
        "speaks": speaks,
        "azimuths": azimuths,
        "located": np.full(len(spectra), heard.located),
    }
    tensors = {name: torch.tensor(value).bfloat16() for name, value in example.items()}
    return [tensors | {"votes": by_section(votes)}]


def losses(detector: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    mask, speaks, azimuths = detector(batch["features"], batch["votes"].bfloat16().mul_(_VOTE_STEP))
    located = batch["located"].float()[..., None]
    return {
        "mask": 1.5 * cross_entropy(mask, batch["mask"].float()),
        "speaks": 0.5 * cross_entropy(speaks, batch["speaks"].float()),
        "azimuths": 8 * cross_entropy(azimuths, batch["azimuths"].float(), located),
    }
