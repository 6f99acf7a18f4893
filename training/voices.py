"""Train the speaker embedding, and calibrate its scores on speakers that were held out.

    python training/voices.py SPEECH... --noise FILE... -o WEIGHTS.npz

Each SPEECH folder is a corpus, with one folder of sound files per speaker. It needs PyTorch.
docs/persons.md names the data behind the weights that ship.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.optimize
import soundfile
import torch
from torch import nn
from torch.nn import functional

from robobss_ros.atomic import replacing
from robobss_ros.tracking import speaker_embedding as runtime
from robobss_ros.tracking.speaker_embedding import BANDS, FLOOR, HOP_SECONDS, LAYERS, mel_power

WARPS = (1.0, 0.85, 0.92, 1.08, 1.17)
"""Each warp of a speaker's frequencies counts as another speaker."""
CHANNELS, WIDE, DIMENSIONS = 128, 256, 64
BATCH, FRAMES = 96, (32, 48, 64, 96, 128)
FEWEST = 200
"""Frames that a speaker must have."""
MARGIN, SCALE = 0.2, 24.0
SHARE, NARROWER = 0.4, 0.75
"""`log_ratio`'s share, and a factor on its fitted variance. The trials give a share near 0, but
people near one robot have a room, its noise and their words in common. Both were chosen on
dialogues of spoken commands, by people who are in neither corpus."""
HELD_OUT = 10
"""One speaker in this many calibrates the scores, and is not trained on."""


def read(paths: list[Path]) -> torch.Tensor:
    """The files' mel power, joined: (warps, frames, BANDS), each file at a mean of 1."""
    parts = [torch.zeros(len(WARPS), 0, BANDS).bfloat16()]
    for path in paths:
        audio, rate = soundfile.read(path, always_2d=True)
        if (power := mel_power(audio[:, 0], rate, WARPS)).size:
            parts.append(torch.from_numpy(power / power.mean()).bfloat16())
    return torch.cat(parts, 1)


def read_corpus(folder: Path) -> list[torch.Tensor]:
    speakers: dict[Path, list[Path]] = {}
    for path in sorted(folder.glob("*/**/*")):
        if path.suffix.lower() in (".wav", ".flac", ".ogg", ".opus"):
            speakers.setdefault(path.relative_to(folder).parents[-2], []).append(path)
    corpus = [power for paths in speakers.values() if (power := read(paths)).shape[1] >= FEWEST]
    if len(corpus) < 2 * HELD_OUT:
        raise SystemExit(
            f"{folder} needs {2 * HELD_OUT} or more folders, each with 4 s of one person's speech."
        )
    return corpus


def crop(power: torch.Tensor, frames: int, rng: np.random.Generator) -> torch.Tensor:
    """Two stretches from anywhere, so that a reader of one sentence is not known by its words."""
    starts = rng.integers(len(power) - frames // 2 + 1, size=2)
    return torch.cat([power[start : start + frames // 2] for start in starts])


def degrade(speech: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
    """What a room, other sounds and a separator do to (batch, frames, BANDS) mel power."""
    batch, frames, _ = speech.shape

    def uniform(low: float, high: float) -> torch.Tensor:
        return low + (high - low) * torch.rand(batch, 1, 1)

    def gain(decibels: torch.Tensor) -> torch.Tensor:
        return torch.exp(0.2303 * decibels)

    def ripple(times: int, bands: int) -> torch.Tensor:
        knots = torch.randn(batch, 1, times, bands)
        size = (frames if times > 1 else 1, BANDS)
        return functional.interpolate(knots, size, mode="bilinear", align_corners=True)[:, 0]

    def unit(power: torch.Tensor) -> torch.Tensor:
        return power / (power.mean((1, 2), keepdim=True) + 1e-12)

    speech = unit(speech.float())
    lag = (torch.arange(frames)[:, None] - torch.arange(frames)) * HOP_SECONDS
    tail = gain((-60 * lag.abs() / uniform(0.15, 0.7)).clamp(min=-100)) * (lag > 0)
    flutter = gain(3 * torch.randn(batch, frames, BANDS))
    speech = speech + unit(tail @ speech) * flutter * gain(uniform(-25, -3))
    others = (
        unit(speech.roll(1, 0)) * gain(uniform(-50, -10))
        + unit(noise.float() * gain(5 * ripple(1, 6))) * gain(uniform(-45, -8))
        + unit(flutter.flip(0) * gain(7 * ripple(1, 5))) * gain(uniform(-50, -14))
    )
    heard = speech + others
    heard = heard * (speech / heard + 1e-3) ** uniform(-1, 1.5).clamp(min=0)  # a Wiener mask
    colour = 2 * ripple(1, 4) + 1.5 * ripple(1, 12) + uniform(0, 2) * ripple(1, BANDS)
    colour = colour + uniform(0, 3) * ripple(frames // 6, 16)
    band = torch.arange(BANDS)
    low_cut = 3 * (uniform(-10, 7) - band).clamp(min=0)
    high_cut = 15 * (band - uniform(48, 240)).clamp(0, 6)
    return unit(heard * gain(colour - low_cut - high_cut))


class Layer(nn.Module):
    """An affine map and a batch norm, which `folded` makes one."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(self.linear(x.flatten(0, -2))).unflatten(0, x.shape[:-1])

    def folded(self) -> tuple[np.ndarray, np.ndarray]:
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        bias = self.norm.bias - gain * self.norm.running_mean
        return (self.linear.weight.T * gain).detach().numpy(), bias.detach().numpy()


class Network(nn.ModuleDict):
    """`SpeakerEmbedding.embed`, for batches."""

    def __init__(self, sample: torch.Tensor) -> None:
        """The input is whitened as `sample` needs: a voice's harmonics vary far less than its
        loudness does, and would be learnt last."""
        shapes = {
            name: (taps * (CHANNELS if k else BANDS), CHANNELS)
            for k, (name, (taps, _, _)) in enumerate(LAYERS.items())
        }
        shapes |= {"widen": (CHANNELS, WIDE), "attend": (CHANNELS, 1)}
        shapes |= {"output": (2 * WIDE, DIMENSIONS)}
        super().__init__({name: Layer(*shape) for name, shape in shapes.items()})
        values, vectors = torch.linalg.eigh(torch.log(sample + FLOOR).flatten(0, 1).T.cov())
        self.whiten = vectors * (values + values.median()).rsqrt() @ vectors.T

    def forward(self, power: torch.Tensor) -> torch.Tensor:
        x = torch.log(power + FLOOR) @ self.whiten
        for name, (taps, dilation, stride) in LAYERS.items():
            times = torch.arange(0, x.shape[1], stride)[:, None]
            times = (times + dilation * (torch.arange(taps) - taps // 2)).clamp(0, x.shape[1] - 1)
            context = x.index_select(1, times.flatten()).view(len(x), len(times), -1)
            y = self[name](context).relu()
            x = x + y if x.shape == y.shape else y
        attention = self["attend"](x).softmax(1).mT
        x = self["widen"](x).relu()
        mean = attention @ x
        deviation = (attention @ (x - mean).square() + 1e-4).sqrt()
        return functional.normalize(self["output"](torch.cat([mean, deviation], 2))[:, 0].float())


def train(
    speakers: list[torch.Tensor], noise: torch.Tensor, steps: int, rng: np.random.Generator
) -> Network:
    """Tell the speakers apart, by a softmax with an additive margin (Wang and others, 2018)."""

    def batch() -> tuple[torch.Tensor, torch.Tensor]:
        frames, labels = rng.choice(FRAMES), rng.integers(len(centres), size=BATCH)
        speech = [crop(speakers[k // len(WARPS)][k % len(WARPS)], frames, rng) for k in labels]
        sounds = [crop(noise[k % len(WARPS)], frames, rng) for k in range(BATCH)]
        return degrade(torch.stack(speech), torch.stack(sounds)), torch.from_numpy(labels)

    centres = nn.Parameter(0.03 * torch.randn(len(speakers) * len(WARPS), DIMENSIONS))
    network = Network(torch.cat([batch()[0] for _ in range(8)], 1))
    matrices = [p for p in network.parameters() if p.ndim == 2]
    others = [centres, *(p for p in network.parameters() if p.ndim < 2)]
    optimisers = [
        torch.optim.Muon(matrices, 4e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 4e-3, weight_decay=0.05, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda k: min((k + 1) / 50, 1 - k / steps))
        for each in optimisers
    ]
    for step in range(steps):
        power, target = batch()
        with torch.autocast("cpu", torch.bfloat16):
            embeddings = network(power)
        cosines = embeddings @ functional.normalize(centres).T
        cosines[torch.arange(BATCH), target] -= MARGIN * min(3 * step / steps, 1)
        loss = functional.cross_entropy(SCALE * cosines, target)
        loss.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.2f}", flush=True)
    return network.eval()


def calibrate(
    weights: Path, corpora: list[list[torch.Tensor]], noise: torch.Tensor
) -> dict[str, np.ndarray]:
    """Find the embeddings' centre, and fit `log_ratio` by logistic regression.

    A trial takes its sides from different halves of the speech, and its speakers from one corpus.
    """
    torch.manual_seed(0)
    model, rng = runtime.SpeakerEmbedding(weights), np.random.default_rng(0)

    def embed(speakers: list[torch.Tensor], half: int, frames: int) -> np.ndarray:
        speech = [crop(speaker[0].chunk(2)[half], frames, rng) for speaker in speakers]
        sounds = [crop(noise[0], frames, rng) for _ in speakers]
        heard = degrade(torch.stack(speech), torch.stack(sounds)).numpy()
        return np.array([model.embed(power) for power in heard])

    rounds = [(speakers, rng.choice([20, 32, 64, 128, 192], 2)) for speakers in corpora * 80]
    sides = [np.array([embed(s, *side) for side in enumerate(lengths)]) for s, lengths in rounds]
    centre, trials = np.hstack(sides).mean((0, 1)), []
    for pair, (speakers, lengths) in zip(sides, rounds, strict=True):
        a, b = (pair - centre) / np.linalg.norm(pair - centre, axis=2, keepdims=True)
        columns = np.broadcast_arrays(a @ b.T, np.eye(len(speakers)), *lengths)
        trials.append(np.reshape(columns, (4, -1)))
    cosine, same, *frames = np.hstack(trials)

    def ratios(calibration: np.ndarray) -> np.ndarray:
        precisions = [runtime.precision_of(n * HOP_SECONDS, calibration) for n in frames]
        return runtime.log_ratio(cosine, *precisions, calibration)

    def cost(calibration: np.ndarray) -> float:
        loss = np.logaddexp(0, (1 - 2 * same) * ratios(calibration))
        return (loss[same == 1].mean() + loss[same == 0].mean()) / np.log(4)

    bounds = [(0.1, 5), (0.01, 5), (-0.5, 0.5), (0.005, 1)]
    fit = scipy.optimize.minimize(cost, [0.3, 0.5, 0.1, 0.03], bounds=bounds)
    wrong = (ratios(fit.x) > 0) != same
    print(
        f"held out: Cllr {fit.fun:.2f} bits, {wrong[same == 1].mean():.1%} missed, "
        f"{wrong[same == 0].mean():.1%} confused; calibration {fit.x.round(3)}"
    )
    return {"centre": centre, "calibration": np.r_[fit.x[:2], SHARE, NARROWER * fit.x[3]]}


def save(network: Network, scoring: dict[str, np.ndarray], path: Path) -> None:
    """Weights take 8 bits, with a scale for each output."""
    arrays = dict(scoring)
    for name, layer in network.items():
        weights, arrays[f"{name}_bias"] = layer.folded()
        if name == "input":
            weights = np.vstack(network.whiten.numpy() @ weights.reshape(-1, BANDS, CHANNELS))
        scale = arrays[f"{name}_scale"] = np.abs(weights).max(0) / 127 + np.float32(1e-12)
        arrays[name] = np.rint(weights / scale).astype(np.int8)
    with replacing(path) as temporary:
        np.savez_compressed(temporary, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path, nargs="+", help="a folder of speakers' folders")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, help="files without speech")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=15000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)
    corpora, noise = [read_corpus(folder) for folder in options.speech], read(options.noise)
    if noise.shape[1] < FEWEST:
        raise SystemExit("--noise needs 4 s of sound or more.")
    speakers = [s for corpus in corpora for k, s in enumerate(corpus) if k % HELD_OUT]
    print(f"{len(speakers)} of {sum(map(len, corpora))} speakers are trained on", flush=True)
    network = train(speakers, noise, options.steps, rng)
    held_out = [corpus[::HELD_OUT] for corpus in corpora]
    save(network, {"centre": np.zeros(DIMENSIONS), "calibration": np.ones(4)}, options.output)
    save(network, calibrate(options.output, held_out, noise), options.output)


if __name__ == "__main__":
    main()
