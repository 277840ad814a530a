"""Layers over time that keep channels last in memory, where CPUs and GPUs convolve fastest.

Torch has that layout only for images, so tensors here are batch × channels × leads × time, and
kernels are one lead high. Weights keep the shapes of one-dimensional layers, as bundles store them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Conv1d):
    def forward(self, x: Tensor) -> Tensor:
        # A kernel in this layout gives an output in it, whatever the input's.
        kernel = self.weight.unsqueeze(2).to(memory_format=torch.channels_last)
        padding = (0, int(self.padding[0]))
        return functional.conv2d(x, kernel, self.bias, (1, self.stride[0]), padding)


def conv_unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        Conv(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
