"""From a mortality cohort to a shadow bundle for each kind of death."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

from ecgscreen.errors import SetupError
from ecgscreen.files import write_whole
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_reports.plots import importance_picture
from ecgscreen_serving.bundle import Bundle, write_bundle
from ecgscreen_serving.card import MEANINGLESS, SCORE_DECIMALS, Description
from ecgscreen_serving.engine import MODEL_FILE, Engine
from ecgscreen_training.cohort.mortality import OUTCOMES, Outcome, training_rows, why_untrainable
from ecgscreen_training.cohort.seen import MARK_LENGTH, Seen
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.evaluation.calibration import calibrated, fit_calibration
from ecgscreen_training.evaluation.thresholds import Rule, operating_points
from ecgscreen_training.mortality.folds import cross_validate
from ecgscreen_training.mortality.graph import as_onnx
from ecgscreen_training.mortality.record import FOLDS_FILE, CrossValidation, Folds

MAX_EXPORT_ERROR = 1e-4


def train_mortality(
    cohort: Cohort, rule: Rule, seed: int, models: Path, runs: Path
) -> Iterator[Bundle]:
    if objection := why_untrainable(cohort, "allcause"):
        raise SetupError(objection)
    for folder in (models, runs):
        folder.mkdir(parents=True, exist_ok=True)
    for outcome in OUTCOMES:
        if objection := why_untrainable(cohort, outcome):
            tqdm.write(objection)
            continue
        bundle = _bundle(cohort, outcome, rule, seed, models)
        yield bundle
        _report(Folds.of(bundle.folder).summary, runs / bundle.card.name)


def _bundle(cohort: Cohort, outcome: Outcome, rule: Rule, seed: int, models: Path) -> Bundle:
    rows = training_rows(cohort, outcome)
    parameters, labels = rows[list(PARAMETERS)].to_numpy(np.float32), rows.label.to_numpy(bool)
    trained = cross_validate(parameters, labels, seed, f"{OUTCOMES[outcome]} death")
    calibration = fit_calibration(labels, expit(trained.margins))
    held_out = calibrated(expit(trained.margins), calibration).round(SCORE_DECIMALS)
    points, summary = operating_points(labels, held_out, rule), trained.summary
    description = Description(
        model="mortality",
        size=outcome,
        demo=cohort.manifest.simulated,
        training_data=(
            f"The first {'simulated ' if cohort.manifest.simulated else ''}ECGs of {len(rows)} "
            f"patients, with {summary.deaths} {OUTCOMES[outcome]} deaths within three years. "
            f"Sites: {', '.join(sorted(set(rows.site)))}."
        ),
        limits=tuple(_limits(cohort, summary)),
        calibration=calibration,
        threshold=points[0].threshold,
        threshold_rule=f"{rule}, on the held-out scores of ten folds",
        operating_points=points,
    )

    def fill(folder: Path) -> None:
        (folder / MODEL_FILE).write_bytes(as_onnx(trained.scaling, trained.svm, calibration))
        margins = trained.svm(trained.scaling(parameters))
        served = Engine(folder).score(parameters)
        error = np.abs(served - expit(calibration.slope * margins + calibration.intercept)).max()
        if not error < MAX_EXPORT_ERROR:
            raise SetupError(f"The exported model's scores differ from the SVM's by {error:.2g}.")
        scores = dict(zip(rows.ecg_id.str[:MARK_LENGTH], held_out, strict=True))
        (folder / FOLDS_FILE).write_text(Folds(summary=summary, scores=scores).model_dump_json())
        Seen().plus(rows.patient).save(folder)

    return write_bundle(models, description, fill)


def _limits(cohort: Cohort, summary: CrossValidation) -> Iterator[str]:
    if cohort.manifest.simulated:
        yield MEANINGLESS
    yield "It never alerts. Its score is a probability among patients like its own, as followed."
    if cohort.manifest.archive is None:
        yield "It learnt from a table's measurements, but is served with those of ecgscreen."
    yield (
        f"Of {summary.measured} parameters, {summary.after_pruning} were left after pruning, "
        f"and it uses {summary.chosen}."
    )
    yield f"c-statistic, choosing in each fold: {summary.chosen_in_each_fold}"
    yield f"In the paper's order, which flatters it: {summary.papers_order}"


def _report(summary: CrossValidation, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    table = pd.DataFrame(map(dict, summary.importances))
    write_whole(folder / "importance.csv", table.to_csv(index=False).encode())
    shares = {each.parameter: each.relative for each in summary.importances}
    write_whole(folder / "importance.png", importance_picture(shares, "Relative importance"))
    tqdm.write(f"  The parameters that matter most are in {folder / 'importance.png'}")
