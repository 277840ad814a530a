"""What each size of the HT network runs on each lead alone."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgscreen_training.networks.layers import Conv, conv_unit

NARROWEST = 4
COMPACT_WIDTHS = (16, 16, 32, 48, 64, 96)

Trunk = tuple[nn.Sequential, int]
"""The layers, and how many features they give."""


def _bottleneck(width: int, stride: int) -> nn.Sequential:
    narrow = max(width // 4, NARROWEST)
    return nn.Sequential(
        conv_unit(width, narrow), conv_unit(narrow, narrow, 3, stride), conv_unit(narrow, width)
    )


class PoolModule(nn.Module):
    """Halves time and doubles width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _bottleneck(width, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.branch(x), functional.avg_pool2d(x, (1, 2))], dim=1)


class ResidualModule(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _bottleneck(width, stride=1)
        self.excite = nn.Sequential(
            Conv(width, width // 4, 1), nn.ReLU(), Conv(width // 4, width, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = self.branch(x)
        gate: Tensor = self.excite(branch.mean(dim=3, keepdim=True))
        return torch.addcmul(x, branch, gate)


def lin_trunk(width: int, stride: int, residuals_per_stage: Sequence[int]) -> Trunk:
    """Of Lin et al. 2024, laid out as its authors released it. `width` is the stem's."""
    layers: list[nn.Module] = [conv_unit(1, width, 11, stride)]
    for residuals in residuals_per_stage:
        layers.append(PoolModule(width))
        width *= 2
        layers.extend(ResidualModule(width) for _ in range(residuals))
    return nn.Sequential(*layers), width


class CompactStage(nn.Module):
    """Halves time."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow = conv_unit(inputs, width, 5, stride=2)
        self.branch = conv_unit(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        halved: Tensor = self.narrow(x)
        return torch.add(halved, self.branch(halved))


def compact_trunk() -> Trunk:
    """Few, dense convolutions and no gates, so that a CPU spends its time multiplying.

    Each feature sees 4 s: enough beats to tell a rhythm by.
    """
    stages = (CompactStage(*widths) for widths in pairwise(COMPACT_WIDTHS))
    return nn.Sequential(conv_unit(1, COMPACT_WIDTHS[0], 17, stride=8), *stages), COMPACT_WIDTHS[-1]
