"""The case-control cohort of Karabayir et al. 2023."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta

from ecgscreen_training.cohort.candidates import Candidate
from ecgscreen_training.cohort.chart import Chart
from ecgscreen_training.cohort.matching import Matching, match_controls
from ecgscreen_training.cohort.selection import Selection, one_each
from ecgscreen_training.cohort.splits import EXTERNAL, TRAINING, Splitter

AGES = range(26, 90)
CODES_APART = timedelta(days=30)
LEAST_LEAD = relativedelta(months=6)
HORIZONS = (1, 3, 5, 10)
YEARS_ON_RECORD, EXTERNAL_YEARS_ON_RECORD = 10, 5


@dataclass(frozen=True)
class PdDesign:
    matching: Matching
    horizon_years: int = 5
    """Outside training, which takes the longest."""
    years_on_record: float | None = None


def is_case(chart: Chart) -> bool:
    if chart.review:
        return chart.review.has_pd
    primary = chart.dated.get("primary pd code")
    return bool(primary and max(primary) - min(primary) >= CODES_APART)


def incidence(chart: Chart) -> date | None:
    reviewed = chart.review.incidence_on if chart.review else None
    return reviewed or chart.first("pd code", "pd drug", "agonist")


def select_pd(selection: Selection, splitter: Splitter, design: PdDesign) -> list[dict[str, Any]]:
    """What is particular to each ECG that it keeps."""
    everyone = selection.kept
    selection.drop_for(lambda each: each.unusable)
    selection.drop("age unknown", lambda each: each.age is None)
    selection.drop(f"age not {AGES[0]} to {AGES[-1]}", lambda each: each.age not in AGES)
    splitter.keep_sites_apart(selection, everyone)
    selection.drop_for(lambda each: _unfit(each, splitter.of(each), design))

    def at_random(candidate: Candidate) -> float:
        return splitter.lot(candidate.ecg_id)

    cases = one_each((each for each in selection.kept if is_case(each.chart)), at_random)
    pool = [each for each in selection.kept if each.patient not in cases]
    matches = match_controls(list(cases.values()), pool, design.matching, splitter.seed)
    index = cases | {control.patient: control for control in matches}
    selection.drop("control: not matched to a case", lambda each: each.patient not in index)
    selection.drop(
        "not the ECG drawn for the patient, outside training",
        lambda each: splitter.of(each) != TRAINING and index[each.patient] is not each,
    )
    matched_to = {control.patient: case.patient for control, case in matches.items()}
    return [
        {
            "label": each.patient in cases,
            "horizon_years": _horizon(each) if each.patient in cases else None,
            "matched_to": matched_to.get(each.patient),
        }
        for each in selection.kept
    ]


def _horizon(case: Candidate) -> int | None:
    """The shortest that holds the ECG."""
    start = incidence(case.chart)
    assert start is not None
    return next((n for n in HORIZONS if case.day >= start - relativedelta(years=n)), None)


def _unfit(candidate: Candidate, split: str, design: PdDesign) -> str | None:
    chart = candidate.chart
    if is_case(chart):
        return _unfit_case(candidate, HORIZONS[-1] if split == TRAINING else design.horizon_years)
    if chart.ever("parkinsonism", "pd drug"):
        if chart.review:
            return "not PD by chart review, but with parkinsonism on record"
        return "parkinsonism or its drugs on record, without two primary codes 30 days apart"
    years = design.years_on_record
    if years is None:
        years = EXTERNAL_YEARS_ON_RECORD if split == EXTERNAL else YEARS_ON_RECORD
    if chart.first_seen + relativedelta(months=round(12 * years)) > chart.last_seen:
        return f"control: under {years:g} years on record"
    return None


def _unfit_case(case: Candidate, years: int) -> str | None:
    start = incidence(case.chart)
    if start is None:
        return "case: no date of incidence"
    if case.day > start - LEAST_LEAD:
        return "case: ECG not at least 6 months before incidence"
    horizon = _horizon(case)
    return (
        None if horizon and horizon <= years else f"case: ECG over {years} years before incidence"
    )
