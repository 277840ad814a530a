"""Takes the alert topics to one destination."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.outputs import Alert, Reject
from ecgscreen_stream import metrics, topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.consume import Agent
from ecgscreen_stream.delivery.ledger import Action, Entry, Ledger
from ecgscreen_stream.delivery.notice import Addressing, Destination, Notice, RefusedError
from ecgscreen_stream.delivery.track_record import TrackRecord
from ecgscreen_stream.lifecycle import Process
from ecgscreen_stream.record import Record

BATCH_SIZE = 20
FIRST_START_LOOKS_BACK = timedelta(days=7)
QUICK_RETRIES_S = (0.5, 1, 2)
PAUSE_CHECK_S = 1
FOLLOW_LEDGER_S = 15

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Route:
    name: str
    destination: Destination
    addressing: Addressing
    for_tests: bool
    since: datetime | None
    models: Path | None
    retry_deferred_s: float


def run_courier(process: Process, route: Route) -> NoReturn:
    async def start() -> str:
        broker = await process.connect(topics.ALL)
        courier = _Courier(process, broker, route)
        await courier.open_account()
        app = process.app(f"deliver-{route.name}", buffered_records=2 * BATCH_SIZE)
        courier.agents = [
            Agent(app, broker, process.outages, topic, BATCH_SIZE, courier.handle)
            for topic in topics.ALERTS.values()
        ]
        await process.launch(app, courier.agents, needs="ehr")
        process.spawn(courier.retry_deferred_forever())
        process.spawn(courier.follow_ledger_forever())
        return f"delivery of {'test' if route.for_tests else 'real'} alerts to {route.name}"

    process.run(start)


class _Courier:
    def __init__(self, process: Process, broker: Broker, route: Route) -> None:
        self.broker, self.route, self.outages = broker, route, process.outages
        self.ledger = Ledger(broker)
        self.account = self.ledger.account(route.name)
        self.track_record = TrackRecord(route.models)
        self.agents: list[Agent] = []
        self.one_at_a_time = asyncio.Lock()

    async def open_account(self) -> None:
        await self._catch_up()
        since = self.route.since or self.account.since or datetime.now(UTC) - FIRST_START_LOOKS_BACK
        if since != self.account.since:
            await self._write("started", since=since)

    async def handle(self, records: list[Record]) -> None:
        for record in records:
            try:
                alert = _alert_in(record)
            except InputError as error:
                reject = Reject.of(record.source, error)
                await self.outages.wait_out("kafka", partial(self.broker.send, [reject]))
                continue
            if alert.test != self.route.for_tests:
                metrics.DELIVERIES.labels("not_for_here").inc()
                continue
            async with self.one_at_a_time:
                await self._deliver(alert, record.arrived_at())

    async def _deliver(self, alert: Alert, issued_at: datetime) -> None:
        # One that was deferred before holds the others up for a single try only.
        waits = [] if alert.id in self.account.undelivered else list(QUICK_RETRIES_S)
        while True:
            try:
                outcome = await self.outages.wait_out("ehr", partial(self._try, alert, issued_at))
            except RefusedError as refusal:
                if waits and not refusal.final:
                    await asyncio.sleep(waits.pop(0))
                    continue
                action: Action = "refused" if refusal.final else "deferred"
                log.warning("Alert %s is %s: %s", alert.id, action, refusal.code)
                await self._write(action, alert=alert, code=refusal.code, detail=refusal.detail)
                metrics.DELIVERIES.labels(action).inc()
            else:
                metrics.DELIVERIES.labels(outcome).inc()
            return

    async def _try(self, alert: Alert, issued_at: datetime) -> str:
        while True:
            # Read before every try: another process may have sent a later revision meanwhile.
            await self._catch_up()
            for agent in self.agents:
                agent.note_progress()
            if not self.account.paused:
                break
            await asyncio.sleep(PAUSE_CHECK_S)
        if not self.account.wants(alert):
            return "not_needed"
        if self.account.is_behind_another(alert):
            await self._write("deferred", alert=alert, code="behind an earlier alert")
            return "deferred"
        known = await self.track_record.of(alert, self.account.states)
        text = f"{alert.text} {known}".strip()
        await self.route.destination.send(
            Notice(alert, *self.route.addressing.of(alert), text, issued_at)
        )
        # After the sending: a crash between the two sends this one revision again.
        await self._write("delivered", alert=alert)
        return "delivered"

    async def retry_deferred_forever(self) -> None:
        """Through the alert topics, so that each is again sent by its patient's one owner."""
        while True:
            await asyncio.sleep(self.route.retry_deferred_s)
            async with self.one_at_a_time:
                await self._catch_up()
                lags = [await self.outages.wait_out("kafka", agent.lag) for agent in self.agents]
                if not self.account.paused and not any(any(lag.values()) for lag in lags):
                    deferred = self.account.with_action("deferred")
                    await self.outages.wait_out("kafka", partial(self.broker.send, deferred))

    async def follow_ledger_forever(self) -> None:
        """So that the metrics show a pause, or another deliverer's work, while none comes here."""
        while True:
            await asyncio.sleep(FOLLOW_LEDGER_S)
            async with self.one_at_a_time:
                await self._catch_up()

    async def _catch_up(self) -> None:
        await self.outages.wait_out("kafka", self.ledger.catch_up)
        self._show_account()

    def _show_account(self) -> None:
        metrics.PAUSED.labels(self.route.name).set(self.account.paused)
        metrics.UNDELIVERED.labels(self.route.name).set(len(self.account.undelivered))

    async def _write(self, action: Action, **fields: Any) -> None:
        entry = Entry(action=action, destination=self.route.name, **fields)
        if await self.outages.wait_out("kafka", partial(self.ledger.write, entry)):
            self._show_account()
        else:
            await self._catch_up()


def _alert_in(record: Record) -> Alert:
    try:
        alert = Alert.model_validate_json(record.value)
        if alert.patient_id and alert.patient_key and alert.model in topics.ALERTS:
            return alert
    except ValidationError:
        pass
    raise InputError(Reason.MALFORMED, "The record is not an alert that this release knows.")
