"""The hyperthyroidism network: one trunk for every lead, then attention over the leads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.ht_trunks import Trunk, compact_trunk, lin_trunk

LEADS = 12
WINDOW = 4096
ATTENTION_WIDTH = 8


@dataclass(frozen=True)
class Size:
    trunk: Callable[[], Trunk]
    two_windows: bool
    """It is served as the mean of the first and last window, or else in one pass over all."""


SIZES = {
    "published": Size(partial(lin_trunk, 16, 2, (3, 3, 6, 6, 3, 3)), two_windows=True),
    "compact": Size(compact_trunk, two_windows=False),
    "tiny": Size(partial(lin_trunk, 4, 4, (1, 1, 1, 1, 1, 1)), two_windows=True),
}


class HtNetwork(Network):
    outputs = ("score", "lead_scores", "lead_attention")

    def __init__(self, size: str) -> None:
        super().__init__()
        self.two_windows = SIZES[size].two_windows
        trunk, width = SIZES[size].trunk()
        self.scale = nn.BatchNorm1d(LEADS, affine=False)
        self.shift = nn.Parameter(torch.zeros(LEADS, 1))
        self.trunk = trunk
        # One group per lead gives each lead dense layers of its own.
        self.lead_logit = nn.Conv1d(LEADS * width, LEADS, 1, groups=LEADS)
        self.attention = nn.Sequential(
            nn.Conv1d(LEADS * width, LEADS * ATTENTION_WIDTH, 1, groups=LEADS, bias=False),
            nn.BatchNorm1d(LEADS * ATTENTION_WIDTH),
            nn.ReLU(),
            nn.Conv1d(LEADS * ATTENTION_WIDTH, LEADS, 1, groups=LEADS),
        )

    def _score_windows(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        by_lead = self.trunk((self.scale(windows) + self.shift).unsqueeze(1)).mean(dim=3)
        features = by_lead.transpose(1, 2).reshape(-1, self.lead_logit.in_channels, 1)
        # In half precision a sigmoid soon rounds to 1, and its gradient to 0.
        lead_scores = self.lead_logit(features).squeeze(2).float().sigmoid()
        attention = self.attention(features).squeeze(2).float().softmax(dim=1)
        return (lead_scores * attention).sum(dim=1, keepdim=True), lead_scores, attention

    def forward(self, microvolts: Tensor) -> tuple[Tensor, ...]:
        if not self.two_windows:
            return self._score_windows(microvolts)
        windows = torch.stack([microvolts[..., :WINDOW], microvolts[..., -WINDOW:]], dim=1)
        outputs = self._score_windows(windows.reshape(-1, LEADS, WINDOW))
        return tuple(each.reshape(-1, 2, each.shape[1]).mean(dim=1) for each in outputs)

    def training_score(self, microvolts: Tensor) -> Tensor:
        starts = torch.randint(microvolts.shape[2] - WINDOW + 1, (len(microvolts),)).tolist()
        crops = [ecg[:, at : at + WINDOW] for ecg, at in zip(microvolts, starts, strict=True)]
        return self._score_windows(torch.stack(crops))[0]
