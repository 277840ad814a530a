"""A programme and its cases, from a period of the stream."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from pydantic import ValidationError

from ecgscreen.errors import SetupError
from ecgscreen.events.outputs import Alert, Score
from ecgscreen_reports.evidence.case import Case
from ecgscreen_reports.programme.record import Choice, Programme
from ecgscreen_reports.text import counted
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.operate import rejects
from ecgscreen_stream.operate.search import Position, read_through
from ecgscreen_stream.reporting.history import History
from ecgscreen_stream.servers import Cluster

E = TypeVar("E", Score, Alert)

KEPT = timedelta(milliseconds=topics.RETENTION_MS)


def read_period(
    cluster: Cluster, since: datetime | None, until: datetime | None, choice: Choice
) -> tuple[Programme, list[Case]]:
    """The ECGs that were acquired in it, and what has become of them by now."""
    now = datetime.now(UTC)
    start = since or (until or now) - KEPT
    if start >= (until or now):
        raise SetupError("--since must be before --until, and in the past.")

    async def read() -> tuple[Programme, list[Case]]:
        async with reached(cluster) as broker:
            period = _Period(broker, start, until or now, now)
            programme = await (period.read() if choice.id_start is None else period.all_alerts())
            alerts = programme.chosen(choice)
            first = min((alert.acquired_at for alert in alerts), default=now)
            keys = {alert.patient_key for alert in alerts if alert.patient_key}
            history = History(broker, min(first, now) - KEPT, keys)
            await history.catch_up()
            return programme, [await history.case_of(alert, now) for alert in alerts]

    return asyncio.run(read())


class _Period:
    def __init__(self, broker: Broker, start: datetime, end: datetime, now: datetime) -> None:
        self.broker, self.start, self.end = broker, start, end
        self.programme = Programme("the stream", now, (start, end))
        self.first_seen: dict[str, datetime] = {}
        self.unreadable = 0
        self.expired = False

    async def read(self) -> Programme:
        programme, earlier, older = self.programme, Programme("before the period"), set()
        async for sent_at, score in self._events(topics.SCORES, Score):
            if self._holds(at := self._time_of(score, sent_at)):
                programme.add_score(score, at)
            elif score.revision == 1 and self._holds(sent_at):
                older.add(score.ecg_id)
        for topic in topics.ALERTS.values():
            async for sent_at, alert in self._events(topic, Alert):
                if self._holds(at := self._time_of(alert, sent_at)):
                    programme.add_alert(alert)
                elif at < self.start:
                    earlier.add_alert(alert)
        for each in await rejects.list_rejects(self.broker, rejects.Choice(self.start)):
            if self._holds(each.at):
                position = Position.of(each.reject.source, self.broker)
                is_ecg = position is not None and position.topic == topics.RECORDINGS
                programme.add_reject(each.reject, is_ecg)
        notes = {
            "Kafka may have dropped the start of this period, as it does after 45 days.": (
                self.expired or self.start < datetime.now(UTC) - KEPT - timedelta(days=1)
            ),
            f"Not counted: {counted(len(older), 'ECG')} that came in this period but dated before "
            "it, as backfill or from a cart with a wrong clock.": older,
            "Earlier ECGs also have alerts that still wait. An earlier --since shows them.": (
                earlier.waiting()
            ),
            f"Not counted: {counted(self.unreadable, 'unreadable record')}.": self.unreadable,
        }
        programme.notes += [note for note, applies in notes.items() if applies]
        return programme

    async def all_alerts(self) -> Programme:
        """One that is asked for by its id may be of any period."""
        for topic in topics.ALERTS.values():
            async for _, alert in self._events(topic, Alert):
                self.programme.add_alert(alert)
        return self.programme

    def _holds(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

    def _time_of(self, event: Score | Alert, sent_at: datetime) -> datetime:
        """A cart whose clock runs ahead must not hide its ECGs in the future."""
        if event.acquired_at and event.acquired_at <= sent_at:
            return self.first_seen.get(event.ecg_id, event.acquired_at)
        return self.first_seen.setdefault(event.ecg_id, sent_at)

    async def _events(self, topic: str, kind: type[E]) -> AsyncIterator[tuple[datetime, E]]:
        held = await self.broker.extents(topic)
        extents = await self.broker.extents_since(topic, self.start)
        self.expired |= any(its and 0 < held[n].start == its.start for n, its in extents.items())
        # Alerts are few, and those from before the period may still wait.
        async for record in read_through(self.broker, topic, held if kind is Alert else extents):
            try:
                yield record.arrived_at(), kind.model_validate_json(record.value)
            except ValidationError:
                self.unreadable += 1
