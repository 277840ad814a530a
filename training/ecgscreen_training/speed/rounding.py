"""Rounds a layer's weights to integers so that its outputs change least."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, inv

# Seven bits: without VNNI, a CPU adds two byte products in 16 bits, and eight would overflow.
LARGEST_WEIGHT = 63
DAMPING = 0.01

Doubles = NDArray[np.float64]


def round_weights(weights: Doubles, covariance: Doubles) -> tuple[NDArray[np.int8], Doubles]:
    """Integers, and a step for each output. `weights` is outputs × inputs.

    Inputs are correlated, so the weights not yet rounded can make up for each one's error
    (Frantar et al. 2023, GPTQ).
    """
    steps = np.maximum(np.abs(weights).max(axis=1), 1e-20) / LARGEST_WEIGHT
    order = np.argsort(-covariance.diagonal(), kind="stable")
    damping = (DAMPING * covariance.diagonal().mean() + 1e-6) * np.eye(len(order))
    spread = cholesky(inv(covariance[np.ix_(order, order)] + damping))
    wanted = (weights / steps[:, None]).T[order]
    errors, rounded = np.zeros_like(wanted), np.empty(weights.shape, np.int8)
    for turn, column in enumerate(order):
        corrected = wanted[turn] - spread[:turn, turn] @ errors[:turn]
        rounded[:, column] = np.rint(corrected).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        errors[turn] = (corrected - rounded[:, column]) / spread[turn, turn]
    return rounded, steps
