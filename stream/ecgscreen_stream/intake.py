"""Forwards lab results and patient updates to `screening.events`, and tells it the time."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ecgscreen.events.log import Tick
from ecgscreen.records.batch import Layout, read_rows
from ecgscreen.records.message import message_rows
from ecgscreen.records.site import Site
from ecgscreen_stream import metrics, topics
from ecgscreen_stream.broker import Broker, Record
from ecgscreen_stream.consume import Agent
from ecgscreen_stream.outages import Outages

# While starting or catching up, when time moves fastest.
UNSETTLED_INTERVAL_S = 5


@dataclass(frozen=True)
class Intake:
    broker: Broker
    outages: Outages
    site: Site
    layout: Layout[Any]

    async def handle(self, records: list[Record]) -> None:
        rows = (
            row
            for record in records
            for row in message_rows(
                record.value, self.layout, self.site, record.source, record.arrived_at()
            )
        )
        batch = await asyncio.to_thread(read_rows, rows, self.layout)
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
