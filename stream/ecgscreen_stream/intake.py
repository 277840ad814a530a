"""Forwards lab results and patient updates to `screening.events`, and tells it the time."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ecgscreen.events.log import Tick
from ecgscreen.records.batch import Batch, Layout
from ecgscreen.records.message import message_rows
from ecgscreen.records.site import Site
from ecgscreen_stream import metrics, topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.consume import Agent
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.record import Record

# While starting or catching up, when time moves fastest.
UNSETTLED_INTERVAL_S = 5


@dataclass(frozen=True)
class Intake:
    broker: Broker
    outages: Outages
    site: Site
    layouts: Sequence[Layout[Any]]
    """The first is that of the topic's plain JSON. HL7 and FHIR say themselves what they hold."""

    def _read(self, records: list[Record]) -> Batch[Any]:
        batch: Batch[Any] = Batch()
        for record in records:
            where = self.site, record.source, record.arrived_at()
            for layout, row in message_rows(record.value, self.layouts, *where):
                batch.add(row, layout)
        return batch

    async def handle(self, records: list[Record]) -> None:
        batch = await asyncio.to_thread(self._read, records)
        events = [*batch.facts, *batch.rejects]
        await self.outages.wait_out("kafka", lambda: self.broker.send(events))
        for why, count in batch.skipped.items():
            metrics.SKIPPED.labels(why).inc(count)


async def tick_forever(labs: Agent, broker: Broker, outages: Outages, interval_s: float) -> None:
    """Behind a backlog, time stands at the last result forwarded, so no alert goes unanswered."""
    while True:
        clock = datetime.now(UTC)  # Taken first: the lag then vouches for everything before it.
        lags = await outages.wait_out("kafka", labs.lag)
        for partition, lag in lags.items():
            if at := labs.last_stamps.get(partition) if lag else clock:
                count = broker.partitions[topics.LABS]
                tick = Tick(lab_partition=partition, lab_partitions=count, at=at)
                await outages.wait_out("kafka", partial(broker.broadcast, tick))
        settled = lags and not any(lags.values())
        await asyncio.sleep(interval_s if settled else min(interval_s, UNSETTLED_INTERVAL_S))
