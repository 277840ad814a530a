"""Reads the records that Faust fetched and never handed over.

Around a rebalance it drops whole fetches, and counts on a seek that can fail or come too early.
"""

import logging
from collections import Counter
from functools import partial

from ecgscreen_stream.broker import Broker
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.record import Record

log = logging.getLogger(__name__)


class Gaps:
    def __init__(self, broker: Broker, outages: Outages, group: str, topic: str) -> None:
        self._broker, self._outages, self._group, self._topic = broker, outages, group, topic
        self._next: Counter[int] = Counter()
        """By partition. Every earlier record was given out here, is committed, or has expired."""

    async def filled(self, records: list[Record]) -> list[Record]:
        """With every unfinished record that comes before one of them in its partition."""
        whole = []
        for record in records:
            if record.offset > self._next[record.partition]:
                whole += await self._outages.wait_out("kafka", partial(self._before, record))
            whole.append(record)
            self._next[record.partition] = record.offset + 1
        return whole

    async def _before(self, record: Record) -> list[Record]:
        if record.partition >= self._broker.partitions[self._topic]:
            await self._broker.count_partitions([self._topic])
        for partition, place in (await self._broker.places(self._group, self._topic)).items():
            self._next[partition] = max(self._next[partition], place.unread.start)
        gap = range(self._next[record.partition], record.offset)
        missed = [each async for each in self._broker.records(self._topic, record.partition, gap)]
        if missed:
            log.info("Read %s skipped records before %s.", len(missed), record.source)
        return missed
