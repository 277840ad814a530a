"""Turns scores into probabilities, and measures how true those are."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from ecgscreen_serving.card import Calibration
from ecgscreen_training.evaluation.delong import Labels, Scores

EDGE = 1e-6
# A model that has learnt nothing must keep its order, and scores that a threshold can part.
FLATTEST_SLOPE = 0.1
BINS = 10


def _logits(scores: Scores) -> Scores:
    return np.asarray(logit(scores.astype(float).clip(EDGE, 1 - EDGE)))


def _line(logits: Scores, targets: Scores) -> tuple[float, float]:
    """Logistic regression on targets from 0 to 1: each row counts in part as either class."""
    centre, spread = logits.mean(), logits.std() or 1
    x = np.tile((logits - centre) / spread, 2)[:, None]
    model = LogisticRegression(C=1e12, tol=1e-10, max_iter=200)
    model.fit(x, np.repeat([1, 0], len(logits)), np.concatenate([targets, 1 - targets]))
    slope = model.coef_[0, 0] / spread
    return float(slope), float(model.intercept_[0] - slope * centre)


def fit_calibration(labels: Labels, scores: Scores) -> Calibration:
    """Platt's method. Its softened targets keep a small, separable set from giving 0 and 1."""
    cases, controls = labels.sum(), (~labels).sum()
    targets, logits = (
        np.where(labels, (cases + 1) / (cases + 2), 1 / (controls + 2)),
        _logits(scores),
    )
    slope, intercept = _line(logits, targets)
    if slope < FLATTEST_SLOPE:
        slope = FLATTEST_SLOPE
        intercept = brentq(lambda at: (expit(slope * logits + at) - targets).mean(), -50, 50)
    return Calibration(slope=slope, intercept=intercept)


def calibrated(scores: Scores, calibration: Calibration) -> Scores:
    return np.asarray(expit(calibration.slope * _logits(scores) + calibration.intercept))


def measure_calibration(labels: Labels, scores: Scores) -> dict[str, Any] | None:
    """None for scores that are no probabilities. A true model has slope 1 and intercept 0."""
    if scores.min() < 0 or scores.max() > 1:
        return None
    logits = _logits(scores)
    # Where the classes do not overlap, the slope is infinite.
    overlap = logits[labels].min() < logits[~labels].max()
    overlap &= logits[~labels].min() < logits[labels].max()
    slope, intercept = _line(logits, labels.astype(float)) if overlap else (None, None)
    observed, predicted = calibration_curve(labels, scores, n_bins=BINS, strategy="quantile")
    return {
        "brier": float(brier_score_loss(labels, scores)),
        "slope": slope,
        "intercept": intercept,
        "mean_score": float(scores.mean()),
        "prevalence": float(labels.mean()),
        "predicted": predicted.tolist(),
        "observed": observed.tolist(),
    }
