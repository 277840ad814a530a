"""The state of an alert, and what it shows."""

from datetime import datetime, timedelta
from typing import Any

from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Alert, EarlierTsh
from ecgscreen.rules import pairing, thyroid
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.results import Results
from ecgscreen.rules.terms import has_condition, has_drug
from ecgscreen.rules.timeline import Timeline

_RETRACTED_BECAUSE = {
    "withdrawn": "the ECG was withdrawn or moved to another patient",
    "merged": "this record was merged into another, under which the ECG is judged again",
    "birth_date_mismatch": "the birth dates on record disagree, so it may be another patient's",
}


def answer_due(ecg: ScoredEcg, policy: Policy) -> datetime | None:
    # From arrival where a cart's clock runs ahead, which would otherwise put it off for good.
    start = min(filter(None, (ecg.acquired_at, ecg.arrived_at)), default=None)
    return start and start + policy.answer_deadline


def ht_values(
    ecg: ScoredEcg, timeline: Timeline, results: Results, policy: Policy, now: datetime | None
) -> dict[str, Any]:
    """The fields of an HT alert that change as results come."""
    assert ecg.acquired_at is not None
    due = answer_due(ecg, policy)
    values: dict[str, Any] = {"state": "unanswered" if now and due and now >= due else "open"}
    tsh = None
    if answer := pairing.answering_tsh(results, ecg.acquired_at, policy):
        tsh, values["answered_by"] = answer
        values["state"] = "confirmed" if thyroid.is_low(tsh, policy) else "refuted"
        values["tsh_high"] = thyroid.is_high(tsh, policy)
        values |= pairing.shown_values(tsh, pairing.ft4_beside(results, tsh, policy))
    history = timedelta(days=policy.earlier_tsh_days)
    for earlier in results.by_nearness("tsh", ecg.acquired_at, history, pairing.NO_TIME):
        births = {earlier.birth_date, ecg.birth_date, *timeline.birth_dates} - {None}
        if earlier is not tsh and len(births) <= 1:
            values["earlier_tsh"] = EarlierTsh.model_validate(earlier, from_attributes=True)
            break
    values["notes"] = tuple(
        note
        for note, terms in policy.notes.items()
        if has_condition(timeline.conditions, terms.conditions)
        or has_drug(timeline.drugs, terms.drugs)
    )
    return values


def describe(alert: Alert) -> str:
    """What was seen and what to do. It never names a diagnosis."""
    sentences = ["TEST ONLY, not for patient care."] if alert.test else []
    if alert.retracted_because:
        sentences.append(f"Disregard this alert: {_RETRACTED_BECAUSE[alert.retracted_because]}.")
    elif alert.model == "pd":
        sentences.append(
            "This ECG resembles those of people who later had a movement disorder. "
            "Consider asking about early symptoms."
        )
    else:
        sentences += ["This ECG suggests a low TSH.", *_ht_findings(alert)]
    return " ".join(sentences)


def _ht_findings(alert: Alert) -> list[str]:
    if alert.state == "open":
        findings = ["Please order a TSH."]
    elif alert.state == "unanswered":
        findings = ["No result has come. Please order a TSH."]
    else:
        verdict = "low" if alert.state == "confirmed" else "high" if alert.tsh_high else "not low"
        which = "An earlier TSH was" if alert.answered_by == "earlier" else "The TSH is"
        findings = [f"{which} {verdict}: {alert.tsh_text} mIU/L."]
    if alert.ft4 is not None:
        findings.append(f"Free T4: {alert.ft4_text} ng/dL.")
    if earlier := alert.earlier_tsh:
        days = (alert.acquired_at - earlier.collected_at) / timedelta(days=1)
        value = f"{earlier.comparator or ''}{earlier.value:g}"
        findings.append(f"TSH {days:.0f} d before the ECG: {value} mIU/L.")
    if alert.notes:
        findings.append(f"On record: {', '.join(alert.notes)}.")
    return findings
