"""The networks as one would first write them: one-dimensional layers, and leads in the batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.ht_trunks import CompactStage, PoolModule, ResidualModule
from ecgscreen_training.networks.layers import Conv
from ecgscreen_training.networks.pd import SLOPE, Block


class _PlainTrunk(nn.Module):
    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, image: Tensor) -> Tensor:
        ecgs, channels, leads, samples = image.shape
        features = _run(self.trunk, image.reshape(-1, channels, samples))
        return features.reshape(ecgs, leads, *features.shape[1:]).transpose(1, 2)


def _run(layer: nn.Module, x: Tensor) -> Tensor:
    match layer:
        case nn.Sequential():
            for each in layer:
                x = _run(each, x)
            return x
        case Conv():
            return nn.Conv1d.forward(layer, x)
        case nn.BatchNorm2d():
            running = (layer.running_mean, layer.running_var)
            return functional.batch_norm(x, *running, layer.weight, layer.bias, layer.training)
        case PoolModule():
            return torch.cat([_run(layer.branch, x), functional.avg_pool1d(x, 2)], dim=1)
        case ResidualModule():
            branch = _run(layer.branch, x)
            return x + branch * _run(layer.excite, branch.mean(dim=2, keepdim=True))
        case CompactStage():
            halved = _run(layer.narrow, x)
            return halved + _run(layer.branch, halved)
        case Block():
            padded = functional.pad(x, (0, 1)) if layer.strided else x
            summed = _run(layer.branch, padded) + _run(layer.shortcut, x)
            return _run(
                layer.finish[-1], functional.max_pool1d(functional.leaky_relu(summed, SLOPE), 2)
            )
    activated: Tensor = layer(x)
    return activated


def made_plain(network: Network) -> Network:
    """It keeps its weights and its scores."""
    network.trunk = nn.Sequential(_PlainTrunk(network.get_submodule("trunk")))
    return network
