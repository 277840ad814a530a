"""Evaluates a table of labels and scores, from any model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ecgscreen.errors import SetupError
from ecgscreen.formats import fields
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import Row, simplified
from ecgscreen.records.site import Site
from ecgscreen_serving.evidence import AMONG_TESTED
from ecgscreen_serving.inputs import read_strictly
from ecgscreen_training.cohort.labelled import read_class, read_split
from ecgscreen_training.cohort.splits import TEST, VALIDATION
from ecgscreen_training.cohort.stored import check_both_classes, check_splits_apart
from ecgscreen_training.evaluation.analysis import Metrics, analyse, judged_rows
from ecgscreen_training.evaluation.papers import PAPERS
from ecgscreen_training.evaluation.thresholds import DEFAULT_RULE, Rule, operating_points


def _optional(read: Callable[[Row, str], object]) -> Callable[[Row, str], object]:
    return lambda row, name: read(row, name) if row.text(name) else None


def _category(row: Row, name: str) -> str:
    return row.required(name).casefold()


_NUMBERS = ("age", "hours_apart", "horizon_years", "death_days", "heart_failure_days")
_OPTIONAL: dict[str, Callable[[Row, str], object]] = {
    "other_score": Row.signed_number,
    "split": lambda row, _: read_split(row),
    "patient_id": lambda row, name: row.site.key_of(row.identifier(name), row.text("site")),
    "sex": lambda row, name: fields.sex(row.text(name)),
    **dict.fromkeys(("race", "care_setting", "history", "site", "thyroid"), _optional(_category)),
    **dict.fromkeys(("severe", "death", "heart_failure"), _optional(Row.flag)),
    **dict.fromkeys(_NUMBERS, Row.optional_number),
    "hours_apart": _optional(Row.signed_number),
}


def _scored(row: Row) -> dict[str, Any]:
    cells = {name: _OPTIONAL[name](row, name) for name in row.cells if name in _OPTIONAL}
    if (kind := simplified(row.required("label"))) in ("overt", "subclinical"):
        cells.setdefault("thyroid", kind)
    return cells | {"label": read_class(row), "score": row.signed_number("score")}


SCORES = Layout(
    required=("label", "score"),
    optional=tuple(_OPTIONAL),
    dates=(),
    read=_scored,
    numbers=("score", "other_score", *_NUMBERS),
)


def read_scores(file: Path, site: Site) -> pd.DataFrame:
    rows = pd.DataFrame(read_strictly([file], SCORES, site)).rename(
        columns={"patient_id": "patient"}
    )
    if rows.empty:
        raise SetupError(f"{file} has no rows.")
    for name in {"split", "other_score"} & set(rows):
        if rows[name].isna().any():
            raise SetupError(f"{file}: {name} is missing in some rows.")
    if "split" not in rows:
        rows["split"] = TEST
    if "patient" in rows:
        check_splits_apart(rows)
    return rows


def evaluate_scores(
    rows: pd.DataFrame, threshold: float | Rule, model: str | None = None
) -> Metrics:
    """Rules choose on the validation rows, if there are any."""
    judged, validation = judged_rows(rows), rows[rows.split == VALIDATION]
    tuning = judged if validation.empty else validation
    check_both_classes(tuning.label, "The validation set")
    rule = threshold if isinstance(threshold, Rule) else DEFAULT_RULE
    points = operating_points(tuning.label.to_numpy(bool), tuning.score.to_numpy(float), rule)
    level = points[0].threshold if isinstance(threshold, Rule) else threshold
    same_rows = tuning.index.equals(judged.index)
    notes = []
    if same_rows:
        notes.append(
            "With no separate validation and test rows, each rule chose its threshold on the rows "
            "that it is judged on, which flatters it. The AUC is not affected."
        )
    if "patient" in judged and judged.patient.dropna().duplicated().any():
        notes.append("Some patients have several rows, so the intervals are too narrow.")
    return analyse(judged, level, points) | {
        "model": model,
        "model_name": None,
        "other_model_name": "other_score" if "other_score" in rows else None,
        "threshold_rule": str(threshold) if isinstance(threshold, Rule) else "given",
        "simulated": None,
        "held_out": not (same_rows and isinstance(threshold, Rule)),
        "ppv_population": AMONG_TESTED,
        "paper": PAPERS[model] if model else None,
        "papers": [] if model else list(PAPERS.values()),
        "notes": notes,
    }
