"""From the archive and the EHR's tables to a cohort."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from ecgscreen.archive.key import SiteKey
from ecgscreen.archive.patients import facts_by_patient, patients_in, survivors
from ecgscreen.archive.store import Archive
from ecgscreen.errors import SetupError
from ecgscreen.events.base import ModelName
from ecgscreen.events.outputs import Reject
from ecgscreen.records.site import Site
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.inputs import refuse_bad_rows
from ecgscreen_training.cohort import follow_up
from ecgscreen_training.cohort.candidates import Candidate, candidates_of
from ecgscreen_training.cohort.chart import Chart
from ecgscreen_training.cohort.codes import COMORBIDITIES, Tagger
from ecgscreen_training.cohort.ehr_tables import ChartReader
from ecgscreen_training.cohort.selection import Selection
from ecgscreen_training.cohort.splits import TEST, VALIDATION, Splitter, home_sites
from ecgscreen_training.cohort.stored import Cohort, Labels, Manifest

MAX_ELIGIBLE_PER_SPLIT = 5000
RECENT_DAYS = 90

Select = Callable[[Selection, Splitter], list[dict[str, Any]]]


class Origin(NamedTuple):
    model: ModelName
    labels: Labels
    archive: str | None
    bad_rows_skipped: int


@dataclass(frozen=True)
class Study:
    archive_url: str
    key: SiteKey
    site: Site
    policy: Policy
    tables: Mapping[str, Sequence[Path]]
    shares: tuple[int, int, int]
    seed: int = 0
    home_sites: Sequence[str] = ()
    skip_bad_rows: bool = False

    @cached_property
    def archive(self) -> Archive:
        return Archive(self.archive_url, self.key)

    def refuse_bad_rows(self, rejects: Sequence[Reject]) -> None:
        """A lost diagnosis would turn a case into a control."""
        if not self.skip_bad_rows:
            refuse_bad_rows(rejects, "Mend them, or go on without them by --skip-bad-rows.")


def build_cohort(
    study: Study, model: ModelName, labels: Labels, select: Select
) -> tuple[Cohort, Selection]:
    survivor = survivors(study.archive)
    charts = {patient: Chart() for patient in patients_in(study.archive, "ecgs", survivor)}
    if not charts:
        raise SetupError(f"The archive in {study.archive.url} holds no ECG.")
    tagger = Tagger(study.policy)
    retired = {old: charts[kept] for old, kept in survivor.items() if kept in charts}
    reader = ChartReader(charts | retired, study.key, tagger)
    for kind, files in study.tables.items():
        needs = ["primary"] if (labels, kind) == ("codes", "diagnoses") else []
        reader.read(kind, files, study.site, needs)
    study.refuse_bad_rows(reader.rejects)
    patients = facts_by_patient(study.archive, charts, survivor)
    everyone = [
        candidate
        for patient, facts in tqdm(patients, "Reading", len(charts), unit="patient", delay=2)
        for candidate in candidates_of(patient, facts, charts[patient], model, study.policy, tagger)
    ]
    origin = Origin(model, labels, study.archive.url, len(reader.rejects))
    return cohort_of(everyone, study, origin, select)


def cohort_of(
    everyone: list[Candidate], study: Study, origin: Origin, select: Select
) -> tuple[Cohort, Selection]:
    splitter = Splitter(study.shares, study.seed, home_sites(everyone, study.home_sites))
    selection = Selection(everyone)
    particulars = select(selection, splitter)
    rows = [
        _row(each, splitter) | own for each, own in zip(selection.kept, particulars, strict=True)
    ]
    eligible = [each for each in everyone if each.eligible and each.site in splitter.home_sites]
    manifest = Manifest(
        **origin._asdict(),
        key_fingerprint=study.key.fingerprint,
        simulated=any(each.simulated for each in selection.kept),
        seed=study.seed,
        shares=study.shares,
        home_sites=tuple(sorted(splitter.home_sites)),
        eligible_per_day=_per_day(eligible),
        policy=study.policy,
    )
    unknowable = _unknowable(study, [each.chart for each in everyone])
    frame = pd.DataFrame(rows).drop(columns=unknowable, errors="ignore")
    return Cohort(manifest, frame, _sample(eligible, splitter)), selection


def _row(ecg: Candidate, splitter: Splitter) -> dict[str, Any]:
    names = ("patient", "ecg_id", "acquired_at", "site", "age", "sex", "race", "care_setting")
    row = {name: getattr(ecg, name) for name in names} | {"split": splitter.of(ecg)}
    chart, day = ecg.chart, ecg.day
    row["death"], row["death_days"] = follow_up.death(chart, day)
    row["heart_failure"], row["heart_failure_days"] = follow_up.new_heart_failure(chart, day)
    row["comorbidities"] = [tag for tag in COMORBIDITIES if chart.had(tag, day) == "yes"]
    return row


def _unknowable(study: Study, charts: Collection[Chart]) -> list[str]:
    """The columns that would say no of everyone, only because nothing was given."""
    given = {kind for kind, files in study.tables.items() if files}
    known = {
        ("death", "death_days"): any(chart.died_on for chart in charts),
        ("heart_failure", "heart_failure_days"): given & {"diagnoses", "echos"},
        ("comorbidities",): "diagnoses" in given,
        ("history",): given & {"diagnoses", "prescriptions"} or any(c.listed_by for c in charts),
    }
    return [name for names, is_known in known.items() if not is_known for name in names]


def _sample(eligible: list[Candidate], splitter: Splitter) -> pd.DataFrame:
    """Of held-out patients, tested or not: those with a label are not like all who are screened."""
    rows = sorted((each.ecg_id, each.patient, splitter.of(each)) for each in eligible)
    frame = pd.DataFrame(rows, columns=["ecg_id", "patient", "split"])
    held_out = frame[frame.split.isin([VALIDATION, TEST])]
    # Pseudonyms are in random order.
    return held_out.groupby("split").head(MAX_ELIGIBLE_PER_SPLIT)


def _per_day(eligible: list[Candidate]) -> float | None:
    if not eligible:
        return None
    days = np.array([each.day.toordinal() for each in eligible])
    # Not the extremes, which a cart with a wrong clock would set.
    first, last = np.quantile(days, [0.01, 0.99], method="nearest")
    first = max(first, last - RECENT_DAYS + 1)
    return float(((days >= first) & (days <= last)).sum() / (last - first + 1))
