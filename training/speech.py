"""Train the speech model's networks on folders of speech and of other sounds.

    python -m training.speech --speech DIR... --noise DIR... --work DIR

Scenes are mixed as it goes, from seeds. Run the same command again to resume.
"""

import argparse
import importlib
from collections import Counter, deque
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from robobss_ros.atomic import replacing
from robobss_ros.speech.weights import FOLDER
from training.material import Clips
from training.networks import matrices
from training.soap import Soap

TASKS = {"detector": ("detection", 9500), "masker": ("masking", 20500)}
"""Each network's module here, and its steps."""
_RATE, _WARM_STEPS, _COOLING_SHARE = 4e-3, 60, 0.5
_KEPT_EXAMPLES, _FIRST_EXAMPLES = 500, 50
_SAVE_STEPS = 100


def _batch(
    kept: deque[dict[str, Tensor]], count: int, frames: int, rng: np.random.Generator
) -> dict[str, Tensor]:
    """(frames, count, ...) of each tensor. Many are cold starts, as when a talker is found."""
    cuts = []
    for index in rng.integers(len(kept), size=count):
        spare = len(kept[index]["features"]) - frames
        start = int(np.clip(rng.integers(-spare // 4, spare + spare // 8 + 1), 0, spare))
        cuts.append({name: value[start : start + frames] for name, value in kept[index].items()})
    return {name: torch.stack([cut[name] for cut in cuts], 1) for name in cuts[0]}


def _save(path: Path, *layers: np.ndarray, **named: np.ndarray) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, *layers, **named)


def train(name: str, arguments: argparse.Namespace) -> None:
    task = importlib.import_module(f"training.{TASKS[name][0]}")
    steps = arguments.steps or TASKS[name][1]
    speech, noise = Clips(arguments.speech), Clips(arguments.noise)
    torch.manual_seed(arguments.seed)
    network = task.network()
    optimiser = Soap(network)
    state = network.state_dict() | optimiser.state | {"step": torch.tensor(0)}
    checkpoint = arguments.work / f"{name}-checkpoint.npz"
    if checkpoint.exists():
        for key, value in np.load(checkpoint).items():
            state[key].copy_(torch.from_numpy(value))

    kept: deque[dict[str, Tensor]] = deque(maxlen=_KEPT_EXAMPLES)
    totals: Counter[str] = Counter()
    for step in range(int(state["step"]) + 1, steps + 1):
        rng = np.random.default_rng([arguments.seed, step])
        scenes = int(step / task.STEPS_PER_SCENE) - int((step - 1) / task.STEPS_PER_SCENE)
        while scenes > 0 or len(kept) < _FIRST_EXAMPLES:
            kept.extend(task.examples(network, speech, noise, rng))
            scenes -= 1
        with torch.autocast("cpu", torch.bfloat16):
            losses = task.losses(network, _batch(kept, task.EXAMPLES, task.FRAMES, rng))
        network.zero_grad()
        sum(losses.values()).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        cooling = (steps + 1 - step) / (_COOLING_SHARE * steps)
        optimiser.step(step, _RATE * min(step / _WARM_STEPS, 1, cooling))
        totals.update({key: loss.item() / _SAVE_STEPS for key, loss in losses.items()})
        if step % _SAVE_STEPS == 0 or step == steps:
            state["step"].fill_(step)
            _save(checkpoint, **{key: value.numpy() for key, value in state.items()})
            _save(arguments.output / f"{name}.npz", *map(np.float16, matrices(network)))
            print(name, step, *(f"{key} {mean:.3f}" for key, mean in totals.items()), flush=True)
            totals.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument("--work", type=Path, required=True, help="the folder for checkpoints")
    parser.add_argument("--output", type=Path, default=FOLDER, help="the folder for the weights")
    parser.add_argument("--only", choices=TASKS, help="train one network, not both")
    parser.add_argument("--steps", type=int, help="in place of each network's own number")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the layers are too small to share out
    torch.set_flush_denormal(True)
    for folder in (arguments.work, arguments.output):
        folder.mkdir(parents=True, exist_ok=True)
    for name in [arguments.only] if arguments.only else TASKS:
        train(name, arguments)


if __name__ == "__main__":
    main()
