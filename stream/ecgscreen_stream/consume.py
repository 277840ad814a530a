"""The one way that an agent consumes. Faust's ordinary idioms lose events.

`async for`, `events()` and `take()` ack in `finally`, so also when the agent fails, and Faust
commits past a hole in the acks. So: one actor, raw bytes, acks in order and only after the
outputs are confirmed, no gap before an acked record, no `yield`, no pausing, and on anything
unexpected an exit with no ack.
"""

import asyncio
import logging
import os
import time
import traceback
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import faust
from faust.auth import SASLCredentials, SSLCredentials
from faust.types import EventT
from faust.types.auth import CredentialsT

from ecgscreen.errors import SetupError
from ecgscreen.files import MIB
from ecgscreen_stream import metrics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.gaps import Gaps
from ecgscreen_stream.hand_over import Consumer, Undecoded, take
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.record import Record
from ecgscreen_stream.servers import Cluster

# For a batch to fill. Under load, that saves more work than it costs time.
BATCH_WAIT_S = 0.025
SESSION_TIMEOUT_S = 10
NEVER_S = 10**9

log = logging.getLogger(__name__)


def die(error: BaseException) -> NoReturn:
    """Leaves every unacked record to the next owner of its partition."""
    if isinstance(error, SetupError):
        log.critical("%s", error)
    else:
        # Without the message, which could quote a record.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.critical("Stopping on %s:\n%s", type(error).__name__, frames)
    os._exit(2 if isinstance(error, SetupError) else 1)


def _credentials(cluster: Cluster) -> CredentialsT | None:
    context = cluster.tls.context(server=False) if cluster.tls else None
    if sasl := cluster.sasl:
        return SASLCredentials(
            username=sasl.user,
            password=sasl.password,
            mechanism=sasl.mechanism,
            ssl_context=context,
        )
    return SSLCredentials(context) if context else None


def make_app(cluster: Cluster, name: str, buffered_records: int, scratch: Path) -> faust.App:
    app = faust.App(
        cluster.group(name),
        broker=[f"kafka://{server.strip()}" for server in cluster.bootstrap.split(",")],
        broker_credentials=_credentials(cluster),
        key_serializer="raw",
        value_serializer="raw",
        store="memory://",
        datadir=scratch / name,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        stream_buffer_maxsize=buffered_records,
        stream_recovery_delay=0,
        broker_max_poll_records=buffered_records,
        consumer_max_fetch_size=4 * MIB,
        broker_session_timeout=SESSION_TIMEOUT_S,
        broker_heartbeat_interval=2,
        broker_rebalance_timeout=30,
        broker_request_timeout=40,
        # Faust would log, and no more, a page of wrong advice in every long outage or backlog.
        stream_processing_timeout=NEVER_S,
        broker_commit_livelock_soft_timeout=NEVER_S,
    )
    app.transport.Consumer = Consumer  # type: ignore[misc]
    return app


class Agent:
    """Hands batches of one topic to `handle`, which returns once their outputs are confirmed."""

    def __init__(
        self,
        app: faust.App,
        broker: Broker,
        outages: Outages,
        topic: str,
        batch_size: int,
        handle: Callable[[list[Record]], Awaitable[None]],
        batches_at_once: int = 1,
    ) -> None:
        """Batches are begun in order and acked in order, however many are in hand."""
        self.app, self.topic = app, topic
        self.broker, self._batch_size, self._handle = broker, batch_size, handle
        self._batches_at_once = batches_at_once
        self._gaps = Gaps(broker, outages, app.conf.id, topic)
        self._latest: asyncio.Task[None] | None = None
        self._name = broker.cluster.prefix + topic
        self._next_offsets: dict[int, int] = {}
        self.last_stamps: dict[int, datetime | None] = {}
        self.progressed_at = time.monotonic()
        metrics.RECORDS.labels(topic)  # So that a feed that never starts shows as 0.
        app.agent(app.topic(self._name, schema=Undecoded()), name=topic, concurrency=1)(
            self._consume
        )

    @property
    def joining(self) -> bool:
        return self.app.rebalancing or not self.app.rebalancing_count

    def note_progress(self) -> None:
        self.progressed_at = time.monotonic()

    @property
    def owned(self) -> list[int]:
        return [tp.partition for tp in self.app.consumer.assignment() if tp.topic == self._name]

    async def lag(self) -> dict[int, int]:
        """How many records are unfinished in each partition that this worker owns."""
        owned, places = self.owned, await self.broker.places(self.app.conf.id, self.topic)
        lags = {}
        for partition, place in places.items():
            if partition in owned:
                finished = max(place.unread.start, self._next_offsets.get(partition, 0))
                lags[partition] = max(0, place.unread.stop - finished)
        return lags

    async def _consume(self, stream: Any) -> None:
        room = asyncio.Semaphore(self._batches_at_once)
        try:
            while await room.acquire():
                events = await take(stream, self._batch_size, BATCH_WAIT_S)
                records = await self._gaps.filled([_record(event.message) for event in events])
                self._latest = asyncio.create_task(self._finish(events, records, self._latest))
                self._latest.add_done_callback(lambda _: room.release())
        except BaseException as error:  # noqa: BLE001 (Faust would restart us past the batch)
            if not self.app.should_stop:
                die(error)

    async def _finish(
        self, events: list[EventT[Any]], records: list[Record], after: asyncio.Task[None] | None
    ) -> None:
        try:
            for start in range(0, len(records), self._batch_size):
                with metrics.BATCH_SECONDS.labels(self.topic).time():
                    await self._handle(records[start : start + self._batch_size])
            if after:
                await after
            for event in events:
                event.ack()
            for partition, last in {each.partition: each for each in records}.items():
                self._next_offsets[partition] = last.offset + 1
                self.last_stamps[partition] = last.stamped_at()
        except BaseException as error:  # noqa: BLE001 (a later batch would be acked past this one)
            die(error)
        log.debug("Finished %s records, up to %s.", len(records), records[-1].source)
        metrics.RECORDS.labels(self.topic).inc(len(records))
        self.note_progress()


def _record(message: Any) -> Record:
    return Record(
        message.topic,
        message.partition,
        message.offset,
        message.timestamp or 0,
        message.value or b"",
        message.headers or (),
    )
