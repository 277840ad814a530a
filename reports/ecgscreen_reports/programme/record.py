"""The events of a period, kept as compactly as a report allows."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ecgscreen.errors import SetupError
from ecgscreen.events.outputs import Alert, Reject, Score

WAITING = ("open", "unanswered")


class Scorer(NamedTuple):
    model: str
    version: str
    test: bool
    live: bool


class Scored(NamedTuple):
    revision: int
    ecg_id: str
    at_s: float | None
    score: float
    threshold: float
    no_alert_reason: str | None


@dataclass(frozen=True)
class Choice:
    """Whose evidence is wanted: one alert's, or that of the newest open, then unanswered ones."""

    id_start: str | None
    most: int


@dataclass
class Programme:
    """Of each event, the highest revision stands, in whatever order they are added."""

    origin: str
    as_of: datetime | None = None
    period: tuple[datetime, datetime] | None = None
    """Unless it is that of its ECGs."""
    scores: dict[Scorer, dict[str, Scored]] = field(default_factory=dict)
    alerts: dict[str, Alert] = field(default_factory=dict)
    ecg_rejects: dict[str, Reject] = field(default_factory=dict)
    record_rejects: Counter[str] = field(default_factory=Counter)
    """Of lab and patient records, by cause."""
    notes: list[str] = field(default_factory=list)

    def add_score(self, score: Score, at: datetime | None) -> None:
        scorer = Scorer(score.model, score.model_version, score.test, score.model_status == "live")
        scores = self.scores.setdefault(scorer, {})
        if score.id not in scores or scores[score.id].revision < score.revision:
            values = score.score, score.threshold, score.no_alert_reason
            at_s = at.timestamp() if at else None
            scores[score.id] = Scored(score.revision, sys.intern(score.ecg_id), at_s, *values)

    def add_alert(self, alert: Alert) -> None:
        if alert.id not in self.alerts or self.alerts[alert.id].revision < alert.revision:
            self.alerts[alert.id] = alert

    def add_reject(self, reject: Reject, is_ecg: bool) -> None:
        if is_ecg:
            self.ecg_rejects[reject.reject_id] = reject
        else:
            self.record_rejects[reject.reason] += 1

    @property
    def is_demo(self) -> bool:
        return any(each.test for each in self.scores) or any(a.test for a in self.alerts.values())

    def scored_ids(self) -> set[str]:
        return {each.ecg_id for scores in self.scores.values() for each in scores.values()}

    def waiting(self) -> list[Alert]:
        """The newest first."""
        alerts = (alert for alert in self.alerts.values() if alert.state in WAITING)
        return sorted(alerts, key=lambda alert: (alert.acquired_at, alert.id), reverse=True)

    def chosen(self, choice: Choice) -> list[Alert]:
        if choice.id_start is None:
            return sorted(self.waiting(), key=lambda alert: alert.state != "open")[: choice.most]
        start = choice.id_start.strip().casefold()
        found = [alert for id, alert in self.alerts.items() if start and id.startswith(start)]
        if not found:
            raise SetupError(f"No alert's id starts so in {self.origin}.")
        if len(found) > 1:
            raise SetupError(f"{len(found)} alerts' ids start so. Give more digits.")
        return found
