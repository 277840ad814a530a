"""Alerts and scores by the site's days."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ecgscreen.events.base import name_of_model
from ecgscreen_reports.programme.figures import alerts_by_kind, title_of
from ecgscreen_reports.programme.record import Programme

MOST_STEPS = 120
STRAY_DAYS = 366

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class AlertRate:
    title: str
    per_day: Numbers
    """In each step of the calendar."""
    mean: float
    most_in_a_day: int


@dataclass(frozen=True)
class ScoreTrend:
    title: str
    count: int
    low_median_high: Numbers
    """The 5th, 50th and 95th percentile of each step. NaN for one without ECGs."""
    threshold: Numbers


class Calendar:
    """Steps of whole days, from the first ECG to the last."""

    def __init__(self, programme: Programme, zone: tzinfo) -> None:
        self._programme, self._zone = programme, zone
        times = {s.ecg_id: s.at_s for scores in programme.scores.values() for s in scores.values()}
        times |= {id: at for id, at in self._alert_times() if id not in times}
        self._day_of = {id: self._day(at_s) for id, at_s in times.items() if at_s is not None}
        days = np.fromiter(self._day_of.values(), int)
        if len(days):
            # One cart whose clock is decades off would squeeze all the others into one step.
            low, high = np.percentile(days, [25, 75], method="nearest")
            reach = max(STRAY_DAYS, 3 * (high - low))
            days = days[(low - reach <= days) & (days <= high + reach)]
        self.strays = len(times) - len(days)
        self.days = int(np.ptp(days)) + 1 if len(days) else 0
        self._first = int(days.min()) if len(days) else 1
        self.step_days = max(1, ceil(self.days / MOST_STEPS))
        self._edges = np.array([*range(0, self.days, self.step_days), self.days])

    @property
    def edges(self) -> list[date]:
        """The first day of each step, and the day after the last."""
        return [date.fromordinal(self._first + each) for each in self._edges.tolist()]

    @property
    def last_day(self) -> date:
        return date.fromordinal(self._first + self.days - 1)

    def _alert_times(self) -> Iterator[tuple[str, float]]:
        return ((a.ecg_id, a.acquired_at.timestamp()) for a in self._programme.alerts.values())

    def _day(self, at_s: float) -> int:
        return datetime.fromtimestamp(at_s, self._zone).toordinal()

    def _days_in(self, ecg_ids: Iterable[str]) -> NDArray[np.int64]:
        """Counted from the first. -1 for an ECG that has no place."""
        days = np.fromiter((self._day_of.get(id, 0) for id in ecg_ids), int) - self._first
        return np.where((days >= 0) & (days < self.days), days, -1)

    def alert_rates(self) -> Iterator[AlertRate]:
        for kind, alerts in alerts_by_kind(self._programme).items():
            days = self._days_in(alert.ecg_id for alert in alerts if alert.state != "retracted")
            if len(days := days[days >= 0]):
                per_day = np.histogram(days, self._edges)[0] / np.diff(self._edges)
                most = int(np.bincount(days).max())
                yield AlertRate(title_of(*kind), per_day, len(days) / self.days, most)

    def score_trends(self) -> Iterator[ScoreTrend]:
        for scorer, scores in sorted(self._programme.scores.items()):
            once = {each.ecg_id: (each.score, each.threshold) for each in scores.values()}
            values, steps = np.array([*once.values()]), self._days_in(once) // self.step_days
            trend = np.full((4, len(self._edges) - 1), np.nan)
            for step in np.unique(steps[steps >= 0]):
                score, threshold = values[steps == step].T
                trend[:, step] = *np.percentile(score, [5, 50, 95]), np.median(threshold)
            if (steps >= 0).any():
                title = name_of_model(scorer.model, scorer.version) + " in shadow" * (
                    not scorer.live
                )
                yield ScoreTrend(title, len(once), trend[:3], trend[3])
