"""Facts about one patient, with times in hours from an ECG at T0."""

import re
from datetime import UTC, datetime, timedelta

from ecgscreen.events.facts import LabResult, ModelScore, PatientUpdate, ScoredEcg
from ecgscreen.rules.decide import decide
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.timeline import Published, Timeline

T0 = datetime(2026, 3, 4, 12, tzinfo=UTC)
DAY = 24
WHO = {"patient_id": "42", "patient_key": "42"}


def at(hours):
    return T0 + timedelta(hours=hours)


def score(value=0.9, model="ht", **fields):
    usual = {"model_version": "1", "status": "live", "test": False, "threshold": 0.5}
    return ModelScore(model=model, score=value, **usual | fields)


def ecg(hours=0, *scores, **fields):
    usual = {
        "ecg_id": f"ecg at {hours}",
        "acquired_at": at(hours),
        "acquired_on": at(hours).date(),
        "arrived_at": at(hours),
        "age_years": 60,
    }
    return ScoredEcg(source="test", scores=scores or (score(),), **WHO | usual | fields)


def tsh(value, hours=1, analyte="tsh", **fields):
    comparator, number = re.fullmatch(r"([<>]=?)?(.*)", str(value)).groups()
    return LabResult(
        analyte=analyte,
        value=None if value is None else float(number),
        comparator=comparator,
        collected_at=at(hours),
        **WHO | fields,
    )


def ft4(value, hours=1, **fields):
    return tsh(value, hours, "ft4", **fields)


def update(**fields):
    return PatientUpdate(**WHO | fields)


class Patient:
    """Decides after each fact, as the stream does."""

    def __init__(self, *facts, now=None, **policy):
        self.timeline, self.published, self.sent = Timeline(), Published(), []
        self.policy, self.now = Policy(**policy), now
        self.tell(*facts)

    def tell(self, *facts):
        for fact in facts:
            self.timeline.add(fact)
            self.wait_until(self.now)
        return self

    def wait_until(self, now):
        self.now = now
        for event in decide(self.timeline, self.published, self.policy, now):
            self.published.record(event)
            self.sent.append(event)
        return self

    @property
    def pair(self):
        (pair,) = self.published.pairs.values() or [None]
        return pair

    @property
    def alerts(self):
        return list(self.published.alerts.values())

    @property
    def alert(self):
        (alert,) = self.alerts
        return alert

    @property
    def reasons(self):
        return [score.no_alert_reason for score in self.published.scores.values()]
