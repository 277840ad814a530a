"""The paper's fourth step: a support vector machine, and how much each parameter matters to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.svm import LinearSVC

from ecgscreen_training.evaluation.delong import Labels, Scores, auc
from ecgscreen_training.mortality.selection import Columns

FURTHEST_SD = 5.0
"""One wild measurement must not decide a score."""
PERMUTATIONS = 3


@dataclass(frozen=True)
class Scaling:
    median: Scores
    mean: Scores
    sd: Scores

    @classmethod
    def of(cls, parameters: Scores) -> Self:
        missing = np.isnan(parameters)
        median = np.nanmedian(np.where(missing.all(0), 0, parameters).astype(float), axis=0)
        filled = np.where(missing, median, parameters)
        return cls(median, filled.mean(0), np.where(np.ptp(filled, axis=0), filled.std(0), 1))

    def __call__(self, parameters: Scores) -> Scores:
        filled = np.where(np.isnan(parameters), self.median, parameters)
        return np.asarray(((filled - self.mean) / self.sd).clip(-FURTHEST_SD, FURTHEST_SD))


@dataclass(frozen=True)
class Svm:
    weights: Scores
    """Zero for a parameter that was not chosen."""
    bias: float

    @classmethod
    def fitted(cls, values: Scores, labels: Labels, chosen: Columns) -> Self:
        """Nothing is tuned: there are too few deaths to spare any for that.

        Each class weighs as much as the smaller, and C is one over a row's mean square length.
        """
        counts = np.bincount(labels)
        weights = dict(enumerate(counts.min() / counts))
        svm = LinearSVC(C=1 / chosen.sum(), class_weight=weights, dual=False)
        svm.fit(values[:, chosen], labels.astype(int))
        every = np.zeros(len(chosen))
        every[chosen] = svm.coef_[0]
        return cls(every, float(svm.intercept_[0]))

    def __call__(self, values: Scores) -> Scores:
        return np.asarray(values @ self.weights + self.bias)

    def importances(self, values: Scores, labels: Labels, rng: np.random.Generator) -> Scores:
        """How far the c-statistic falls when each parameter is shuffled."""
        margins, falls = self(values), np.zeros(len(self.weights))
        whole = auc(labels, margins)
        for column in np.flatnonzero(self.weights):
            share = self.weights[column] * values[:, column]
            shuffled = (margins - share + rng.permutation(share) for _ in range(PERMUTATIONS))
            falls[column] = whole - np.mean([auc(labels, each) for each in shuffled])
        return falls
