"""The paper's first three steps, which choose the parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from scipy.stats import chi2, rankdata

from ecgscreen_training.evaluation.delong import Labels, Scores

STRONG_CORRELATION = 0.9
SIGNIFICANT = float(chi2.ppf(0.95, 1))
MAX_ITERATIONS = 30

Columns = NDArray[np.bool_]


def wald_statistics(values: Scores, labels: Labels) -> Scores:
    """Of a logistic regression on each standardised column alone, by Newton's method."""
    columns = np.ascontiguousarray(values.T, float)
    intercept, slope = np.full(len(columns), logit(labels.mean())), np.zeros(len(columns))
    wald, moving = np.zeros(len(columns)), np.flatnonzero(np.ptp(columns, axis=1) > 0)
    for _ in range(MAX_ITERATIONS):
        x = columns[moving]
        risk = expit(intercept[moving, None] + slope[moving, None] * x)
        weights, residuals = risk * (1 - risk), labels - risk
        total = weights.sum(1) + 1e-12
        centre = np.einsum("cn,cn->c", weights, x) / total
        x -= centre[:, None]
        information = np.einsum("cn,cn,cn->c", weights, x, x) + 1e-12
        step = np.einsum("cn,cn->c", residuals, x) / information
        wald[moving] = slope[moving] ** 2 * information
        shift = residuals.sum(1) / total - centre * step
        # With few deaths, a whole step can overshoot.
        size = np.maximum(np.abs(step), np.abs(shift))
        slope[moving] += step / np.maximum(size, 1)
        intercept[moving] += shift / np.maximum(size, 1)
        if not len(moving := moving[size > 1e-6]):
            break
    return wald


def without_stronger_twin(values: Scores, wald: Scores) -> Columns:
    """A column goes if Spearman's correlation, of either sign, ties it to a stronger one."""
    ranks = rankdata(values, axis=0)
    ranks -= ranks.mean(0)
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-12
    twins = np.abs(ranks.T @ ranks) >= STRONG_CORRELATION
    place = rankdata(-wald, "ordinal")
    return np.asarray(~(twins & (place < place[:, None])).any(1))


@dataclass(frozen=True)
class Choice:
    wald: Scores
    pruned: Columns
    chosen: Columns

    @classmethod
    def by(cls, values: Scores, labels: Labels) -> Self:
        """Where none is significant, the strongest stands in, so that every fold has a model."""
        wald = wald_statistics(values, labels)
        pruned = without_stronger_twin(values, wald) & (np.ptp(values, axis=0) > 0)
        chosen = pruned & (wald > SIGNIFICANT)
        chosen[wald.argmax()] = True
        return cls(wald, pruned, chosen)
