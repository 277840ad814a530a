"""From labelled scores to the figures of an evaluation."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from ecgscreen_serving.card import OperatingPoint
from ecgscreen_training.cohort.splits import EXTERNAL, TEST, VALIDATION
from ecgscreen_training.cohort.stored import check_both_classes
from ecgscreen_training.cohort.tables import named_sets
from ecgscreen_training.evaluation import groups
from ecgscreen_training.evaluation.calibration import measure_calibration
from ecgscreen_training.evaluation.curves import spread_indices
from ecgscreen_training.evaluation.delong import Labels, Scores, auc_with_interval
from ecgscreen_training.evaluation.delong import paired_difference as paired
from ecgscreen_training.evaluation.survival import outcomes

CURVE_POINTS = 400
BASELINE = "baseline: "
"""What the column of a baseline's scores starts with."""

Metrics = dict[str, Any]


def judged_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The test sets; failing any, the validation set."""
    held_out = rows[rows.split.isin([TEST, EXTERNAL])]
    judged = rows[rows.split == VALIDATION] if held_out.empty else held_out
    check_both_classes(judged.label, "The set to evaluate on")
    return judged


def analyse(rows: pd.DataFrame, threshold: float, points: Sequence[OperatingPoint]) -> Metrics:
    """The first set's figures are at the top level, and the other sites' under `external`."""
    sets = [
        {"evaluated_on": name} | _analyse_set(members, threshold, points)
        for name, members in named_sets(rows)
    ]
    usable = [each for each in sets if each["auc"] is not None]
    main = usable[0] if usable else {"evaluated_on": "all"} | _analyse_set(rows, threshold, points)
    if "site" in rows:
        # Sites are compared across the sets, as each external one is a set of its own.
        sites = _subgroups(rows[["label", "score", "site"]], threshold)
        main["subgroups"] = [*main["subgroups"], *sites]
    return main | {"threshold": threshold, "external": [each for each in sets if each is not main]}


def _analyse_set(rows: pd.DataFrame, threshold: float, points: Sequence[OperatingPoint]) -> Metrics:
    figures = _figures(rows, threshold)
    if figures["auc"] is None:
        return figures
    labels, scores = _columns(rows)
    figures |= {
        "average_precision": float(average_precision_score(labels, scores)),
        "calibration": measure_calibration(labels, scores),
        "operating_points": [
            {"rule": point.rule, "threshold": point.threshold}
            | _at_threshold(labels, scores >= point.threshold)
            for point in points
        ],
        "kinds": {name: _figures(its, threshold) for name, its in groups.kinds_of_case(rows)},
        "subgroups": _subgroups(rows.drop(columns="site", errors="ignore"), threshold),
        "outcomes": outcomes(rows, threshold),
        "curves": {"roc": _roc(labels, scores), "precision_recall": _precision(labels, scores)},
    }
    figures["baselines"] = {
        name.removeprefix(BASELINE): _beside(labels, scores, rows[name].to_numpy(float))
        for name in rows
        if name.startswith(BASELINE)
    }
    if "other_score" in rows:
        other = rows.other_score.to_numpy(float)
        figures["comparison"] = _beside(labels, scores, other)
        figures["curves"]["other_roc"] = _roc(labels, other)
    return figures


def _beside(labels: Labels, scores: Scores, other: Scores) -> Metrics:
    return auc_with_interval(labels, other) | paired(labels, scores, other)


def _columns(rows: pd.DataFrame) -> tuple[Labels, Scores]:
    return rows.label.to_numpy(bool), rows.score.to_numpy(float)


def _subgroups(rows: pd.DataFrame, threshold: float) -> list[Metrics]:
    return [
        {"trait": trait, "level": level} | _figures(members, threshold)
        for trait, level, members in groups.subgroups(rows)
    ]


def _figures(rows: pd.DataFrame, threshold: float) -> Metrics:
    labels, scores = _columns(rows)
    cases, controls = int(labels.sum()), int((~labels).sum())
    return {
        **auc_with_interval(labels, scores),
        "cases": cases,
        "controls": controls,
        "small": min(cases, controls) < groups.SMALL_GROUP,
        **_at_threshold(labels, scores >= threshold),
    }


def _at_threshold(labels: Labels, positive: Labels) -> dict[str, float | None]:
    def share(members: Labels) -> float | None:
        return float(members.mean()) if len(members) else None

    either = int(labels.sum() + positive.sum())
    return {
        "sensitivity": share(positive[labels]),
        "specificity": share(~positive[~labels]),
        "ppv": share(labels[positive]),
        "npv": share(~labels[~positive]),
        "f1": 2 * int((labels & positive).sum()) / either if either else None,
        "flagged": share(positive),
    }


def _thinned(x: Scores, y: Scores) -> dict[str, list[float]]:
    kept = spread_indices(len(x), CURVE_POINTS)
    return {"x": x[kept].round(4).tolist(), "y": y[kept].round(4).tolist()}


def _roc(labels: Labels, scores: Scores) -> dict[str, list[float]]:
    return _thinned(*roc_curve(labels, scores)[:2])


def _precision(labels: Labels, scores: Scores) -> dict[str, list[float]]:
    precision, recall, _ = precision_recall_curve(labels, scores, drop_intermediate=True)
    return _thinned(recall[:-1], precision[:-1])
