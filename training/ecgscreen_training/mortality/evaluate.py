"""Evaluates a mortality bundle on a cohort."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ecgscreen.errors import SetupError
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_serving.bundle import Bundle, bundle_named, live_beside
from ecgscreen_serving.card import SCORE_DECIMALS
from ecgscreen_serving.engine import Engine
from ecgscreen_training.cohort.mortality import labelled_for
from ecgscreen_training.cohort.seen import MARK_LENGTH, Seen
from ecgscreen_training.cohort.splits import EXTERNAL, TEST
from ecgscreen_training.cohort.stored import Cohort, check_both_classes
from ecgscreen_training.evaluation.analysis import Metrics, analyse
from ecgscreen_training.evaluation.on_cohort import about, choose_model
from ecgscreen_training.evaluation.papers import PAPERS
from ecgscreen_training.evaluation.suitability import check_kind, check_unseen
from ecgscreen_training.mortality.record import Folds

BY_FOLDS = (
    "Each patient that it learnt from has the score of the fold that held them out. The "
    "calibration and the threshold were fitted on those scores; the AUC does not depend on them."
)


def evaluate_mortality(
    cohort: Cohort, bundles: Sequence[Bundle], name: str | None, against: str | None
) -> tuple[Bundle, Metrics]:
    """On the test sets; failing any, on everyone. Unless named, the model of all-cause death."""
    all_cause = [each for each in bundles if each.card.size == "allcause"]
    bundle = choose_model(bundles if name else all_cause or bundles, cohort, name)
    card, held_out = bundle.card, cohort.split(TEST, EXTERNAL)
    check_kind(card, cohort)
    rows = labelled_for(cohort.rows.assign(split=TEST) if held_out.empty else held_out, card.size)
    check_both_classes(rows.label, "The set to evaluate on")
    scores, by_folds = _scores(bundle, rows)
    judged, notes = rows.drop(columns=list(PARAMETERS)).assign(score=scores), [BY_FOLDS] * by_folds
    other = bundle_named(bundles, against) if against else live_beside(bundles, card)
    if other and other != bundle:
        check_kind(other.card, cohort)
        try:
            judged["other_score"] = _scores(other, rows)[0]
        except SetupError:
            if against:
                raise
            notes.append(f"It is not compared with {other.card.name}, which saw these patients.")
    metrics = analyse(judged, card.threshold, card.operating_points)
    if held_out.empty:
        metrics["evaluated_on"] = "ten folds" if by_folds else "everyone"
    return bundle, metrics | about(card, other if "other_score" in judged else None, cohort) | {
        "held_out": True,
        "paper": PAPERS["mortality"],
        "cross_validation": Folds.of(bundle.folder).summary.model_dump(mode="json"),
        "notes": notes,
    }


def _scores(bundle: Bundle, rows: pd.DataFrame) -> tuple[pd.Series, bool]:
    """With whether any is a fold's, as no model is judged on what it has learnt."""
    scores = rows.ecg_id.str[:MARK_LENGTH].map(Folds.of(bundle.folder).scores).astype(float)
    new = scores.isna()
    check_unseen(bundle.card, Seen.by(bundle.folder).fitted, rows[new])
    parameters = rows.loc[new, list(PARAMETERS)].to_numpy(np.float32)
    scores[new] = Engine(bundle.folder).score(parameters).astype(float)
    return scores.round(SCORE_DECIMALS), not new.all()
