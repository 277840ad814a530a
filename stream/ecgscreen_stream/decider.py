"""The `decide` agent: read state, fold, send, wait for the broker, compare-and-set."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, starmap

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import Fact
from ecgscreen.events.log import PolicySet
from ecgscreen.events.outputs import Reject
from ecgscreen_stream import metrics, tally
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.fold import fold, time_after
from ecgscreen_stream.log_reader import event_in
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.record import Record
from ecgscreen_stream.state import PartitionHead
from ecgscreen_stream.store import Store
from ecgscreen_stream.topics import EVENTS

BATCH_SIZE = 500
PARTITIONS_AT_ONCE = 8


@dataclass
class Decider:
    broker: Broker
    store: Store
    outages: Outages
    note_progress: Callable[[], None] = lambda: None
    _checked: dict[int, str] = field(default_factory=dict)

    async def handle(self, records: list[Record]) -> None:
        by_partition: dict[int, list[Record]] = defaultdict(list)
        for record in records:
            by_partition[record.partition].append(record)
        # Side by side, so that their outputs share requests to Kafka.
        waiting = iter(by_partition.items())
        while some := list(islice(waiting, PARTITIONS_AT_ONCE)):
            await asyncio.gather(*starmap(self._catch_up, some))

    async def _catch_up(self, partition: int, records: list[Record]) -> None:
        """Until the stored offset is past `records`, whoever moves it, and in either direction."""
        while True:
            head = await self.outages.wait_out("redis", lambda: self.store.head(partition))
            head = head or await self._first_head(partition)
            await self._check_same_log(partition, head, records[0])
            fresh = [record for record in records if record.offset >= head.next_offset]
            if not fresh:
                return
            unbroken = range(head.next_offset, fresh[-1].offset + 1)
            replay = len(fresh) != len(unbroken) or [each.offset for each in fresh] != list(
                unbroken
            )
            if replay:
                fresh = await self._read(partition, head.next_offset)
                metrics.REPLAYED.inc(len(fresh))
            saved = await self._apply(partition, head, fresh, replay)
            self.note_progress()
            if saved and head.next_offset > records[-1].offset:
                return

    async def _apply(
        self, partition: int, head: PartitionHead, records: list[Record], replay: bool
    ) -> bool:
        parsed = [event_in(record) for record in records]
        events = [each for each in parsed if not isinstance(each, Reject)]
        named = {event.filed_under for event in events if isinstance(event, Fact)}
        was_at, due_by = head.next_offset, time_after(head, events)
        load = partial(self.store.patients, partition, was_at, named, due_by)
        if (patients := await self.outages.wait_out("redis", load)) is None:
            return False
        states = {
            id: alert.state
            for each in patients.values()
            for id, alert in each.published.alerts.items()
        }
        outputs = fold(head, patients, events)
        outputs += [each for each in parsed if isinstance(each, Reject)]
        head.next_offset = records[-1].offset + 1
        # Sent before saved: a crash between the two sends the same ids again, and loses none.
        await self.outages.wait_out("kafka", lambda: self.broker.send(outputs))
        save = partial(self.store.save, partition, was_at, head, patients)
        if not await self.outages.wait_out("redis", save):
            return False
        metrics.LOG_TIME.labels(partition).set(head.now.timestamp() if head.now else 0)
        if not replay:
            tally.count_alert_changes(outputs, states)
            tally.count_crowded(patients.values())
        return True

    async def _read(self, partition: int, start: int) -> list[Record]:
        async def read() -> list[Record]:
            if (await self.broker.extents(EVENTS, [partition]))[partition].start > start:
                raise SetupError(
                    f"Redis lacks state for partition {partition} of {EVENTS}, and the start of "
                    "that log is gone, so it cannot be rebuilt. Restore Redis from a backup."
                )
            return await self.broker.read(EVENTS, partition, start, BATCH_SIZE)

        return await self.outages.wait_out("kafka", read)

    async def _first_head(self, partition: int) -> PartitionHead:
        """The log's first policy also rules what `score` wrote before any `decide` had started."""
        records = await self._read(partition, 0)
        first_record = records[0].fingerprint
        while True:
            for event in (event_in(each) for each in records if b"policy" in each.value):
                if isinstance(event, PolicySet):
                    partitions = self.broker.partitions[EVENTS]
                    return PartitionHead(
                        partitions=partitions,
                        first_record=first_record,
                        policy=event.policy,
                        crowded_above=event.crowded_above,
                    )
            self.note_progress()
            records = await self._read(partition, records[-1].offset + 1)

    async def _check_same_log(self, partition: int, head: PartitionHead, first: Record) -> None:
        """Before anything is skipped, and whenever the state is not one that was checked."""
        if first.offset >= head.next_offset and self._checked.get(partition) == head.first_record:
            return
        check = partial(mismatch, self.broker, partition, head)
        if fault := await self.outages.wait_out("kafka", check):
            raise SetupError(fault)
        self._checked[partition] = head.first_record


async def mismatch(broker: Broker, partition: int, head: PartitionHead) -> str | None:
    """Why the stored state cannot be of this log, if it cannot."""
    rebuild = "Stop the workers and empty Redis; they then rebuild it from the log."
    held = (await broker.extents(EVENTS, [partition]))[partition]
    if (
        0 in held
        and (await broker.read(EVENTS, partition, 0, 1))[0].fingerprint != head.first_record
    ):
        return (
            f"The state in Redis belongs to an earlier {EVENTS} topic, and new events would be "
            f"skipped. {rebuild}"
        )
    if head.partitions != broker.partitions[EVENTS]:
        return (
            f"{EVENTS} had {head.partitions} partitions and now has {broker.partitions[EVENTS]}, "
            "which parts patients from their history. Restore the last backup."
        )
    if head.next_offset > held.stop:
        return f"Kafka has lost the end of {EVENTS}, and new events would be skipped. {rebuild}"
    return None
