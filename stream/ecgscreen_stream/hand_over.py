"""Moves records from Faust's fetch loop to an agent, in batches, and acks none of them.

Faust's own way starts four tasks and turns the event loop several times for each record, and
polls while idle. This relies on the inside of the one release of Faust that is pinned.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import faust
from faust.transport.drivers import aiokafka
from faust.types import TP, EventT

RECHECK_S = 0.05
FETCH_WAIT_MS = 500
# Not under our own name and level: below a warning, Faust logs whole records.
_FAUST_LOG = logging.getLogger("faust.hand_over")


class Undecoded(faust.Schema[bytes, bytes]):
    """Nothing can fail here, where Faust would ack a record that it cannot decode."""

    def compile(self, app: Any, **_: Any) -> Any:
        async def wrap(message: Any, **_: Any) -> EventT[bytes]:
            return faust.Event(app, message.key, message.value, None, message)

        return wrap


class _FetchThread(aiokafka.AIOKafkaConsumerThread):
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # A fetch of idle partitions holds up the busy ones for this long. Faust's is 1.5 s.
        consumer._fetch_max_wait_ms = FETCH_WAIT_MS
        return consumer

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops what a rebalance overtook, and aiokafka goes back only to a commit."""

        async def seek() -> Any:
            consumer = self._ensure_consumer()
            committed = await consumer.seek_to_committed()
            for partition in committed.keys() & consumer.assignment():
                if not committed[partition]:
                    consumer.seek(partition, 0)  # If that has expired, it finds the earliest.
            return committed

        offsets: Mapping[TP, int] = await self.call_thread(seek)
        return offsets


class Consumer(aiokafka.Consumer):
    logger = _FAUST_LOG

    def _new_consumer_thread(self) -> aiokafka.AIOKafkaConsumerThread:
        return _FetchThread(self, loop=self.loop, beacon=self.beacon)

    def _new_offset(self, tp: TP) -> int | None:
        """An agent acks a record only when all before it are finished, handed over or not."""
        acked = self._acked.pop(tp, None)
        self._acked_index.pop(tp, None)
        return max(acked) + 1 if acked else None

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Faust would count what it has skipped as finished."""

    async def wait_first(self, *waits: Any, timeout: Any = None) -> Any:
        """Only the fetch loop gives two: a record's queueing, and the start of a rebalance."""
        if len(waits) != 2 or not self._can_queue_at_once():
            return await super().wait_first(*waits, timeout=timeout)
        queueing, rebalance = waits
        rebalance.close()
        return await queueing

    def _can_queue_at_once(self) -> bool:
        if not (self.flow_active and self.app.flow_control.is_active()):
            return False
        channels: Any = self.app.topics
        return not any(channel.queue.full() for channel in channels._topics)

    async def _wait_next_records(self, timeout: float) -> Any:
        """Faust sets partitions aside as a queue fills, and takes a second to find it empty."""
        if not self._buffered_partitions:
            return await super()._wait_next_records(timeout)
        if self._get_active_partitions():
            return await super()._wait_next_records(RECHECK_S)
        await asyncio.sleep(RECHECK_S)
        return None, None


async def take(stream: Any, limit: int, linger_s: float) -> list[EventT[Any]]:
    """Waits for one event, and a little for more. A rebalance then waits until they are acked."""
    app, queue = stream.app, stream.channel.queue
    events: list[EventT[Any]] = []

    def admit(event: EventT[Any]) -> None:
        # One from before a rebalance is fetched again, by whoever then owns its partition.
        current = event.message.generation_id == app.consumer_generation_id
        if current and app.flow_control.is_active():
            app.consumer.unacked.add(event.message)
            events.append(event)

    while not events:
        admit(await queue.get())
    with suppress(TimeoutError):
        async with asyncio.timeout(linger_s):
            while len(events) < limit:
                admit(await queue.get())
    return events
