"""The AUC with DeLong's variance, from ranks, so in n log n time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm, rankdata

Labels = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]
Z95 = float(norm.ppf(0.975))


@dataclass(frozen=True)
class _Placements:
    """The share of the other class that each score is rightly ordered against."""

    cases: Scores
    controls: Scores

    @classmethod
    def of(cls, labels: Labels, scores: Scores) -> Self:
        ranks = rankdata(scores)
        below_case = ranks[labels] - rankdata(scores[labels])
        below_control = ranks[~labels] - rankdata(scores[~labels])
        return cls(below_case / len(below_control), 1 - below_control / len(below_case))

    @property
    def mean(self) -> float:
        return float(self.cases.mean())

    @property
    def error(self) -> float | None:
        if min(len(self.cases), len(self.controls)) < 2:
            return None
        return float(np.sqrt(sum(p.var(ddof=1) / len(p) for p in (self.cases, self.controls))))

    def interval(self, lowest: float) -> tuple[float | None, float | None]:
        if (error := self.error) is None:
            return None, None
        return max(self.mean - Z95 * error, lowest), min(self.mean + Z95 * error, 1.0)


def auc(labels: Labels, scores: Scores) -> float:
    return _Placements.of(labels, scores).mean


def auc_with_interval(labels: Labels, scores: Scores) -> dict[str, float | None]:
    """Nothing for one class alone, and no interval with one member of a class."""
    if labels.all() or not labels.any():
        return dict.fromkeys(("auc", "auc_low", "auc_high"))
    placements = _Placements.of(labels, scores)
    low, high = placements.interval(lowest=0.0)
    return {"auc": placements.mean, "auc_low": low, "auc_high": high}


def paired_difference(labels: Labels, scores: Scores, other: Scores) -> dict[str, float | None]:
    """The first AUC less the other, on the same ECGs."""
    one, two = _Placements.of(labels, scores), _Placements.of(labels, other)
    change = _Placements(one.cases - two.cases, one.controls - two.controls)
    low, high = change.interval(lowest=-1.0)
    p_value = None
    if (error := change.error) is not None:
        p_value = float(2 * norm.sf(abs(change.mean) / error) if error else change.mean == 0)
    return {
        "difference": change.mean,
        "difference_low": low,
        "difference_high": high,
        "p_value": p_value,
    }
