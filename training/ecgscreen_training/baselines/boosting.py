"""Fits one baseline with LightGBM."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import pandas as pd

NETWORK = "network's score"
MAX_TREES, PATIENCE, FOLDS = 1000, 30, 5
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_data_in_leaf": 5,
    "lambda_l2": 1,
    # With these, a run gives the same trees on any number of cores.
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Baseline:
    scores: pd.Series
    importances: dict[str, float]
    """Each feature's share of the gain, from the highest."""


def boosted(
    features: pd.DataFrame, labels: pd.Series, learn: pd.Series, stop: pd.Series | None
) -> Baseline:
    """The `stop` rows choose the number of trees; without any, folds of the `learn` rows do."""
    # LightGBM refuses some characters in names.
    plain = features.set_axis([f"f{number}" for number in range(features.shape[1])], axis=1)
    settings = SETTINGS | {"monotone_constraints": [int(name == NETWORK) for name in features]}
    stopping = [lightgbm.early_stopping(PATIENCE, verbose=False)]

    def data(rows: pd.Series) -> Any:
        return lightgbm.Dataset(plain[rows], labels[rows])

    if stop is None:
        losses = lightgbm.cv(settings, data(learn), MAX_TREES, nfold=FOLDS, callbacks=stopping)
        model = lightgbm.train(settings, data(learn), len(losses["valid binary_logloss-mean"]))
    else:
        model = lightgbm.train(settings, data(learn), MAX_TREES, [data(stop)], callbacks=stopping)
    gains = pd.Series(model.feature_importance("gain"), features.columns)
    shares = (gains[gains > 0] / gains.sum()).sort_values(ascending=False, kind="stable")
    return Baseline(pd.Series(model.predict(plain), features.index), shares.to_dict())
