"""Finds records in the topics, by position or by reading through."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from aiokafka.partitioner import DefaultPartitioner
from tqdm import tqdm

from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.record import Record


@dataclass(frozen=True)
class Position:
    topic: str
    partition: int
    offset: int

    @classmethod
    def of(cls, source: str, broker: Broker) -> Self | None:
        """None unless the source is a record of an input topic."""
        name = source.removeprefix(broker.cluster.prefix)
        parts = re.fullmatch(r"([\w.]+):(\d{1,9}):(\d{1,18})([:#].*)?", name, re.ASCII)
        if parts and parts[1] in topics.INPUTS and int(parts[2]) < broker.partitions[parts[1]]:
            return cls(parts[1], int(parts[2]), int(parts[3]))
        return None

    async def fetch(self, broker: Broker) -> Record | None:
        held = (await broker.extents(self.topic, [self.partition]))[self.partition]
        if self.offset not in held:
            return None
        return (await broker.read(self.topic, self.partition, self.offset, 1))[0]


def partition_of(key: str, partitions: int) -> int:
    every = range(partitions)
    return int(DefaultPartitioner()(key.encode(), every, every))


async def read_through(
    broker: Broker, topic: str, extents: dict[int, range]
) -> AsyncIterator[Record]:
    total = sum(map(len, extents.values()))
    with tqdm(desc=f"Reading {topic}", total=total, unit="record", delay=2, leave=False) as bar:
        for partition, offsets in extents.items():
            async for record in broker.records(topic, partition, offsets):
                bar.update()
                yield record


async def containing(
    broker: Broker, topic: str, since: datetime, text: bytes, key: str | None = None
) -> list[Record]:
    """A key spares the other partitions."""
    extents = await broker.extents_since(topic, since)
    if key is not None:
        partition = partition_of(key, len(extents))
        extents = {partition: extents[partition]}
    return [each async for each in read_through(broker, topic, extents) if text in each.value]
