"""What a patient's state may forget, and when time alone next changes it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta

from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.outputs import Alert
from ecgscreen.rules.alerts import answer_due
from ecgscreen.rules.policy import Policy, period
from ecgscreen.rules.results import collected_at, versions_by_result
from ecgscreen.rules.timeline import Published, Timeline


def forget(timeline: Timeline, published: Published, policy: Policy, now: datetime) -> None:
    """Drop what no open or coming ECG could use. Nothing is published for it."""
    _forget_ecgs(timeline, published, policy, now)
    ended_alerts = [each for each in published.alerts.values() if _alert_ends(each, policy) <= now]
    if not (ended_alerts or timeline.results):
        return
    acquired = sorted(ecg.acquired_at for ecg in timeline.ecgs.values() if ecg.acquired_at)

    def near_open_ecg(moment: datetime, reach: timedelta) -> bool:
        return bisect_left(acquired, moment - reach) < bisect_right(acquired, moment + reach)

    for alert in ended_alerts:
        if not near_open_ecg(alert.acquired_at, _cool_down(alert, policy)):
            del published.alerts[alert.id]
    # Versions leave together, or a cancelled result could come back.
    kept = [
        version
        for versions in versions_by_result(timeline.results)
        if now < _result_ends(versions, policy)
        or any(near_open_ecg(each.collected_at, _reach(policy)) for each in versions)
        for version in versions
    ]
    timeline.results = sorted(kept, key=collected_at)


def _forget_ecgs(timeline: Timeline, published: Published, policy: Policy, now: datetime) -> None:
    were_open = len(timeline.ecgs)
    for ecg in list(timeline.ecgs.values()):
        if (closes := closes_at(ecg, policy)) is None or closes <= now:
            del timeline.ecgs[ecg.ecg_id]
            timeline.last_sent.pop(ecg.ecg_id, None)
    if len(timeline.ecgs) < were_open:
        is_open = timeline.ecgs.__contains__
        published.scores = {id: s for id, s in published.scores.items() if is_open(s.ecg_id)}
        published.pairs = {id: p for id, p in published.pairs.items() if is_open(p.ecg_id)}
        published.rejects = {id: r for id, r in published.rejects.items() if is_open(r.ecg_id)}


def next_due(
    timeline: Timeline, published: Published, policy: Policy, now: datetime | None
) -> datetime | None:
    """When the patient must be decided again though nothing new has come."""
    deadlines = filter(None, _deadlines(timeline, published, policy))
    return min((at for at in deadlines if now is None or at > now), default=None)


def _deadlines(
    timeline: Timeline, published: Published, policy: Policy
) -> Iterator[datetime | None]:
    for ecg in timeline.ecgs.values():
        yield closes_at(ecg, policy)
    for versions in versions_by_result(timeline.results):
        yield _result_ends(versions, policy)
    for alert in published.alerts.values():
        yield _alert_ends(alert, policy)
        if alert.model == "ht" and alert.state == "open" and alert.ecg_id in timeline.ecgs:
            yield answer_due(timeline.ecgs[alert.ecg_id], policy)


def closes_at(ecg: ScoredEcg, policy: Policy) -> datetime | None:
    return ecg.arrived_at and ecg.arrived_at + policy.revision_window


def _cool_down(alert: Alert, policy: Policy) -> timedelta:
    rule = policy.eligibility(alert.model)
    return rule.cool_down if rule else timedelta(0)


def _lateness(policy: Policy) -> timedelta:
    """How long after acquisition an ECG that can alert may come, with time to wait for a score."""
    return policy.backfill_age + policy.revision_window


def _alert_ends(alert: Alert, policy: Policy) -> datetime:
    return alert.acquired_at + _cool_down(alert, policy) + _lateness(policy)


def _reach(policy: Policy) -> timedelta:
    """The furthest that a result can lie from an ECG that uses it."""
    days = max(policy.earlier_tsh_days, policy.answer_before_days, policy.answer_after_days)
    return period(days=days, hours=policy.pair_hours + policy.ft4_hours)


def _result_ends(versions: list[LabResult], policy: Policy) -> datetime:
    # Old results loaded in bulk wait for their ECGs, from the time that they arrive.
    return _lateness(policy) + max(
        max(each.collected_at + _reach(policy), each.arrived_at or each.collected_at)
        for each in versions
    )
