"""Puts what is known of one ECG into words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.outputs import Alert, NoAlertReason, Pair, Score
from ecgscreen_stream.delivery.ledger import Account, Entry
from ecgscreen_stream.operate.rejects import Listed

WHY_NO_ALERT: dict[NoAlertReason, str] = {
    "below_threshold": "the score is under the threshold",
    "shadow": "the model was in shadow",
    "never_alerts": "this model never alerts",
    "earlier_score_stands": "an earlier live score of this ECG stands",
    "cool_down": "another ECG of this patient alerted within the cool-down",
    "no_patient_id": "it has no patient id, or a placeholder",
    "no_acquisition_time": "it has no time of acquisition",
    "withdrawn": "it was withdrawn, or moved to another patient",
    "merged": "this id was merged into another",
    "birth_date_mismatch": "the birth dates of the cart, the lab and the EHR disagree",
    "backfill": "it arrived too long after the time on it; if it is new, the cart's clock is wrong",
    "deceased": "the patient has died",
    "opted_out": "the patient has opted out",
    "known_condition": "the patient is known to have the condition",
    "known_treatment": "the patient is being treated for the condition",
    "care_setting": "the policy leaves out its care setting",
    "unknown_age": "neither the file nor the EHR gives an age",
    "age_out_of_range": "the patient's age is outside the policy's range",
}
RESULTS_SHOWN = 10

Step = tuple[datetime, str]


@dataclass
class Story:
    """Each event comes with the time that Kafka has for it."""

    filed: list[tuple[datetime, ScoredEcg]] = field(default_factory=list)
    results: list[tuple[datetime, LabResult]] = field(default_factory=list)
    scores: list[tuple[datetime, Score]] = field(default_factory=list)
    pairs: list[tuple[datetime, Pair]] = field(default_factory=list)
    alerts: list[tuple[datetime, Alert]] = field(default_factory=list)
    deliveries: list[tuple[datetime, Entry]] = field(default_factory=list)
    rejects: list[Listed] = field(default_factory=list)
    accounts: dict[str, Account] = field(default_factory=dict)

    @property
    def ecg(self) -> ScoredEcg:
        return self.filed[0][1]

    def lines(self) -> Iterator[str]:
        ecg = self.ecg
        taken = (
            f"{ecg.acquired_at:%Y-%m-%d %H:%M:%S} UTC" if ecg.acquired_at else "at no known time"
        )
        yield f"ECG {ecg.ecg_id}, acquired {taken} on cart {ecg.cart or 'unknown'}"
        first_told: dict[str, datetime] = {}
        for at, text in sorted((*self._inputs(), *self._outputs()), key=lambda step: step[0]):
            first_told.setdefault(text, at)
        yield from (f"  {at:%Y-%m-%d %H:%M:%S}  {text}" for text, at in first_told.items())
        yield from (f"  {line}" for line in self._loose_ends())

    def _inputs(self) -> Iterator[Step]:
        for at, ecg in self.filed:
            patient = f"patient {ecg.patient_key}" if ecg.patient_key else "no patient"
            if ecg.passed:
                yield at, f"passed on from patient {ecg.passed[-1]} to {patient}"
            else:
                yield ecg.arrived_at or at, f"arrived as {ecg.source}"
                yield at, f"passed the quality gate, and was scored and filed under {patient}"
        if taken := self.ecg.acquired_at:
            nearest = sorted(self.results, key=lambda each: abs(each[1].collected_at - taken))
            for at, result in nearest[:RESULTS_SHOWN]:
                yield at, _result(result, (result.collected_at - taken) / timedelta(hours=1))

    def _outputs(self) -> Iterator[Step]:
        for at, score in self.scores:
            reason = score.no_alert_reason
            yield (
                at,
                f"{score.model_name} scored {score.score:g} against "
                f"{score.threshold:g}: "
                + (f"no alert, as {WHY_NO_ALERT[reason]} ({reason})" if reason else "it alerts"),
            )
        for at, pair in self.pairs:
            made = f"TSH {pair.tsh_text}, {pair.label}" if pair.label else "undone"
            yield at, f"pair, revision {pair.revision}: {made}"
        for at, alert in self.alerts:
            yield at, f"{_name(alert)}: {alert.state}. {alert.text}"
        for at, entry in self.deliveries:
            if entry.alert:
                code = f" ({entry.code})" if entry.code else ""
                yield at, f"{_name(entry.alert)}: {entry.action} at {entry.destination}{code}"
        for listed in self.rejects:
            yield listed.at, f"rejected as {listed.reject.reason}: {listed.reject.detail}"

    def _loose_ends(self) -> Iterator[str]:
        if not self.scores:
            yield "`decide` has published nothing about it yet. Run `ecgscreen doctor`."
        elif not self.pairs:
            doubt = not (self.ecg.patient_key and self.ecg.acquired_at) or self.rejects
            cause = "its patient or time is in doubt" if doubt else "no usable TSH is near enough"
            yield f"It has no pair, as {cause}."
        latest = {each.id: each for _, each in sorted(self.alerts, key=lambda a: a[1].revision)}
        for alert in latest.values():
            if not self.accounts:
                yield f"{_name(alert)} has gone nowhere: `deliver` has never run."
            for name, account in self.accounts.items():
                if account.delivered.get(alert.id, 0) < alert.revision:
                    yield f"{_name(alert)} has not reached {name}: {_hindrance(account, alert)}."


def _name(alert: Alert) -> str:
    return f"{alert.model.upper()} alert {alert.id[:12]}, revision {alert.revision}"


def _result(result: LabResult, hours: float) -> str:
    value = "" if result.value is None else f" {result.comparator or ''}{result.value:g}"
    name, side = "TSH" if result.analyte == "tsh" else "free T4", "after" if hours > 0 else "before"
    return f"{name}{value} ({result.status}), collected {abs(hours):.1f} h {side} the ECG"


def _hindrance(account: Account, alert: Alert) -> str:
    if entry := account.undelivered.get(alert.id):
        return f"it is {entry.action}; see `ecgscreen deliver status`"
    if not account.wants(alert):
        return "the ECG is from before that destination's --since"
    if account.paused:
        return "delivery is paused"
    return f"its deliverer is behind, or takes no {'test' if alert.test else 'real'} alerts"
