"""Gives a producer whole batches. One record at a time costs it several times as much."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import DefaultPartitioner

Headers = Sequence[tuple[str, bytes | None]]
Keyed = tuple[bytes, bytes]


async def enqueue_in_bulk(
    producer: AIOKafkaProducer, topic: str, records: Sequence[Keyed], headers: Headers
) -> list[asyncio.Future[object]]:
    """Each goes where `producer.send` would put it, in order. None is safe until all are done."""
    partitions, choose = list(await producer.partitions_for(topic)), DefaultPartitioner()
    places = {key: choose(key, partitions, partitions) for key in {key for key, _ in records}}
    by_partition = defaultdict(list)
    for record in records:
        by_partition[places[record[0]]].append(record)
    confirmations, headers = [], list(headers)
    for partition, its_records in by_partition.items():
        batch = producer.create_batch()
        for key, value in its_records:
            # An empty batch takes a record of any size.
            while batch.append(key=key, value=value, timestamp=None, headers=headers) is None:
                confirmations.append(await producer.send_batch(batch, topic, partition=partition))
                batch = producer.create_batch()
        confirmations.append(await producer.send_batch(batch, topic, partition=partition))
    return confirmations
