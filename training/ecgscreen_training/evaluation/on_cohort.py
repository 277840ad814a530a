"""Evaluates a bundle on a cohort."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from ecgscreen.archive.store import Archive
from ecgscreen.errors import SetupError
from ecgscreen_serving.bundle import Bundle, bundle_named, live_beside
from ecgscreen_serving.card import Card
from ecgscreen_serving.evidence import AMONG_TESTED
from ecgscreen_training.baselines.compare import Baselines, fit_baselines
from ecgscreen_training.cohort.seen import Seen, marks
from ecgscreen_training.cohort.splits import TEST, VALIDATION
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.evaluation.analysis import BASELINE, Metrics, analyse, judged_rows
from ecgscreen_training.evaluation.archived_scores import served_scores
from ecgscreen_training.evaluation.papers import PAPERS
from ecgscreen_training.evaluation.suitability import check_kind, check_unseen
from ecgscreen_training.evaluation.thresholds import DEFAULT_RULE
from ecgscreen_training.evaluation.tuning import threshold_fields, tuning_ids

PPV_POPULATIONS = {
    "tsh": AMONG_TESTED,
    "codes": "among tested patients (cases and their matched controls)",
    "table": "among tested patients (those in the table of labels)",
    "death": "among the cohort's patients",
}


def choose_model(bundles: Sequence[Bundle], cohort: Cohort, name: str | None) -> Bundle:
    """Unless named, the one that waits for its first promotion, or the only one."""
    if name:
        return bundle_named(bundles, name)
    alike = [each for each in bundles if each.card.model == cohort.manifest.model]
    new = [each for each in alike if each.card.status == "shadow" and not each.card.history]
    if len(choices := new or alike) != 1:
        names = ", ".join(each.card.name for each in choices) or "there is none"
        raise SetupError(f"Give --model the {cohort.manifest.model} model to evaluate: {names}.")
    return choices[0]


def evaluate_bundle(
    bundle: Bundle,
    bundles: Sequence[Bundle],
    against: str | None,
    cohort: Cohort,
    archive: Archive,
    with_baselines: bool,
) -> Metrics:
    """Unless `against` names another, it is compared with the live model."""
    card, manifest, rows = bundle.card, cohort.manifest, judged_rows(cohort.rows)
    held_out, notes = _is_held_out(bundle, cohort, rows), []
    other = bundle_named(bundles, against) if against else live_beside(bundles, card)
    if other and other != bundle:
        try:
            _is_held_out(other, cohort, rows)
        except SetupError:
            if against:
                raise
            notes.append(f"It is not compared with {other.card.name}, which saw these patients.")
        else:
            other_scores = served_scores(other, archive, list(rows.ecg_id))
            rows = rows.assign(other_score=rows.ecg_id.map(other_scores))
    eligible = cohort.eligible_ids(TEST) or cohort.eligible_ids(VALIDATION)
    # A model that was not trained here gets this site's operating points.
    tunable = not card.operating_points and cohort.split(VALIDATION).label.nunique() == 2
    ecg_ids = [*rows.ecg_id, *eligible, *(tuning_ids(cohort) if tunable else ())]
    scores = served_scores(bundle, archive, ecg_ids)
    points = card.operating_points
    if tunable:
        points = threshold_fields(cohort, scores, DEFAULT_RULE)["operating_points"]
    flagged = float((scores[eligible] >= card.threshold).mean()) if eligible else None
    per_day = manifest.eligible_per_day
    if not held_out:
        notes.append("It was tuned on these patients, which flatters it. Use a test set.")
    if manifest.labels == "table":
        notes.append("The labels are from a table that the site gave.")
    rows, baselines = rows.assign(score=rows.ecg_id.map(scores)), Baselines()
    if with_baselines:
        baselines = fit_baselines(cohort, archive, rows, partial(served_scores, bundle, archive))
    rows = rows.assign(**{BASELINE + name: its.scores for name, its in baselines.fitted.items()})
    metrics = analyse(rows, card.threshold, points)
    return (
        metrics
        | about(card, other if "other_score" in rows else None, cohort)
        | {
            "held_out": held_out,
            "baseline_importances": {
                name: its.importances for name, its in baselines.fitted.items()
            },
            "eligible_flagged": flagged,
            "alerts_per_day": None if flagged is None or per_day is None else flagged * per_day,
            "paper": None if manifest.labels == "table" else PAPERS[card.model],
            "notes": notes + baselines.notes,
        }
    )


def about(card: Card, other: Bundle | None, cohort: Cohort) -> Metrics:
    return {
        "model": card.model,
        "model_name": card.name,
        "other_model_name": other and other.card.name,
        "threshold_rule": card.threshold_rule or "its card's",
        "simulated": cohort.manifest.simulated,
        "demo": card.demo,
        "ppv_population": PPV_POPULATIONS[cohort.manifest.labels],
    }


def _is_held_out(bundle: Bundle, cohort: Cohort, rows: pd.DataFrame) -> bool:
    """Only a cohort without a test set may judge a model on the patients that tuned it."""
    seen = Seen.by(bundle.folder)
    check_kind(bundle.card, cohort)
    check_unseen(bundle.card, seen.fitted, rows)
    check_unseen(bundle.card, seen.tuned, rows[rows.split != VALIDATION])
    return seen.tuned.isdisjoint(marks(rows.patient))
