"""Later outcomes of flagged and other patients: Kaplan-Meier curves and Cox hazard ratios."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ecgscreen_training.evaluation.curves import spread_indices

OUTCOMES = ("death", "heart_failure")
FEWEST_EVENTS = 5
CURVE_POINTS = 200
DAYS_PER_YEAR = 365.25


def outcomes(rows: pd.DataFrame, threshold: float) -> dict[str, Any]:
    found = {}
    for name in OUTCOMES:
        if name in rows and f"{name}_days" in rows:
            followed = rows.dropna(subset=[name, f"{name}_days"])
            if not followed.empty:
                left_out = {"left_out": len(rows) - len(followed)}
                found[name] = left_out | _outcome(_frame(followed, name, threshold))
    return found


def _frame(rows: pd.DataFrame, name: str, threshold: float) -> pd.DataFrame:
    given = rows.reindex(columns=["age", "sex"])
    return pd.DataFrame(
        {
            "years": rows[f"{name}_days"].astype(float) / DAYS_PER_YEAR,
            "event": rows[name].astype(bool),
            "flagged": rows.score >= threshold,
            "age": given.age.astype(float),
            "sex": given.sex.map({"female": 0.0, "male": 1.0}),
        }
    )


def _outcome(frame: pd.DataFrame) -> dict[str, Any]:
    curves = {
        "flagged" if flagged else "not flagged": _kaplan_meier(members)
        for flagged, members in frame.groupby("flagged")
    }
    return {
        "patients": len(frame),
        "events": int(frame.event.sum()),
        **_cox(frame),
        "curves": curves,
    }


def _kaplan_meier(frame: pd.DataFrame) -> dict[str, Any]:
    from lifelines import KaplanMeierFitter  # Slow to import, and often not needed.

    fitted = KaplanMeierFitter().fit(frame.years, frame.event)
    times = fitted.timeline
    shown = spread_indices(len(times), CURVE_POINTS)
    low, high = np.sort(fitted.confidence_interval_cumulative_density_.to_numpy()[shown]).T
    return {
        "patients": len(frame),
        "events": int(frame.event.sum()),
        "years": times[shown].tolist(),
        "incidence": fitted.cumulative_density_.to_numpy()[shown, 0].tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
    }


def _cox(frame: pd.DataFrame) -> dict[str, Any]:
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError

    adjusted_for = [name for name in ("age", "sex") if frame[name].nunique() > 1]
    complete = frame[["years", "event", "flagged", *adjusted_for]].dropna()
    result = dict.fromkeys(("hazard_ratio", "low", "high", "p_value")) | {
        "adjusted_for": adjusted_for,
        "patients_adjusted": len(complete),
    }
    if complete.event.sum() < FEWEST_EVENTS or complete.flagged[complete.event].nunique() < 2:
        return result | {"why_none": "too few events"}
    try:
        with warnings.catch_warnings(action="ignore"):
            fitted = CoxPHFitter().fit(complete.astype(float), "years", "event")
    except ConvergenceError:
        return result | {"why_none": "the model does not converge"}
    columns = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    values = fitted.summary.loc["flagged", columns].to_numpy(float)
    if not np.isfinite(values).all():
        return result | {"why_none": "the model does not converge"}
    return result | dict(zip(("hazard_ratio", "low", "high", "p_value"), values, strict=True))
