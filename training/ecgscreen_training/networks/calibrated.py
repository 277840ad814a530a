"""A network whose score is a calibrated probability."""

from torch import Tensor

from ecgscreen_serving.card import Calibration
from ecgscreen_training.evaluation.calibration import EDGE
from ecgscreen_training.networks.base import Network


class Calibrated(Network):
    def __init__(self, network: Network, calibration: Calibration) -> None:
        super().__init__()
        self.network, self.calibration, self.outputs = network, calibration, network.outputs

    def forward(self, microvolts: Tensor) -> tuple[Tensor, ...]:
        score, *others = self.network(microvolts)
        score = score.clamp(EDGE, 1 - EDGE)
        logit = score.log() - (1 - score).log()
        return (self.calibration.slope * logit + self.calibration.intercept).sigmoid(), *others
