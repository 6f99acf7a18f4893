"""The two networks in PyTorch. `robobss_ros.speech` runs them a frame at a time."""

import numpy as np
import torch
from torch import Tensor, nn

from robobss_ros.speech.bands import BANDS, TOKENS
from robobss_ros.speech.detector import NEIGHBOURS
from robobss_ros.speech.layers import FULL_BAND, SUMMARY

_WIDTH, _ACROSS = BANDS // TOKENS, 16


def _over_time(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """Run an LSTM along the first axis of (frames, examples, rows, channels)."""
    return lstm(x.flatten(1, 2))[0].unflatten(1, x.shape[1:3])


class DualPath(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.across = nn.LSTM(channels, _ACROSS, batch_first=True, bidirectional=True)
        self.after_across = nn.Linear(2 * _ACROSS, channels)
        self.along = nn.LSTM(channels, channels)
        self.after_along = nn.Linear(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.after_across(self.across(x.flatten(0, 1))[0]).view(x.shape)
        return x + self.after_along(_over_time(self.along, x))


class Trunk(nn.Module):
    """From (frames, examples, features, BANDS) to tokens and the full-band LSTM's output."""

    def __init__(self, features: int, channels: int) -> None:
        super().__init__()
        self.encode = nn.Linear(features * _WIDTH, channels)
        self.positions = nn.Embedding(TOKENS, channels)
        self.first = DualPath(channels)
        self.summarise = nn.Linear(channels, SUMMARY)
        self.gather = nn.Linear(TOKENS * SUMMARY + BANDS, 64)
        self.full_band = nn.LSTM(64, FULL_BAND)
        self.scatter = nn.Linear(FULL_BAND, TOKENS * SUMMARY)
        self.expand = nn.Linear(SUMMARY, channels)
        self.second = DualPath(channels)
        nn.init.normal_(self.positions.weight, 0.1, 0.1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.encode(features.unflatten(3, (TOKENS, _WIDTH)).transpose(2, 3).flatten(3))
        x = self.first((x + self.positions.weight.to(x.dtype)).relu())
        whole = torch.cat([self.summarise(x).flatten(2), features[:, :, 0]], 2)
        context = self.full_band(self.gather(whole).relu())[0]
        x = x + self.expand(self.scatter(context).unflatten(2, (TOKENS, SUMMARY)))
        return self.second(x), context


def _mask_logits(terms: Tensor, features: Tensor) -> Tensor:
    offsets, slopes = terms[..., :_WIDTH], terms[..., _WIDTH:]
    tokens = features.unflatten(3, (TOKENS, _WIDTH))
    return (offsets + (slopes.transpose(2, 3)[..., None] * tokens).sum(2)).flatten(2)


class Masker(nn.Module):
    """Logits of one talker's two masks, and of whether they speak."""

    def __init__(self, features: int, channels: int) -> None:
        super().__init__()
        self.trunk = Trunk(features, channels)
        self.mask = nn.Linear(channels, _WIDTH + features)
        self.speaks = nn.Linear(FULL_BAND, 1)
        self.share = nn.Linear(channels, _WIDTH + features)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, context = self.trunk(features)
        mask, share = (_mask_logits(head(x), features).float() for head in (self.mask, self.share))
        return mask, share, self.speaks(context)[..., 0].float()


def _ring(x: Tensor) -> Tensor:
    """Each azimuth's channels, then its neighbours' and the highest of all azimuths."""
    around = [x.roll(-offset, 2) for offset in NEIGHBOURS]
    return torch.cat([x, *around, x.amax(2, keepdim=True).expand_as(x)], 3)


class Detector(nn.Module):
    """Logits of the mask of all speech, of whether anyone speaks, and of each azimuth."""

    def __init__(self, features: int, channels: int, votes: int, sections: int) -> None:
        super().__init__()
        self.sections = sections
        self.trunk = Trunk(features, channels)
        self.mask = nn.Linear(channels, _WIDTH + features)
        self.direct = nn.Linear(channels, _WIDTH + features)
        self.speaks = nn.Linear(FULL_BAND, 1)
        self.encode = nn.Linear(2 * sections * votes, channels)
        self.inform = nn.Linear(FULL_BAND, channels)
        self.before = nn.Linear(6 * channels, channels)
        self.along = nn.LSTM(channels, channels)
        self.after_along = nn.Linear(channels, channels)
        self.after = nn.Linear(6 * channels, channels)
        self.azimuth = nn.Linear(channels, 1)

    def forward(self, features: Tensor, votes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`votes` is (frames, examples, sections, azimuths, votes, bands of a section)."""
        x, context = self.trunk(features)
        logits = [_mask_logits(head(x), features) for head in (self.mask, self.direct)]
        masks = torch.stack(logits, 3).sigmoid().unflatten(2, (self.sections, -1))
        pooled = (votes.flatten(3, 4) @ (masks / 4)).unflatten(3, votes.shape[3:5])
        y = self.encode(pooled.transpose(2, 3).flatten(3)) + self.inform(context)[:, :, None]
        y = y.relu()
        y = y + self.before(_ring(y)).relu()
        y = y + self.after_along(_over_time(self.along, y))
        y = y + self.after(_ring(y)).relu()
        outputs = logits[0], self.speaks(context)[..., 0], self.azimuth(y)[..., 0]
        return outputs[0].float(), outputs[1].float(), outputs[2].float()


def matrices(network: nn.Module) -> list[np.ndarray]:
    """Each layer as (inputs + 1, outputs) with its bias last, in the order that they were made."""
    layers = []
    for module in network.modules():
        p = {name: value.detach().numpy() for name, value in module.named_parameters()}
        if isinstance(module, nn.Linear):
            layers.append(np.vstack([p["weight"].T, p["bias"]]))
        elif isinstance(module, nn.Embedding):
            layers.append(p["weight"].copy())
        elif isinstance(module, nn.LSTM):
            for way in ("l0", "l0_reverse")[: 1 + module.bidirectional]:
                bias = p[f"bias_ih_{way}"] + p[f"bias_hh_{way}"]
                layers.append(np.vstack([p[f"weight_ih_{way}"].T, bias]))
                layers.append(np.vstack([p[f"weight_hh_{way}"].T, 0 * bias]))
    return layers
