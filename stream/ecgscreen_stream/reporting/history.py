"""Patients' facts and alerts, read once from the topics and then followed."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError
from pydantic_core import from_json

from ecgscreen.events.facts import Fact
from ecgscreen.events.outputs import Alert
from ecgscreen.rules.timeline import Timeline
from ecgscreen_reports.evidence.case import Case, ecg_among
from ecgscreen_serving.screen import standing_facts
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.log_reader import parse_event
from ecgscreen_stream.operate.search import Position, partition_of, read_through
from ecgscreen_stream.record import Record

Shelf = tuple[str, str]
"""A topic and a patient's key."""


class History:
    def __init__(self, broker: Broker, since: datetime, keys: Collection[str] | None) -> None:
        """Of the patients with these `keys`, or of all."""
        self._broker, self._since, self._keys = broker, since, keys
        self._read_to: dict[tuple[str, int], int] = {}
        self._records: dict[Shelf, list[Record]] = defaultdict(list)
        self._as_read: dict[tuple[str, int], deque[tuple[Shelf, Record]]] = defaultdict(deque)

    async def catch_up(self) -> None:
        for topic in (topics.EVENTS, *topics.ALERTS.values()):
            extents = await self._broker.extents_since(topic, self._since)
            theirs = {partition_of(key, len(extents)) for key in self._keys or ()}
            unread = {
                number: range(max(held.start, self._read_to.get((topic, number), 0)), held.stop)
                for number, held in extents.items()
                if self._keys is None or number in theirs
            }
            async for record in read_through(self._broker, topic, unread):
                self._read_to[topic, record.partition] = record.offset + 1
                if (key := _patient_in(record)) and (self._keys is None or key in self._keys):
                    self._records[topic, key].append(record)
                    self._as_read[topic, record.partition].append(((topic, key), record))

    def forget(self, before: datetime) -> None:
        self._since = before
        for oldest_first in self._as_read.values():
            while oldest_first and oldest_first[0][1].arrived_at() < before:
                shelf, record = oldest_first.popleft()
                self._records[shelf].remove(record)
                if not self._records[shelf]:
                    del self._records[shelf]

    async def case_of(self, alert: Alert, as_of: datetime) -> Case:
        events = (parse_event(each.value) for each in self._of(topics.EVENTS, alert))
        facts = standing_facts(Timeline.of(each for each in events if isinstance(each, Fact)))
        files, ecg = [], ecg_among(facts, alert)
        position = ecg and Position.of(ecg.source, self._broker)
        if position and (record := await position.fetch(self._broker)):
            files.append((record.source, record.value))
        # A revision that was sent again has the time of its first sending.
        first_sent = {each.revision: (at, each) for at, each in [*self._revisions(alert)][::-1]}
        first_sent.setdefault(alert.revision, (as_of, alert))
        note = f"It covers what reached the stream since {self._since:%Y-%m-%d}."
        return Case(alert, as_of, list(first_sent.values()), facts, files, note=note)

    def _of(self, topic: str, alert: Alert) -> list[Record]:
        return self._records.get((topic, alert.patient_key or ""), [])

    def _revisions(self, alert: Alert) -> Iterator[tuple[datetime, Alert]]:
        for record in self._of(topics.ALERTS[alert.model], alert):
            with suppress(ValidationError):
                each = Alert.model_validate_json(record.value)
                if each.id == alert.id and each.revision <= alert.revision:
                    yield record.arrived_at(), each


def _patient_in(record: Record) -> str | None:
    """None for the many records that no timeline needs: ticks, admissions and the like."""
    if b'"patient_key"' not in record.value:
        return None
    with suppress(ValueError, AttributeError):
        event = from_json(record.value)
        withdraws = event.get("withdrawn_ecg_ids") or event.get("withdrawn_spans")
        if isinstance(key := event.get("patient_key"), str):
            return key if event.get("kind") != "patient" or withdraws else None
    return None
