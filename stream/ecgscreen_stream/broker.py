"""Confirmed sends, and the questions about offsets that Faust cannot answer."""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    GroupCoordinatorNotAvailableError,
    GroupLoadInProgressError,
    KafkaError,
    KafkaTimeoutError,
    NotCoordinatorForGroupError,
    for_code,
)
from pydantic_core import to_json

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import Fact
from ecgscreen.events.log import PolicySet, Tick
from ecgscreen.events.outputs import Output
from ecgscreen.files import MIB
from ecgscreen_stream import tally, topics
from ecgscreen_stream.bulk import Headers, Keyed, enqueue_in_bulk
from ecgscreen_stream.record import Record
from ecgscreen_stream.servers import Cluster

REQUEST_TIMEOUT_S = 10
RECORDS_AT_ONCE = 2000
_COORDINATOR_AWAY = (
    GroupCoordinatorNotAvailableError,
    GroupLoadInProgressError,
    NotCoordinatorForGroupError,
)

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    """Of a consumer group, in one partition."""

    held: range
    committed: int | None

    @property
    def unread(self) -> range:
        return range(max(self.held.start, self.committed or 0), self.held.stop)

    @property
    def expired(self) -> int:
        return 0 if self.committed is None else max(0, self.held.start - self.committed)


async def _stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """aiokafka cancels its tasks, and lets the cancellation of one that has not begun escape."""
    await asyncio.sleep(0)
    # In an outage, a producer would wait for ever to send what it holds.
    await asyncio.wait([asyncio.create_task(client.stop())], timeout=REQUEST_TIMEOUT_S)


async def _once_coordinated(ask: Callable[[], Awaitable[T]]) -> T:
    """A group's coordinator takes a moment, in a new cluster and after a broker's restart."""
    for _ in range(2 * REQUEST_TIMEOUT_S):
        with suppress(*_COORDINATOR_AWAY):
            return await ask()
        await asyncio.sleep(0.5)
    return await ask()


class Broker:
    """Topics are named without the cluster's prefix."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._client = client = {
            "bootstrap_servers": cluster.bootstrap,
            "request_timeout_ms": REQUEST_TIMEOUT_S * 1000,
            **cluster.security(),
        }
        self._producer = AIOKafkaProducer(
            **client,
            enable_idempotence=True,
            max_request_size=topics.MAX_RECORD_BYTES,
            # A partition takes one batch a round trip, and the default holds only 30 events.
            max_batch_size=MIB // 4,
        )
        # A batch that expires for want of a leader uses up its sequence numbers, and Kafka then
        # refuses every later one. There is no public setting for this.
        self._producer._message_accumulator._batch_ttl = math.inf
        self.admin = AIOKafkaAdminClient(**client)
        self._reader = AIOKafkaConsumer(
            **client,
            enable_auto_commit=False,
            auto_offset_reset="none",
            # A fetch that waits at one partition's end holds up the next partition's.
            fetch_max_wait_ms=100,
        )
        self._reading = asyncio.Lock()
        self._asker = AIOKafkaConsumer(**client, enable_auto_commit=False)
        self.partitions: dict[str, int] = {}

    @classmethod
    @asynccontextmanager
    async def connected(
        cls, cluster: Cluster, needs: Sequence[str] = topics.PIPELINE
    ) -> AsyncIterator[Self]:
        broker = cls(cluster)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(broker.admin.close)
            for client in (broker._producer, broker._reader, broker._asker):
                stack.push_async_callback(_stop, client)
            try:
                await broker.admin.start()
            except KafkaError:
                await cluster.raise_refusal()
                raise
            await broker.count_partitions(needs)
            for client in (broker._producer, broker._reader, broker._asker):
                await client.start()
            yield broker

    async def describe_topics(self) -> dict[str, dict[str, Any]]:
        """Those of ours that exist."""
        # Listed, not asked for by name, which could make a broker create them with its defaults.
        found = {each["topic"]: each for each in await self.admin.describe_topics()}
        names = {topic: self.cluster.prefix + topic for topic in (*topics.ALL, topics.RESTORING)}
        return {topic: found[name] for topic, name in names.items() if name in found}

    async def count_partitions(self, needs: Sequence[str]) -> None:
        found = await self.describe_topics()
        if topics.RESTORING in found.keys() - needs and topics.EVENTS in needs:
            raise SetupError(topics.UNFINISHED_RESTORE)
        if missing := [self.cluster.prefix + topic for topic in needs if topic not in found]:
            raise SetupError(
                f"Kafka has no topic {', '.join(missing)}. Run `ecgscreen topics create`."
            )
        for topic in needs:
            if code := found[topic]["error_code"]:
                raise for_code(code)()
            self.partitions[topic] = len(found[topic]["partitions"])

    async def enqueue(self, topic: str, value: bytes, **routing: Any) -> asyncio.Future[object]:
        """Nothing is safe until the future is done."""
        sent: asyncio.Future[object] = await self._producer.send(
            self.cluster.prefix + topic, value, **routing
        )
        return sent

    async def send(self, events: Sequence[Fact | Output], headers: Headers = ()) -> None:
        """Returns once the broker has confirmed them all."""
        by_topic: dict[str, list[Keyed]] = defaultdict(list)
        for event in events:
            topic, key = topics.topic_and_key(event)
            by_topic[self.cluster.prefix + topic].append((key.encode(), to_json(event)))
        confirmations = []
        for topic, records in by_topic.items():
            confirmations += await enqueue_in_bulk(self._producer, topic, records, headers)
        await asyncio.gather(*confirmations)
        tally.count_sent(events)

    async def broadcast(self, event: Tick | PolicySet) -> None:
        value = event.model_dump_json().encode()
        partitions = range(self.partitions[topics.EVENTS])
        await asyncio.gather(
            *[await self.enqueue(topics.EVENTS, value, partition=each) for each in partitions]
        )

    def _addresses(self, topic: str, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self.cluster.prefix + topic, each) for each in partitions]

    async def extents(
        self, topic: str, partitions: Iterable[int] | None = None
    ) -> dict[int, range]:
        """The offsets that each partition holds."""
        partitions = range(self.partitions[topic]) if partitions is None else partitions
        addresses = self._addresses(topic, partitions)
        starts = await self._asker.beginning_offsets(addresses)
        ends = await self._asker.end_offsets(addresses)
        return {each.partition: range(starts[each], ends[each]) for each in addresses}

    async def places(self, group: str, topic: str) -> dict[int, Place]:
        addresses = self._addresses(topic, range(self.partitions[topic]))

        async def fetch() -> Any:
            found = await self.admin.list_consumer_group_offsets(group, partitions=addresses)
            if not found:  # aiokafka overlooks an error that is about the whole group.
                raise GroupCoordinatorNotAvailableError
            return found

        offsets = await _once_coordinated(fetch)
        committed = {at.partition: each.offset for at, each in offsets.items() if each.offset >= 0}
        extents = await self.extents(topic)
        return {number: Place(held, committed.get(number)) for number, held in extents.items()}

    async def commit(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        """Kafka refuses it while the group has members."""
        places = dict(zip(self._addresses(topic, offsets), offsets.values(), strict=True))
        async with AIOKafkaConsumer(
            **self._client, group_id=group, enable_auto_commit=False
        ) as consumer:
            consumer.assign(list(places))
            await consumer.commit(places)

    async def extents_since(self, topic: str, since: datetime) -> dict[int, range]:
        extents = await self.extents(topic)
        asked = dict.fromkeys(
            self._addresses(topic, extents), max(0, int(since.timestamp() * 1000))
        )
        starts = {
            at.partition: to for at, to in (await self._asker.offsets_for_times(asked)).items()
        }
        return {
            partition: range(
                starts[partition].offset if starts[partition] else held.stop, held.stop
            )
            for partition, held in extents.items()
        }

    async def settings(self, wanted: Iterable[str]) -> dict[str, dict[str, str]]:
        """Empty for a topic whose settings this user may not see."""
        names = {self.cluster.prefix + topic: topic for topic in wanted}
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
        (response,) = await self.admin.describe_configs(resources)
        return {
            names[name]: {entry[0]: entry[1] for entry in entries}
            for _code, _message, _type, name, entries in response.resources
        }

    async def members(self, group: str) -> int:
        async def count() -> int:
            (response,) = await self.admin.describe_consumer_groups([group])
            ((code, _id, _state, _type, _protocol, members, *_),) = response.groups
            if code:
                raise for_code(code)()
            return len(members)

        return await _once_coordinated(count)

    async def records(self, topic: str, partition: int, offsets: range) -> AsyncIterator[Record]:
        while offsets:
            for record in await self.read(topic, partition, offsets.start, RECORDS_AT_ONCE):
                if record.offset in offsets:
                    yield record
                offsets = range(record.offset + 1, offsets.stop)

    async def read(self, topic: str, partition: int, start: int, limit: int) -> list[Record]:
        """Some records from `start`, outside any group."""
        (address,) = self._addresses(topic, [partition])
        async with self._reading:
            if self._reader.assignment() != {address}:
                self._reader.assign([address])
                self._reader.seek(address, start)
            elif await self._reader.position(address) != start:
                self._reader.seek(address, start)
            timeout_ms = REQUEST_TIMEOUT_S * 1000
            found = await self._reader.getmany(timeout_ms=timeout_ms, max_records=limit)
        if not found:
            raise KafkaTimeoutError
        return [
            Record(
                each.topic,
                partition,
                each.offset,
                each.timestamp / 1000,
                each.value or b"",
                each.headers,
            )
            for each in found[address]
        ]


@asynccontextmanager
async def reached(
    cluster: Cluster, advice: str = "", needs: Sequence[str] = topics.PIPELINE
) -> AsyncIterator[Broker]:
    """For a command, which reports a failure that a worker would wait out."""
    try:
        async with Broker.connected(cluster, needs) as broker:
            yield broker
    except (KafkaError, TimeoutError) as error:
        cause = f"Kafka at {cluster.bootstrap} failed ({type(error).__name__})."
        raise SetupError(f"{cause} {advice}".strip()) from None
