"""Sets a model's threshold on a cohort's validation patients."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from ecgscreen.archive.store import Archive
from ecgscreen_serving.bundle import CARD_FILE, Bundle, write_bundle
from ecgscreen_serving.card import Description, FormCheck
from ecgscreen_serving.engine import INT8_FILE
from ecgscreen_serving.evidence import EVALUATION_FILE
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.cohort.splits import VALIDATION
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.evaluation.archived_scores import exact_scores
from ecgscreen_training.evaluation.suitability import check_kind, check_unseen
from ecgscreen_training.evaluation.thresholds import Rule, operating_points
from ecgscreen_training.speed.forms import Trial, fast_forms

FEWEST_ELIGIBLE = 20


def tuning_ids(cohort: Cohort) -> list[str]:
    return [*cohort.split(VALIDATION).ecg_id, *cohort.eligible_ids(VALIDATION)]


def threshold_fields(cohort: Cohort, scores: pd.Series, rule: Rule) -> dict[str, Any]:
    """For the card, from the scores of `tuning_ids`."""
    rows, eligible = cohort.split(VALIDATION), cohort.eligible_ids(VALIDATION)
    if len(eligible) < FEWEST_ELIGIBLE:
        eligible, population = list(rows.ecg_id), "labelled"
    else:
        population = "eligible"
    points = operating_points(
        rows.label.to_numpy(), scores[rows.ecg_id].to_numpy(), rule, scores[eligible].to_numpy()
    )
    basis = f"{len(eligible)} {population}" if rule.kind == "flag" else f"{len(rows)} labelled"
    return {
        "threshold": points[0].threshold,
        "threshold_rule": f"{rule}, on {basis} ECGs of validation patients",
        "operating_points": points,
    }


def with_new_threshold(
    bundle: Bundle, cohort: Cohort, archive: Archive, rule: Rule, models: Path
) -> Bundle:
    """A new shadow bundle with the same weights. Its fast forms are checked at its threshold."""
    seen, validation = Seen.by(bundle.folder), cohort.split(VALIDATION)
    check_kind(bundle.card, cohort)
    cohort.check_size(VALIDATION)
    check_unseen(bundle.card, seen.fitted, validation)
    scores = exact_scores(bundle, archive, tuning_ids(cohort))
    changes = threshold_fields(cohort, scores, rule) | {
        "status": "shadow",
        "demo": bundle.card.demo or cohort.manifest.simulated,
    }

    description = Description(**dict(bundle.card) | changes)

    def fill(folder: Path) -> tuple[FormCheck, ...]:
        for file in bundle.folder.glob("[!.]*.*"):
            if file.is_file() and file.name not in (CARD_FILE, EVALUATION_FILE, INT8_FILE):
                shutil.copyfile(file, folder / file.name)
        seen.plus(tuned=validation.patient).save(folder)
        if description.reduced_precision == "never":
            return ()
        return fast_forms(folder, description, Trial.of(cohort, archive, scores))

    return write_bundle(models, description, fill)
