"""The cohort of Hirota et al. 2021."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from tqdm import tqdm

from ecgscreen.errors import SetupError
from ecgscreen.records.batch import read_rows
from ecgscreen.records.files import file_rows
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_training.cohort import follow_up
from ecgscreen_training.cohort.build import Origin, Study, build_cohort, cohort_of
from ecgscreen_training.cohort.candidates import UNKNOWN, Candidate
from ecgscreen_training.cohort.findings import Findings
from ecgscreen_training.cohort.measured_table import MEASURED, MeasuredRow
from ecgscreen_training.cohort.selection import Selection, earliest
from ecgscreen_training.cohort.splits import TRAINING, VALIDATION, Splitter
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.cohort.waveforms import derived

AGES = range(20, 91)
FOLLOW_UP_DAYS = 1096
STRUCTURAL = ("valve or muscle disease", "coronary artery disease", "heart failure")
ACTIVE_CANCER = timedelta(days=365)
FOLDS = 10

Outcome = Literal["allcause", "cardiovascular"]
OUTCOMES: dict[Outcome, str] = {"allcause": "all-cause", "cardiovascular": "cardiovascular"}
Examine = Callable[[list[str]], Mapping[str, Findings]]


def archive_cohort(study: Study, exclusions: bool) -> tuple[Cohort, Selection]:
    examine = partial(derived, study.archive, derive=Findings.of, doing="Measuring")
    select = partial(_select, examine=examine, exclusions=exclusions)
    return build_cohort(study, "mortality", "death", select)


def table_cohort(study: Study, file: Path, exclusions: bool) -> tuple[Cohort, Selection]:
    rows = tqdm(file_rows(file, MEASURED, study.site), file.name, unit="row", delay=2)
    batch = read_rows(rows, MEASURED)
    study.refuse_bad_rows(batch.rejects)
    if all(row.findings.empty for row in batch.facts):
        raise SetupError(f"{file} has no values of any parameter, such as pr_ms or V1_t_area.")
    patients: dict[str, MeasuredRow] = {}
    for row in batch.facts:
        if (first := patients.setdefault(row.patient_key, row)) is not row:
            raise SetupError(f"{first.source} and {row.source} are of one patient. Keep the first.")
    everyone = [row.candidate(study.key) for row in batch.facts]
    found = {each.ecg_id: row.findings for each, row in zip(everyone, batch.facts, strict=True)}
    select = partial(_select, examine=lambda _: found, exclusions=exclusions)
    origin = Origin("mortality", "death", None, len(batch.rejects))
    return cohort_of(everyone, study, origin, select)


def _select(
    selection: Selection, splitter: Splitter, examine: Examine, exclusions: bool
) -> list[dict[str, Any]]:
    """What is particular to each ECG that it keeps."""
    everyone = selection.kept
    selection.drop_for(lambda each: each.unusable)
    splitter.keep_sites_apart(selection, everyone)
    selection.keep_one_each("not the first ECG", lambda _: True, earliest)
    selection.drop(
        "death undated, or before the ECG",
        lambda each: follow_up.death(each.chart, each.day) == follow_up.NOT_FOLLOWED,
    )
    if exclusions:
        selection.drop("active cancer", _has_active_cancer)
        selection.drop("structural heart disease", _has_heart_disease)
        selection.drop("age unknown", lambda each: each.age is None)
        selection.drop(f"age not {AGES[0]} to {AGES[-1]}", lambda each: each.age not in AGES)
    found = examine([each.ecg_id for each in selection.kept])
    selection.drop("nothing could be measured", lambda each: found[each.ecg_id].empty)
    if exclusions:
        selection.drop("indeterminate axis", lambda each: found[each.ecg_id].indeterminate_axis)
        for rhythm in ("paced", "tachyarrhythmia"):
            ecgs = {each for each in selection.kept if found[each.ecg_id].rhythm == rhythm}
            selection.drop(rhythm, ecgs.__contains__)
    return [
        _fate(each) | dict(zip(PARAMETERS, found[each.ecg_id].parameters, strict=True))
        for each in selection.kept
    ]


def _has_active_cancer(ecg: Candidate) -> bool:
    return any(
        ecg.day - ACTIVE_CANCER <= day <= ecg.day for day in ecg.chart.dated.get("cancer", ())
    )


def _has_heart_disease(ecg: Candidate) -> bool:
    """What the visit itself found counts too."""
    return any(ecg.chart.had(tag, ecg.day + timedelta(days=1)) != "no" for tag in STRUCTURAL)


def _fate(ecg: Candidate) -> dict[str, Any]:
    """As in the paper, whoever is not known to have died counts as alive."""
    died, days = follow_up.death(ecg.chart, ecg.day)
    assert days is not None
    died, days = bool(died) and days <= FOLLOW_UP_DAYS, min(days, FOLLOW_UP_DAYS)
    cause = (ecg.chart.cause_of_death or UNKNOWN) if died else None
    return {
        **dict.fromkeys(("label", "death"), died),
        **dict.fromkeys(("death_days", "followed_days"), days),
        "cause_of_death": cause,
        "cardiovascular_death": None if cause == UNKNOWN else cause == "cardiovascular",
    }


def labelled_for(rows: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """A death of unknown cause is neither case nor control of cardiovascular death."""
    if outcome == "allcause":
        return rows
    known = rows.dropna(subset="cardiovascular_death")
    return known.assign(label=known.cardiovascular_death.astype(bool))


def training_rows(cohort: Cohort, outcome: Outcome) -> pd.DataFrame:
    """The folds do the work of a validation set, so it is learnt from too."""
    return labelled_for(cohort.split(TRAINING, VALIDATION), outcome).sort_values("patient")


def why_untrainable(cohort: Cohort, outcome: Outcome) -> str | None:
    labels = training_rows(cohort, outcome).label
    if min(labels.sum(), (~labels).sum()) >= FOLDS:
        return None
    return (
        f"No model of {OUTCOMES[outcome]} death can be trained: there are {labels.sum()} such "
        f"deaths and {(~labels).sum()} other patients, and the folds need {FOLDS} of each."
    )


def remarks_on(cohort: Cohort, exclusions: bool) -> Iterator[str]:
    rows = cohort.rows
    if exclusions and "comorbidities" not in rows:
        yield "Without --diagnoses, patients with heart disease or cancer may still be in it."
    if brief := int((~rows.label & (rows.followed_days < FOLLOW_UP_DAYS)).sum()):
        yield f"{brief} patients count as alive, but were followed for under three years."
    if unknown := int((rows.cause_of_death == UNKNOWN).sum()):
        yield f"{unknown} deaths have no cause_of_death: an ICD code, cardiovascular or other."
    if cohort.manifest.shares[0]:
        yield from filter(None, (why_untrainable(cohort, outcome) for outcome in OUTCOMES))
