"""The HT network as one would first write it: one-dimensional layers, and leads in the batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgscreen_training.networks.ht import HtNetwork
from ecgscreen_training.networks.ht_trunks import CompactStage, PoolModule, ResidualModule
from ecgscreen_training.networks.layers import Conv


class _PlainTrunk(nn.Module):
    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, image: Tensor) -> Tensor:
        ecgs, _, leads, samples = image.shape
        features = _run(self.trunk, image.reshape(-1, 1, samples))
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
    activated: Tensor = layer(x)
    return activated


def made_plain(network: HtNetwork) -> HtNetwork:
    """It keeps its weights and its scores."""
    network.trunk = nn.Sequential(_PlainTrunk(network.trunk))
    return network
