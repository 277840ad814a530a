"""From everything known about one patient to the events that are not yet sent."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Any, TypeVar

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import derive_id
from ecgscreen.events.facts import ModelScore, ScoredEcg
from ecgscreen.events.outputs import (
    Alert,
    Doubt,
    NoAlertReason,
    Output,
    Pair,
    Reject,
    Revised,
    Score,
)
from ecgscreen.rules import alerts, eligibility, pairing
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.results import Results
from ecgscreen.rules.timeline import Published, Timeline

R = TypeVar("R", bound=Revised)

# A patient's events tend to come together, and each decision asks for the same ids.
_id = lru_cache(maxsize=4096, typed=True)(derive_id)
_MISMATCH = InputError(
    Reason.BIRTH_DATE_MISMATCH,
    "The birth dates of the ECG, the lab and the EHR disagree, so it neither pairs nor alerts.",
)


def decide(
    timeline: Timeline, published: Published, policy: Policy, now: datetime | None
) -> list[Output]:
    """The new events and new revisions. `now` is None while the time is unknown."""
    if not timeline.ecgs:
        return []
    return list(_Decision(timeline, published, policy, now).changes())


def _if_changed(event: R, sent: dict[str, R]) -> Iterator[R]:
    last = sent.get(event.id)
    if last is None:
        yield event
    elif vars(event) | {"revision": last.revision} != vars(last):
        yield event.model_copy(update={"revision": last.revision + 1})


def _about(ecg: ScoredEcg) -> dict[str, Any]:
    return {
        "ecg_id": ecg.ecg_id,
        "patient_id": ecg.patient_id,
        "patient_key": ecg.patient_key,
        "acquired_at": ecg.acquired_at,
    }


def _scored(score: ModelScore) -> dict[str, Any]:
    fields = vars(score).copy()
    del fields["status"]
    return fields


def _alert_id(ecg: ScoredEcg, score: ModelScore) -> str:
    return _id("alert", ecg.patient_key, ecg.ecg_id, score.model, score.test)


def _refiled(ecg: ScoredEcg) -> tuple[str | None, ...]:
    """Under each further patient, a score has another id."""
    return (ecg.patient_key,) if ecg.passed else ()


def _stands(ecg: ScoredEcg, score: ModelScore) -> bool:
    """Whether this is the ECG's first live score of its kind."""
    kind = (score.model, score.test, "live")
    return score is next((s for s in ecg.scores if (s.model, s.test, s.status) == kind), None)


class _Decision:
    def __init__(
        self, timeline: Timeline, published: Published, policy: Policy, now: datetime | None
    ) -> None:
        self.timeline, self.published, self.policy, self.now = timeline, published, policy, now
        self.results = Results(timeline.results)
        self.ecgs = timeline.ecgs_in_order()
        self.born: dict[str, set[date]] = {
            ecg.ecg_id: eligibility.birth_dates(ecg, timeline, self.results, policy)
            for ecg in self.ecgs
        }
        self.doubts: dict[str, Doubt | None] = {
            ecg.ecg_id: eligibility.doubt_about(ecg, timeline, self.born[ecg.ecg_id])
            for ecg in self.ecgs
        }
        self.alerts = dict(published.alerts)
        self.cooling = {
            id: alert for id, alert in self.alerts.items() if eligibility.starts_cool_down(alert)
        }

    def changes(self) -> Iterator[Output]:
        # Sent alerts are brought up to date first: they hold the cool-down, whatever came later.
        for ecg in self.ecgs if self.alerts else ():
            for score in ecg.scores:
                if _stands(ecg, score) and _alert_id(ecg, score) in self.alerts:
                    self._update_alert(ecg, score)
        for ecg in self.ecgs:
            for score in ecg.scores:
                yield from self._judge(ecg, score)
            yield from self._pair(ecg)
            if self.doubts[ecg.ecg_id] == "birth_date_mismatch":
                reject = Reject.of(ecg.source, _MISMATCH, ecg.ecg_id, ecg.cart)
                if reject.reject_id not in self.published.rejects:
                    yield reject
        for alert in self.alerts.values():
            yield from _if_changed(alert, self.published.alerts)

    def _pair(self, ecg: ScoredEcg) -> Iterable[Pair]:
        values, sent = {}, self.published.pairs
        if ecg.acquired_at and self.results.in_order and not self.doubts[ecg.ecg_id]:
            values = pairing.pair_values(self.results, ecg.acquired_at, self.policy)
        if not (values or sent):
            return ()
        pair = Pair(
            pair_id=_id("pair", ecg.patient_key, ecg.ecg_id),
            test=bool(ecg.scores) and all(score.test for score in ecg.scores),
            **_about(ecg),
            **values,
        )
        return _if_changed(pair, sent) if pair.label or pair.id in sent else ()

    def _judge(self, ecg: ScoredEcg, score: ModelScore) -> Iterable[Score]:
        """Raises the alert, if this score has earned one."""
        reason = self._no_alert_reason(ecg, score)
        if reason is None and _alert_id(ecg, score) not in self.alerts:
            self._update_alert(ecg, score)
        fields = {
            "score_id": _id("score", ecg.ecg_id, *score.identity, *_refiled(ecg)),
            "source": ecg.source,
            "model_status": score.status,
            "positive": score.positive,
            "alert_id": None if reason else _alert_id(ecg, score),
            "no_alert_reason": reason,
            **_scored(score),
            **_about(ecg),
        }
        # Nearly every score stays as it was sent, and making the event costs more than comparing.
        last = self.published.scores.get(fields["score_id"])
        if last and fields.items() <= vars(last).items():
            return ()
        return _if_changed(Score(**fields), self.published.scores)

    def _no_alert_reason(self, ecg: ScoredEcg, score: ModelScore) -> NoAlertReason | None:
        rule = self.policy.eligibility(score.model)
        if rule is None:
            return "never_alerts"
        if not score.positive:
            return "below_threshold"
        if score.status != "live":
            return "shadow"
        if not _stands(ecg, score):
            return "earlier_score_stands"
        if _alert_id(ecg, score) in self.alerts:
            return None
        age = eligibility.whole_years(ecg, self.born[ecg.ecg_id])
        if reason := (
            self.doubts[ecg.ecg_id]
            or eligibility.ineligible(ecg, age, self.timeline, rule, self.policy)
        ):
            return reason
        assert ecg.acquired_at is not None
        kind = (score.model, score.test)
        alike = (alert for alert in self.cooling.values() if (alert.model, alert.test) == kind)
        return "cool_down" if eligibility.cools_down(alike, ecg.acquired_at, rule) else None

    def _update_alert(self, ecg: ScoredEcg, score: ModelScore) -> None:
        values: dict[str, Any] = {"state": "open"}
        if doubt := self.doubts[ecg.ecg_id]:
            values = {"state": "retracted", "retracted_because": doubt}
        elif score.model == "ht":
            values = alerts.ht_values(ecg, self.timeline, self.results, self.policy, self.now)
        alert = Alert(
            alert_id=_alert_id(ecg, score),
            **_scored(score),
            **_about(ecg),
            **values,
        )
        self.alerts[alert.id] = alert.model_copy(update={"text": alerts.describe(alert)})
        self.cooling.pop(alert.id, None)
        if eligibility.starts_cool_down(alert):
            self.cooling[alert.id] = alert
