"""The published HT network alone on a GPU, against eager torch in float32. No Triton, no reader."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.plain import made_plain
from benchmarks.timing import report, side_by_side
from ecgscreen_training.demo import simulated_examples
from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.ht import HtNetwork

BATCHES = (1, 64)
WARM_UPS = 3


def measure() -> None:
    if not torch.cuda.is_available():
        print("  There is no GPU.")
        return
    torch.backends.cudnn.benchmark = True
    ecgs = torch.from_numpy(simulated_examples("ht", max(BATCHES), seed=0)[0]).float()
    network = HtNetwork("published").cuda()
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([ecgs[:8].cuda()], network)
        plain = made_plain(copy.deepcopy(network.eval()))
        for count in BATCHES:
            _compare(network, plain, ecgs[:count])


def _compare(network: HtNetwork, plain: Network, ecgs: Tensor) -> None:
    def eager() -> Tensor:
        scores: Tensor = plain(ecgs.cuda())[0].cpu()
        return scores

    graphed = _graphed(network, ecgs.pin_memory())
    seconds = side_by_side(graphed, eager, rounds=30)
    moved = float((graphed() - eager()).abs().max())
    report(f"{len(ecgs)} at once, moving scores by {moved:.4f}", *(s / len(ecgs) for s in seconds))


def _graphed(network: HtNetwork, pinned: Tensor) -> Callable[[], Tensor]:
    """In float16, as one CUDA graph. The time includes both transfers."""
    given, graph = pinned.cuda(), torch.cuda.CUDAGraph()
    with torch.autocast("cuda", torch.float16, cache_enabled=False):
        for _ in range(WARM_UPS):
            network(given)
        with torch.cuda.graph(graph):
            scores: Tensor = network(given)[0]

    def run() -> Tensor:
        given.copy_(pinned, non_blocking=True)
        graph.replay()
        return scores.cpu()

    return run
