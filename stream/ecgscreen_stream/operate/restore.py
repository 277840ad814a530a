"""Writes a backup to new topics, perhaps with more partitions or without some patients."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tqdm import tqdm

from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.facts import Fact, PatientUpdate
from ecgscreen_stream import provision, topics
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.delivery.ledger import Entry
from ecgscreen_stream.log_reader import parse_event
from ecgscreen_stream.operate.backup import COPIED, Backup
from ecgscreen_stream.operate.search import partition_of
from ecgscreen_stream.servers import Cluster, RedisServer
from ecgscreen_stream.store import store_reached
from ecgscreen_stream.topics import DELIVERIES, EVENTS, PAIRS, RESTORING
from ecgscreen_stream.unconfirmed import Unconfirmed

MAX_UNCONFIRMED = 2000

# A topic, a value, its key, and the partitions that get it.
Placed = tuple[str, bytes, bytes | None, Collection[int]]


@dataclass(frozen=True)
class Changes:
    overwrite: bool = False
    partitions: int | None = None
    replicas: int | None = None
    erased: Collection[str] = ()


async def restore(
    cluster: Cluster, redis: RedisServer, backup: Backup, changes: Changes
) -> Counter[str]:
    """How many records were restored and erased."""
    before = len(backup.sizes(EVENTS))
    partitions = changes.partitions or before
    if partitions % before:
        # Then each new partition has one old one's ticks and order, and decides as it did.
        raise SetupError(f"--partitions must be a multiple of the backup's {before}.")
    erased = _with_merged_ids(backup, changes.erased)
    async with reached(cluster, "Run it again.", needs=()) as broker:
        await _check_stopped(broker)
        present = await _check_replaceable(broker, backup, changes.overwrite)
        async with store_reached(redis, cluster.prefix) as store:
            await store.ping()
            await provision.create(broker, [RESTORING], partitions, changes.replicas)
            if present:
                await provision.delete(broker, present)
            await store.clear()
        await provision.create(broker, topics.ALL, partitions, changes.replicas)
        # Fresh clients, since ours may remember the partitions of the deleted topics.
        async with Broker.connected(cluster, (*topics.ALL, RESTORING)) as fresh:
            counts = await _fill(fresh, backup, erased)
            await _rewind(fresh, backup)
        await provision.delete(broker, [RESTORING])
    return counts


def _with_merged_ids(backup: Backup, keys: Collection[str]) -> set[str]:
    seen, merges, ids = set(), [], set(keys)
    for partition in range(len(backup.sizes(EVENTS)) if keys else 0):
        values = tqdm(backup.values(EVENTS, partition), "Searching", delay=2, leave=False)
        for fact in (each for each in map(parse_event, values) if isinstance(each, Fact)):
            seen |= ids & {fact.filed_under}
            if isinstance(fact, PatientUpdate) and fact.merged_into:
                merges.append({fact.patient_key, fact.merged_into.patient_key})
    if absent := ids - seen - set().union(*merges):
        raise SetupError(
            f"The backup holds nothing of {len(absent)} of the patients to erase. "
            "Check the ids, --site and --policy."
        )
    while more := set().union(*(pair for pair in merges if pair & ids)) - ids:
        ids |= more
    return ids


async def _check_stopped(broker: Broker) -> None:
    ours = broker.cluster.group("")
    groups = [
        name for name, _ in await broker.admin.list_consumer_groups() if name.startswith(ours)
    ]
    if running := [group for group in groups if await broker.members(group)]:
        raise SetupError(f"Stop the workers and deliverers first. Running: {', '.join(running)}.")


async def _check_replaceable(broker: Broker, backup: Backup, overwrite: bool) -> list[str]:
    """The topics to delete."""
    described = await broker.describe_topics()
    present = [topic for topic in (PAIRS, *COPIED) if topic in described]
    if overwrite or RESTORING in described:
        return present
    await broker.count_partitions(present)
    for topic in set(present) - {PAIRS}:
        sizes = [held.stop for _, held in sorted((await broker.extents(topic)).items())]
        if any(sizes) and sizes != backup.sizes(topic):
            raise SetupError(
                f"{topic} holds other records than the backup. Take a new backup, or give "
                "--overwrite if the topic is damaged."
            )
    return present


def _placed(backup: Backup, partitions: int, erased: set[str]) -> Iterator[Placed]:
    for value in backup.values(DELIVERIES, 0):
        alert = parse_stored(Entry, value, f"A record of {DELIVERIES}").alert
        yield DELIVERIES, value, None, () if alert and alert.patient_key in erased else (0,)
    before = len(backup.sizes(EVENTS))
    for old in range(before):
        for value in backup.values(EVENTS, old):
            if isinstance(event := parse_event(value), Fact):
                key = event.filed_under
                places = () if key in erased else (partition_of(key, partitions),)
                yield EVENTS, value, key.encode(), places
            else:
                yield EVENTS, value, None, range(old, partitions, before) if event else (old,)


async def _fill(broker: Broker, backup: Backup, erased: set[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    unconfirmed = Unconfirmed(MAX_UNCONFIRMED)
    records = _placed(backup, broker.partitions[EVENTS], erased)
    total = sum(sum(backup.sizes(topic)) for topic in COPIED)
    for topic, value, key, partitions in tqdm(records, "Restoring", total, unit="record", delay=2):
        counts["restored" if partitions else "erased"] += 1
        for partition in partitions:
            await unconfirmed.add(await broker.enqueue(topic, value, key=key, partition=partition))
    await unconfirmed.wait()
    return counts


async def _rewind(broker: Broker, backup: Backup) -> None:
    """So that the inputs that came after the backup are read again."""
    for app, by_topic in backup.manifest.inputs_read.items():
        for topic, then in by_topic.items():
            group = broker.cluster.group(app)
            earlier = {
                partition: then.get(partition, 0)
                for partition, place in (await broker.places(group, topic)).items()
                if (place.committed or 0) > then.get(partition, 0)
            }
            if earlier:
                await broker.commit(group, topic, earlier)
