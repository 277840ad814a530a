"""Copies the stream into the archive. Its place in each partition is kept in the archive too."""

import asyncio
import logging
import signal
import time
from contextlib import suppress
from functools import partial
from typing import Literal, NoReturn

from pydantic import BaseModel, Field
from tqdm import tqdm

from ecgscreen.archive.writer import ArchiveWriter
from ecgscreen.errors import parse_stored
from ecgscreen.events.base import derive_id
from ecgscreen.events.facts import LabResult, PatientUpdate
from ecgscreen.records.site import Site
from ecgscreen_stream import metrics
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.lifecycle import Process
from ecgscreen_stream.log_reader import event_in
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.record import Record
from ecgscreen_stream.recordings import recording_in
from ecgscreen_stream.servers import Cluster
from ecgscreen_stream.topics import EVENTS, RECORDINGS

RECORDS_AT_ONCE = {RECORDINGS: 32, EVENTS: 2000}
SAVE_INTERVAL_S = 600

log = logging.getLogger(__name__)


class Place(BaseModel):
    """The last record that is archived."""

    offset: int
    fingerprint: str


class Places(BaseModel):
    format_version: Literal[1] = 1
    by_partition: dict[str, Place] = Field(default_factory=dict)


async def archive_once(cluster: Cluster, writer: ArchiveWriter, site: Site) -> None:
    """Up to the present end of the stream, or until SIGTERM."""
    async with reached(cluster) as broker:
        archiver = _Archiver(broker, Outages(), writer, site)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, archiver.stop.set)
        await archiver.catch_up()


def run_archiver(process: Process, writer: ArchiveWriter, site: Site, every_s: float) -> NoReturn:
    async def start() -> str:
        archiver = _Archiver(await process.connect(), process.outages, writer, site)
        rounds = process.spawn(archiver.keep_up(every_s))

        async def save_and_stop() -> None:
            archiver.stop.set()
            await asyncio.wait([rounds])

        process.finishing.add(rounds)
        process.on_stop.append(save_and_stop)
        return "the archiver"

    process.run(start)


class _Archiver:
    def __init__(self, broker: Broker, outages: Outages, writer: ArchiveWriter, site: Site):
        self.broker, self.writer, self.site, self.stop = broker, writer, site, asyncio.Event()
        self.ask = partial(outages.wait_out, "kafka")
        self.file = f"stream/{derive_id(broker.cluster.prefix)}.json"
        self.places = parse_stored(Places, writer.archive.get(self.file) or b"{}", self.file)
        self.saved_at = time.monotonic()
        writer.archive.remember_facts()

    async def keep_up(self, every_s: float) -> None:
        metrics.ARCHIVE_INTERVAL.set(every_s)
        metrics.ARCHIVED_AT.set_to_current_time()
        while not self.stop.is_set():
            await self.catch_up()
            metrics.ARCHIVED_AT.set_to_current_time()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stop.wait(), every_s)

    async def catch_up(self) -> None:
        await self.ask(partial(self.broker.count_partitions, (EVENTS, RECORDINGS)))
        unread = {}
        for topic in (EVENTS, RECORDINGS):
            extents = await self.ask(partial(self.broker.extents, topic))
            for partition, held in extents.items():
                unread[topic, partition] = await self._unread(topic, partition, held)
        total = sum(map(len, unread.values()))
        with tqdm(desc="Archiving", total=total, unit="record", delay=2) as progress:
            for (topic, partition), offsets in unread.items():
                while offsets and not self.stop.is_set():
                    records = await self._read(topic, partition, offsets.start)
                    await asyncio.to_thread(self._store, topic, records)
                    offsets = range(records[-1].offset + 1, offsets.stop)
                    progress.update(len(records))
        await asyncio.to_thread(self._save)

    async def _read(self, topic: str, partition: int, start: int) -> list[Record]:
        read = partial(self.broker.read, topic, partition, start, RECORDS_AT_ONCE[topic])
        records: list[Record] = await self.ask(read)
        return records

    async def _unread(self, topic: str, partition: int, held: range) -> range:
        place = self.places.by_partition.get(f"{topic}:{partition}")
        if place is None:
            return held
        if place.offset < held.start:
            if lost := held.start - place.offset - 1:
                log.warning("%s records of %s expired before they were archived.", lost, topic)
                metrics.EXPIRED.labels(topic).set_to_current_time()
            return held
        if place.offset < held.stop:
            last, *_ = await self._read(topic, partition, place.offset)
            if last.fingerprint == place.fingerprint:
                return range(place.offset + 1, held.stop)
        return held  # The topic was made again. Reading a record twice does no harm.

    def _store(self, topic: str, records: list[Record]) -> None:
        for record in records:
            if topic == RECORDINGS:
                self.writer.add(recording_in(record, self.site))
            elif (
                isinstance(event := event_in(record), LabResult | PatientUpdate)
                and not event.passed
            ):
                self.writer.add(event)
        last = records[-1]
        place = Place(offset=last.offset, fingerprint=last.fingerprint)
        self.places.by_partition[f"{topic}:{last.partition}"] = place
        if time.monotonic() - self.saved_at > SAVE_INTERVAL_S:
            self._save()

    def _save(self) -> None:
        # In this order, a crash reads some records again and skips none.
        self.writer.commit()
        self.writer.archive.put(self.file, self.places.model_dump_json().encode())
        self.saved_at = time.monotonic()
