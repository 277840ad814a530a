"""The hyperthyroidism network of Lin et al. 2024, laid out as its authors released it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgscreen_training.networks.base import Network

LEADS = 12
WINDOW = 4096
ATTENTION_WIDTH = 8
NARROWEST = 4


@dataclass(frozen=True)
class Size:
    stem_width: int
    stem_stride: int
    residuals_per_stage: tuple[int, ...]


SIZES = {
    "published": Size(16, 2, (3, 3, 6, 6, 3, 3)),
    "tiny": Size(4, 4, (1, 1, 1, 1, 1, 1)),
}


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm1d(outputs),
        nn.ReLU(inplace=True),
    )


def _bottleneck(width: int, stride: int) -> nn.Sequential:
    narrow = max(width // 4, NARROWEST)
    return nn.Sequential(
        _conv(width, narrow), _conv(narrow, narrow, 3, stride), _conv(narrow, width)
    )


class PoolModule(nn.Module):
    """Halves time and doubles width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _bottleneck(width, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.branch(x), functional.avg_pool1d(x, 2)], dim=1)


class ResidualModule(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _bottleneck(width, stride=1)
        self.excite = nn.Sequential(
            nn.Conv1d(width, width // 4, 1),
            nn.ReLU(),
            nn.Conv1d(width // 4, width, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = self.branch(x)
        gate: Tensor = self.excite(branch.mean(dim=2, keepdim=True))
        return x + branch * gate


class HtNetwork(Network):
    outputs = ("score", "lead_scores", "lead_attention")

    def __init__(self, size: str) -> None:
        super().__init__()
        shape = SIZES[size]
        width = shape.stem_width
        layers: list[nn.Module] = [_conv(1, width, 11, shape.stem_stride)]
        for residuals in shape.residuals_per_stage:
            layers.append(PoolModule(width))
            width *= 2
            layers.extend(ResidualModule(width) for _ in range(residuals))
        self.scale = nn.BatchNorm1d(LEADS, affine=False)
        self.shift = nn.Parameter(torch.zeros(LEADS, 1))
        self.trunk = nn.Sequential(*layers)
        # One group per lead gives each lead dense layers of its own.
        self.lead_logit = nn.Conv1d(LEADS * width, LEADS, 1, groups=LEADS)
        self.attention = nn.Sequential(
            nn.Conv1d(LEADS * width, LEADS * ATTENTION_WIDTH, 1, groups=LEADS, bias=False),
            nn.BatchNorm1d(LEADS * ATTENTION_WIDTH),
            nn.ReLU(),
            nn.Conv1d(LEADS * ATTENTION_WIDTH, LEADS, 1, groups=LEADS),
        )

    def _score_windows(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        leads = (self.scale(windows) + self.shift).reshape(-1, 1, WINDOW)
        features = self.trunk(leads).mean(dim=2).reshape(-1, self.lead_logit.in_channels, 1)
        # In half precision a sigmoid soon rounds to 1, and its gradient to 0.
        lead_scores = self.lead_logit(features).squeeze(2).float().sigmoid()
        attention = self.attention(features).squeeze(2).float().softmax(dim=1)
        return (lead_scores * attention).sum(dim=1, keepdim=True), lead_scores, attention

    def forward(self, microvolts: Tensor) -> tuple[Tensor, ...]:
        windows = torch.stack([microvolts[..., :WINDOW], microvolts[..., -WINDOW:]], dim=1)
        outputs = self._score_windows(windows.reshape(-1, LEADS, WINDOW))
        return tuple(each.reshape(-1, 2, each.shape[1]).mean(dim=1) for each in outputs)

    def training_score(self, microvolts: Tensor) -> Tensor:
        starts = torch.randint(microvolts.shape[2] - WINDOW + 1, (len(microvolts),)).tolist()
        crops = [ecg[:, at : at + WINDOW] for ecg, at in zip(microvolts, starts, strict=True)]
        return self._score_windows(torch.stack(crops))[0]
