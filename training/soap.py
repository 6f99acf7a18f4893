"""SOAP: Adam in the eigenbasis of each matrix's gradients (Vyas and others, ICLR 2025)."""

import torch
from torch import Tensor, nn

_MOMENTUM, _MEMORY, _DECAY, _PERIOD = 0.93, 0.99, 0.02, 25


class Soap:
    """Its whole `state` is named tensors, so that a checkpoint needs no pickle."""

    def __init__(self, network: nn.Module) -> None:
        self._parameters = dict(network.named_parameters())
        self.state: dict[str, Tensor] = {}
        for name, value in self._parameters.items():
            self.state |= {f"{name}/{part}": torch.zeros_like(value) for part in ("mean", "square")}
            for axis, size in enumerate(value.shape if value.ndim == 2 else ()):
                self.state[f"{name}/gram{axis}"] = torch.zeros(size, size)
                self.state[f"{name}/basis{axis}"] = torch.eye(size)

    @torch.no_grad()
    def step(self, count: int, rate: float) -> None:
        """Take step number `count`, from 1 up."""
        scale = rate * (1 - _MEMORY**count) ** 0.5 / (1 - _MOMENTUM**count)
        for name, value in self._parameters.items():
            gradient, square = value.grad, self.state[f"{name}/square"]
            assert gradient is not None
            mean = self.state[f"{name}/mean"].lerp_(gradient, 1 - _MOMENTUM)
            if value.ndim == 1:
                square.lerp_(gradient**2, 1 - _MEMORY)
                value -= scale * mean / (square.sqrt() + 1e-8)
                continue
            for axis, side in enumerate((gradient, gradient.T)):
                gram = self.state[f"{name}/gram{axis}"].lerp_(side @ side.T, 1 - _MEMORY)
                basis = self.state[f"{name}/basis{axis}"]
                if count == 1:
                    basis.copy_(torch.linalg.eigh(gram.double())[1].flip(1))
                elif count % _PERIOD == 0:  # one step of power iteration keeps the order
                    basis.copy_(torch.linalg.qr(gram @ basis + 1e-6 * gram.trace() * basis)[0])
            left, right = self.state[f"{name}/basis0"], self.state[f"{name}/basis1"]
            square.lerp_((left.T @ gradient @ right) ** 2, 1 - _MEMORY)
            update = left @ (left.T @ mean @ right / (square.sqrt() + 1e-8)) @ right.T
            value.mul_(1 - rate * _DECAY).sub_(scale * update)
