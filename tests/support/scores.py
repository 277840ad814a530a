"""Tables of scores, and their evaluations."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.support.run import cli


def scored_patients(count=900):
    """Scores and times are rounded, so there are ties."""
    rng = np.random.default_rng(0)
    thyroid = rng.choice(["not_ht", "overt", "subclinical"], count, p=[0.8, 0.08, 0.12])
    risk = 1.6 * (thyroid == "overt") + 0.6 * (thyroid == "subclinical") + rng.normal(size=count)
    age = rng.integers(20, 90, count)
    dies, leaves = (
        rng.exponential(3000 / np.exp(0.4 * risk + 0.03 * (age - 55))),
        1500 * rng.random(count),
    )
    return pd.DataFrame(
        {
            "label": (thyroid != "not_ht").astype(int),
            "score": expit(risk - 1.5).round(2).clip(0.01, 0.99),
            "other_score": (risk + rng.normal(size=count)).round(1),
            "thyroid": thyroid,
            "age": age,
            "sex": rng.choice(["female", "male"], count),
            "death": (dies < leaves).astype(int),
            "death_days": np.minimum(dies, leaves).round(-1),
        }
    )


def evaluated(folder, table, *options, status=0):
    """The metrics, or the refusal."""
    file = folder / "scores.csv"
    file.write_text(table if isinstance(table, str) else table.to_csv(index=False))
    output = cli("evaluate", "--scores", file, "--out", folder, *options, status=status)
    return output if status else json.loads((folder / "metrics.json").read_text())
