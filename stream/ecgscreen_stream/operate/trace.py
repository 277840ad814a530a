"""Tells what happened to an ECG, from what the topics hold."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.outputs import Alert, Pair, Reject, Score
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.delivery.ledger import Entry, Ledger
from ecgscreen_stream.log_reader import event_in
from ecgscreen_stream.operate.rejects import Choice, Listed, list_rejects
from ecgscreen_stream.operate.search import Position, containing
from ecgscreen_stream.operate.story import Story
from ecgscreen_stream.publish import recording_message
from ecgscreen_stream.record import Record

M = TypeVar("M", bound=BaseModel)

CLOCK_SLACK = timedelta(days=1)


def _parsed(kind: type[M], records: Iterable[Record]) -> list[tuple[datetime, M]]:
    found = []
    for record in records:
        with suppress(ValidationError):
            found.append((record.arrived_at(), kind.model_validate_json(record.value)))
    return found


def _field(name: str, value: str) -> bytes:
    return b'"%s":%s' % (name.encode(), to_json(value))


@dataclass
class Tracer:
    """Each search returns the lines to show, and none if it finds nothing."""

    broker: Broker
    since: datetime
    _rejects: list[Listed] | None = None
    _ledger: Ledger | None = None

    async def by_name(self, name: str) -> list[str]:
        if position := Position.of(name, self.broker):
            return await self._by_position(position)
        if not re.fullmatch("[0-9a-f]{8,32}", name := name.casefold()):
            raise SetupError(
                "Give a file, a place such as ecg.recordings:0:17, or at least 8 digits of the id "
                "of an ECG, an alert or a reject."
            )
        if lines := await self._stories(_field("ecg_id", name)[:-1]):
            return lines
        for topic in topics.ALERTS.values():
            for _, alert in await self._find(Alert, topic, _field("alert_id", name)[:-1]):
                return await self._stories(_field("ecg_id", alert.ecg_id))
        for reject in (each.reject for each in await self._rejected()):
            if reject.reject_id.startswith(name) or (reject.ecg_id or "").startswith(name):
                return await self._by_source(reject.source)
        return []

    async def by_patient(self, key: str) -> list[str]:
        filed = await self._filed(_field("patient_key", key), key)
        ids = dict.fromkeys(ecg.ecg_id for _, ecg in filed)
        return [line for id in ids for line in await self._stories(_field("ecg_id", id))]

    async def by_file(self, file: Path, site: Site) -> list[str]:
        message, since = recording_message(file), self.since
        if isinstance(message, Reject):
            raise SetupError(message.detail)
        read = prepare(message.value, Envelope(file.name), site)
        if isinstance(read, Recording):
            if lines := await self._stories(_field("ecg_id", read.fact.ecg_id)):
                return lines
            if read.fact.acquired_at:
                since = max(
                    since, min(read.fact.acquired_at, datetime.now(since.tzinfo)) - CLOCK_SLACK
                )
        # It was rejected, or still waits, or has another id for the headers that came with it.
        for record in await containing(self.broker, topics.RECORDINGS, since, message.value):
            if record.value == message.value:
                position = Position(topics.RECORDINGS, record.partition, record.offset)
                return await self._by_position(position)
        if isinstance(read, Reject):
            return [f"It is not in Kafka. It would be rejected as {read.reason}: {read.detail}"]
        return []

    async def _by_position(self, at: Position) -> list[str]:
        source = f"{self.broker.cluster.prefix}{at.topic}:{at.partition}:{at.offset}"
        if lines := await self._by_source(source):
            return lines
        if at.topic != topics.RECORDINGS or (record := await at.fetch(self.broker)) is None:
            return []
        if record.arrived_at() < self.since:
            return []
        return [
            f"It arrived at {record.arrived_at():%Y-%m-%d %H:%M:%S} UTC as {source}, and no "
            "`score` worker has finished it. Run `ecgscreen doctor`."
        ]

    async def _by_source(self, source: str) -> list[str]:
        rejects = [each for each in await self._rejected() if each.reject.source == source]
        return await self._stories(_field("source", source)) or [
            f"Rejected: {each.line()}" for each in rejects
        ]

    async def _rejected(self) -> list[Listed]:
        if self._rejects is None:
            self._rejects = await list_rejects(self.broker, Choice(self.since, with_replayed=True))
        return self._rejects

    async def _find(
        self, kind: type[M], topic: str, text: bytes, key: str | None = None
    ) -> list[tuple[datetime, M]]:
        return _parsed(kind, await containing(self.broker, topic, self.since, text, key))

    async def _filed(self, text: bytes, key: str | None = None) -> list[tuple[datetime, ScoredEcg]]:
        records = await containing(self.broker, topics.EVENTS, self.since, text, key)
        events = ((record.arrived_at(), event_in(record)) for record in records)
        found = [(at, event) for at, event in events if isinstance(event, ScoredEcg)]
        return sorted(found, key=lambda each: each[0])

    async def _stories(self, text: bytes) -> list[str]:
        stories: dict[str, Story] = {}
        for at, ecg in await self._filed(text):
            stories.setdefault(ecg.ecg_id, Story()).filed.append((at, ecg))
        for story in stories.values():
            await self._complete(story)
        return [line for story in stories.values() for line in story.lines()]

    async def _complete(self, story: Story) -> None:
        about = _field("ecg_id", story.ecg.ecg_id)
        for key in {ecg.patient_key for _, ecg in story.filed}:
            under = key or story.ecg.ecg_id
            story.scores += await self._find(Score, topics.SCORES, about, under)
            story.pairs += await self._find(Pair, topics.PAIRS, about, under)
            for topic in topics.ALERTS.values():
                story.alerts += await self._find(Alert, topic, about, under)
            if key:
                theirs = _field("patient_key", key)
                story.results += await self._find(LabResult, topics.EVENTS, theirs, key)
        story.rejects = [
            each for each in await self._rejected() if each.reject.ecg_id == story.ecg.ecg_id
        ]
        if story.alerts:
            if self._ledger is None:
                self._ledger = Ledger(self.broker)
                await self._ledger.catch_up()
            story.accounts = self._ledger.accounts
            story.deliveries = await self._find(Entry, topics.DELIVERIES, about)
