"""A patient's ECGs, thyroid results and the alert's revisions, in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.outputs import Alert, Pair
from ecgscreen.rules.results import Results
from ecgscreen_reports.evidence.case import Case

LANES = ("ECG", "TSH", "Free T4", "Alert")
MOST_STEPS = 24


@dataclass(frozen=True)
class Step:
    at: datetime
    lane: str
    text: str
    central: bool = False
    """This ECG, or the TSH that answers it."""


def timeline_of(case: Case) -> tuple[list[Step], list[str]]:
    """The steps, and notes on what is left out."""
    born = case.ecg and case.ecg.birth_date

    def is_theirs(fact: ScoredEcg | LabResult) -> bool:
        return not born or fact.birth_date in (None, born)

    ecgs = [fact for fact in case.facts if isinstance(fact, ScoredEcg)]
    results = Results(fact for fact in case.facts if isinstance(fact, LabResult)).in_order
    steps = [*_ecgs(list(filter(is_theirs, ecgs)), case.alert)]
    steps += [_result(each, case.alert) for each in filter(is_theirs, results)]
    known = {step.at for step in steps if step.lane == "TSH"}
    steps += {step.at: step for step in _quoted(case) if step.at not in known}.values()
    steps += [
        Step(at, "Alert", f"Revision {each.revision}: {each.state}", each == case.alert)
        for at, each in case.revisions
    ]
    steps.sort(key=lambda s: (not s.central, s.lane != "Alert", abs(s.at - case.alert.acquired_at)))
    current: list[ScoredEcg | LabResult] = [*ecgs, *results]
    notes = [case.note] if case.note else []
    if doubtful := sum(not is_theirs(fact) for fact in current):
        notes.append(f"Records under this id with another birth date are left out: {doubtful}.")
    if len(steps) > MOST_STEPS:
        notes.append(f"Records further from this ECG are left out: {len(steps) - MOST_STEPS}.")
    return sorted(steps[:MOST_STEPS], key=lambda step: (step.at, LANES.index(step.lane))), notes


def _ecgs(ecgs: list[ScoredEcg], alert: Alert) -> Iterator[Step]:
    yield Step(alert.acquired_at, "ECG", f"This ECG, score {alert.score:.3f}", central=True)
    for ecg in ecgs:
        if ecg.acquired_at and ecg.ecg_id != alert.ecg_id:
            alike = (s for s in ecg.scores if (s.model, s.test) == (alert.model, alert.test))
            score = min(alike, key=lambda s: s.model_version != alert.model_version, default=None)
            text = f"ECG, score {score.score:.3f}" if score else "ECG"
            if score and score.model_version != alert.model_version:
                text += f" by {score.model_version}"
            yield Step(ecg.acquired_at, "ECG", text)


def _result(result: LabResult, alert: Alert) -> Step:
    lane, unit = ("TSH", "mIU/L") if result.analyte == "tsh" else ("Free T4", "ng/dL")
    digits = "g" if result.analyte == "tsh" else ".2f"
    status = "" if result.status == "final" else f" ({result.status})"
    text = f"{lane} {result.comparator or ''}{result.value:{digits}} {unit}{status}"
    answers = lane == "TSH" and result.collected_at == alert.tsh_collected_at
    return Step(result.collected_at, lane, text, answers)


def _quoted(case: Case) -> Iterator[Step]:
    """Results known only from an alert or a pair, which give no time for the free T4."""
    if earlier := case.alert.earlier_tsh:
        value = f"{earlier.comparator or ''}{earlier.value:g}"
        yield Step(earlier.collected_at, "TSH", f"TSH {value} mIU/L")
    quoting: list[Pair | Alert] = [*case.pairs, case.alert]
    for each in quoting:
        if at := each.tsh_collected_at:
            beside = f", free T4 {each.ft4_text} ng/dL" if each.ft4_text else ""
            yield Step(at, "TSH", f"TSH {each.tsh_text} mIU/L{beside}", each is case.alert)
