"""What training and export need from a network."""

from torch import Tensor, nn


class Network(nn.Module):
    """`forward` is the served graph, windows and decimation included."""

    outputs: tuple[str, ...] = ("score",)

    def training_score(self, microvolts: Tensor) -> Tensor:
        """The score that training differentiates, where that differs from the served one."""
        score: Tensor = self(microvolts)[0]
        return score
