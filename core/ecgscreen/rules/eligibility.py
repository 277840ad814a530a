"""Whether an ECG is surely this patient's, and whether the patient may be alerted on."""

from collections.abc import Iterable
from datetime import date, datetime

from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Alert, Doubt, Ineligible
from ecgscreen.rules.policy import Eligibility, Policy, period
from ecgscreen.rules.results import Results
from ecgscreen.rules.terms import has_condition, has_drug
from ecgscreen.rules.timeline import Timeline


def birth_dates(ecg: ScoredEcg, timeline: Timeline, results: Results, policy: Policy) -> set[date]:
    """According to the cart, the EHR, and each result that could pair or answer."""
    dates = [ecg.birth_date, *timeline.birth_dates]
    if ecg.acquired_at and results.in_order:
        pairing = period(hours=policy.pair_hours + policy.ft4_hours)
        dates += results.birth_dates(
            ecg.acquired_at - max(pairing, period(days=policy.answer_before_days)),
            ecg.acquired_at + max(pairing, period(days=policy.answer_after_days)),
        )
    return set(filter(None, dates))


def doubt_about(ecg: ScoredEcg, timeline: Timeline, born: set[date]) -> Doubt | None:
    """Why the ECG can neither pair nor alert."""
    if ecg.patient_key is None:
        return "no_patient_id"
    if ecg.acquired_at is None:
        return "no_acquisition_time"
    if timeline.is_withdrawn(ecg):
        return "withdrawn"
    if timeline.merged_into:
        return "merged"
    return "birth_date_mismatch" if len(born) > 1 else None


def whole_years(ecg: ScoredEcg, born: set[date]) -> int | None:
    if born and (on := ecg.acquired_on):
        birth = min(born)
        return on.year - birth.year - ((on.month, on.day) < (birth.month, birth.day))
    return None if ecg.age_years is None else int(ecg.age_years)


def is_backfill(ecg: ScoredEcg, policy: Policy) -> bool:
    if ecg.arrived_at is None or ecg.acquired_at is None:
        return False
    return ecg.arrived_at - ecg.acquired_at > policy.backfill_age


def ineligible(
    ecg: ScoredEcg, age: int | None, timeline: Timeline, rule: Eligibility, policy: Policy
) -> Ineligible | None:
    if is_backfill(ecg, policy):
        return "backfill"
    if timeline.deceased:
        return "deceased"
    if timeline.opted_out:
        return "opted_out"
    if has_condition(timeline.conditions, rule.conditions):
        return "known_condition"
    if has_drug(timeline.drugs, rule.drugs):
        return "known_treatment"
    if policy.care_settings is not None:
        included = {setting.strip().casefold() for setting in policy.care_settings}
        if (timeline.care_setting_of(ecg) or "unknown").casefold() not in included:
            return "care_setting"
    if age is None:
        return "unknown_age"
    return None if rule.min_age <= age <= rule.max_age else "age_out_of_range"


def starts_cool_down(alert: Alert) -> bool:
    return alert.state != "retracted" and alert.answered_by != "earlier"


def cools_down(alerts: Iterable[Alert], acquired_at: datetime, rule: Eligibility) -> bool:
    """`alerts` are those that start one."""
    return any(abs(alert.acquired_at - acquired_at) <= rule.cool_down for alert in alerts)
