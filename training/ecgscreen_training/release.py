"""Calibrates a trained network, sets its threshold, and writes it as a shadow bundle."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from ecgscreen.archive.store import Archive
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.card import MEANINGLESS, SCORE_DECIMALS, Description
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.cohort.splits import TRAINING, VALIDATION
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.evaluation.archived_scores import score_archived
from ecgscreen_training.evaluation.calibration import calibrated, fit_calibration
from ecgscreen_training.evaluation.thresholds import Rule
from ecgscreen_training.evaluation.tuning import threshold_fields, tuning_ids
from ecgscreen_training.export import export_bundle
from ecgscreen_training.loop import predict
from ecgscreen_training.networks.base import Network
from ecgscreen_training.pd_import import LICENCE
from ecgscreen_training.speed.forms import Trial

LABELLED_BY = {"tsh": "TSH", "codes": "diagnosis codes", "table": "a table that the site gave"}
PROBABILITY_AMONG = {
    "tsh": "patients who had a TSH",
    "codes": "cases and their matched controls, so it is far above the risk in the population",
    "table": "the labelled patients",
}


def release(
    network: Network,
    size: str,
    cohort: Cohort,
    archive: Archive,
    rule: Rule,
    parent: Bundle | None,
    models: Path,
) -> Bundle:
    manifest, training, validation = cohort.manifest, *map(cohort.split, (TRAINING, VALIDATION))
    raw = score_archived(archive, tuning_ids(cohort), partial(predict, network), "validation")
    calibration = fit_calibration(validation.label.to_numpy(), raw[validation.ecg_id].to_numpy())
    scores = pd.Series(calibrated(raw.to_numpy(), calibration), raw.index).round(SCORE_DECIMALS)
    demo = manifest.simulated or bool(parent and parent.card.demo)
    description = Description(
        model=manifest.model,
        size=size,
        demo=demo,
        reduced_precision="checked" if manifest.model == "ht" else "never",
        training_data=(
            f"{len(training)} {'simulated ' if manifest.simulated else ''}ECGs of "
            f"{training.patient.nunique()} patients, {training.label.sum()} of them positive by "
            f"{LABELLED_BY[manifest.labels]}. Sites: {', '.join(sorted(set(training.site)))}."
            + (f" It started from {parent.card.name}." if parent else "")
        ),
        limits=tuple(_limits(cohort, parent, demo)),
        calibration=calibration,
        **threshold_fields(cohort, scores, rule),
    )
    trial = Trial.of(cohort, archive, scores)
    seen = (Seen.by(parent.folder) if parent else Seen()).plus(training.patient, validation.patient)
    return export_bundle(network, description, models, trial, seen)


def _limits(cohort: Cohort, parent: Bundle | None, demo: bool) -> Iterator[str]:
    if demo:
        yield MEANINGLESS
    yield f"Its score is a probability among {PROBABILITY_AMONG[cohort.manifest.labels]}."
    if parent and LICENCE in parent.card.limits:
        yield LICENCE
