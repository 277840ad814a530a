"""The prodromal Parkinson's network of Karabayir et al. 2023, with Keras 2.2's arithmetic."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.layers import Conv

SLOPE = 0.1
BLOCKS = ((16, 1), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1))  # width, stride
LSTM_WIDTH = 128


def _batch_norm(width: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(width, eps=1e-3)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        # Both strided blocks see an even length, which Keras pads on the right only.
        self.strided = stride > 1
        self.branch = nn.Sequential(
            Conv(inputs, width, 3, stride, padding=0 if self.strided else 1),
            _batch_norm(width),
            nn.LeakyReLU(SLOPE, inplace=True),
            Conv(width, width, 3, padding=1),
            _batch_norm(width),
        )
        self.shortcut = nn.Identity() if stride == 1 else Conv(inputs, width, 1, stride)
        # The authors pool second, which gives the same for twice the work.
        self.finish = nn.Sequential(
            nn.MaxPool2d((1, 2)), nn.LeakyReLU(SLOPE, inplace=True), nn.Dropout(0.1)
        )

    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(x, (0, 1)) if self.strided else x
        y: Tensor = self.finish(self.branch(padded) + self.shortcut(x))
        return y


def _hard_sigmoid(x: Tensor) -> Tensor:
    return (0.2 * x + 0.5).clamp(0, 1)


class HardSigmoidLstm(nn.Module):
    """Returns the last state. Neither torch.nn.LSTM nor Hardsigmoid has these gates."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 4 * width)
        self.from_state = nn.Linear(width, 4 * width, bias=False)

    def forward(self, steps: Tensor) -> Tensor:
        state = cell = steps.new_zeros(steps.shape[0], self.from_state.in_features)
        for step in self.from_input(steps).unbind(dim=1):
            admit, keep, candidate, emit = (step + self.from_state(state)).chunk(4, dim=1)
            cell = _hard_sigmoid(keep) * cell + _hard_sigmoid(admit) * torch.tanh(candidate)
            state = _hard_sigmoid(emit) * torch.tanh(cell)
        return state


class PdNetwork(Network):
    def __init__(self) -> None:
        super().__init__()
        inputs = 16
        layers = [
            Conv(12, inputs, 3, padding=1),
            _batch_norm(inputs),
            nn.LeakyReLU(SLOPE, inplace=True),
        ]
        for width, stride in BLOCKS:
            layers.append(Block(inputs, width, stride))
            inputs = width
        self.trunk = nn.Sequential(*layers)
        self.lstm = HardSigmoidLstm(inputs, LSTM_WIDTH)
        self.classes = nn.Linear(LSTM_WIDTH, 2)

    def forward(self, microvolts: Tensor) -> tuple[Tensor, ...]:
        # The authors drop the first second and decimate without a filter.
        features = self.trunk(microvolts[..., None, 500::2]).squeeze(2)
        logits = self.classes(self.lstm(features.transpose(1, 2)))
        return (logits.float().softmax(dim=1)[:, 1:],)
