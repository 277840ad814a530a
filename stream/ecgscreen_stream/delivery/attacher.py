"""Follows each delivered alert with its evidence, in a message of its own.

It reads the ledger behind the courier, and holds no lock or connection that the courier needs.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NoReturn

from pydantic import ValidationError

from ecgscreen.errors import DAMAGE
from ecgscreen.events.outputs import Alert
from ecgscreen_stream import metrics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.delivery.ledger import Entry
from ecgscreen_stream.delivery.notice import Addressing, Destination, Notice, RefusedError
from ecgscreen_stream.delivery.pdf_maker import NoPdfError, NotReadyError, PdfMaker
from ecgscreen_stream.lifecycle import Basics, Process
from ecgscreen_stream.outages import EhrAwayError
from ecgscreen_stream.topics import DELIVERIES

TRIES = 4
FOLLOW_S = 1
LONGEST_WAIT_S = 30


log = logging.getLogger(__name__)


@dataclass
class _Owed:
    alert: Alert
    offset: int
    delivered_at: datetime
    failures: int = 0
    due: float = 0


@dataclass
class Attacher:
    name: str
    destination: Destination
    addressing: Addressing
    maker: PdfMaker
    retry_s: float

    def __post_init__(self) -> None:
        self._born = datetime.now(UTC)
        self._owed: dict[str, _Owed] = {}
        self._next_offset: int | None = None
        self._committed: int | None = None
        self._paused = False

    async def run(self, basics: Basics) -> None:
        """It never raises, which would end the process."""
        while True:
            try:
                async with Broker.connected(basics.cluster, [DELIVERIES]) as broker:
                    await self._follow(broker)
            except Exception as error:  # noqa: BLE001
                log.warning("PDFs wait: %s", type(error).__name__)
                await asyncio.sleep(min(self.retry_s, LONGEST_WAIT_S))

    async def _follow(self, broker: Broker) -> None:
        group = broker.cluster.group(f"pdf-{self.name}")
        if self._next_offset is None:
            place = (await broker.places(group, DELIVERIES))[0]
            fresh = (await broker.extents_since(DELIVERIES, self._born))[0].start
            self._next_offset = fresh if place.committed is None else min(place.committed, fresh)
        while True:
            await self._catch_up(broker)
            done = min((each.offset for each in self._owed.values()), default=self._next_offset)
            # Never past a pause, so that it holds through a restart.
            if done != self._committed and not self._paused:
                await broker.commit(group, DELIVERIES, {0: done})
                self._committed = done
            due = [each for each in self._owed.values() if each.due <= time.monotonic()]
            if due and not self._paused:
                first = min(due, key=lambda each: (each.alert.state != "retracted", each.due))
                await self._attach(first, broker)
            else:
                await asyncio.sleep(FOLLOW_S)

    async def _catch_up(self, broker: Broker) -> None:
        held = (await broker.extents(DELIVERIES, [0]))[0]
        unread = range(max(held.start, self._next_offset or 0), held.stop)
        async for record in broker.records(DELIVERIES, 0, unread):
            with suppress(ValidationError):
                self._note(Entry.model_validate_json(record.value), record.offset)
            self._next_offset = record.offset + 1
            await asyncio.sleep(0)
        metrics.PDFS_WAITING.set(len(self._owed))

    def _note(self, entry: Entry, offset: int) -> None:
        if entry.destination not in (None, self.name):
            return
        if entry.action in ("paused", "resumed"):
            self._paused = entry.action == "paused"
        elif entry.action == "delivered" and (alert := entry.alert):
            earlier = self._owed.get(alert.id)
            if earlier is None or earlier.alert.revision < alert.revision:
                self._owed[alert.id] = _Owed(alert, offset, entry.at)
                metrics.PDFS.labels("overtaken").inc(earlier is not None)

    async def _attach(self, owed: _Owed, broker: Broker) -> None:
        alert = owed.alert
        try:
            pdf = await self.maker.make(alert)
            # While it was made, the alert may have been retracted, or delivery paused.
            await self._catch_up(broker)
            if self._paused or self._owed[alert.id] is not owed:
                return
            notice = Notice(alert, *self.addressing.of(alert), alert.text, owed.delivered_at, pdf)
            await self.destination.send(notice)
        except (EhrAwayError, NotReadyError) as error:
            log.warning("PDFs wait: %s", error)
            owed.due = time.monotonic()  # The others go first: it may be this one's fault.
            await asyncio.sleep(min(self.retry_s, LONGEST_WAIT_S))
        except (NoPdfError, RefusedError, *DAMAGE) as error:
            cause = type(error).__name__ if isinstance(error, DAMAGE) else error
            owed.failures += 1
            owed.due = time.monotonic() + self.retry_s
            refused = isinstance(error, RefusedError) and error.final
            # A retraction's PDF takes the place of a tracing that may be another patient's.
            if refused or (owed.failures >= TRIES and alert.state != "retracted"):
                log.warning("Alert %s goes without its PDF: %s", alert.id, cause)
                self._finish(alert, "refused" if refused else "failed")
            else:
                log.warning("The PDF of alert %s is deferred: %s", alert.id, cause)
        else:
            self._finish(alert, "delivered")

    def _finish(self, alert: Alert, outcome: str) -> None:
        del self._owed[alert.id]
        metrics.PDFS.labels(outcome).inc()


class AttachingProcess(Process):
    """Runs an attacher once its own work has started."""

    def __init__(self, basics: Basics, attacher: Attacher) -> None:
        super().__init__(basics)
        self._attacher = attacher

    def run(self, start: Callable[[], Awaitable[str]]) -> NoReturn:
        async def start_both() -> str:
            running = await start()
            self.on_stop.append(self._attacher.maker.stop)
            self.spawn(self._attacher.run(self.basics))
            return f"{running}, with PDFs"

        super().run(start_both)
