"""What `doctor` asks of Kafka."""

from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.operate.finding import Finding

DAY_MS = 24 * 3600 * 1000
SHORTEST_RETENTION_MS = 7 * DAY_MS
LONGEST_LAG = timedelta(minutes=15)


async def check_topics(broker: Broker) -> AsyncIterator[Finding]:
    if broker.cluster.exposed:
        yield Finding.warning("Patient data goes to Kafka in the clear.", "Give --kafka-tls.")
    described = await broker.describe_topics()
    if topics.RESTORING in described:
        yield Finding.fault(topics.UNFINISHED_RESTORE)
        return
    if missing := [broker.cluster.prefix + each for each in topics.ALL if each not in described]:
        yield Finding.fault(
            f"There is no topic {', '.join(missing)}.",
            "Check --prefix, or run `ecgscreen topics create`.",
        )
    if not described:
        return
    await broker.count_partitions(list(described))
    for topic, settings in (await broker.settings(described)).items():
        name, partitions = broker.cluster.prefix + topic, described[topic]["partitions"]
        for finding in _settings(topic, name, settings, len(partitions[0]["replicas"])):
            yield finding
        if any(len(each["isr"]) < len(each["replicas"]) for each in partitions):
            yield Finding.warning(f"{name} has replicas out of step.", "Bring every broker back.")
    for topic in described.keys() & {topics.EVENTS, topics.DELIVERIES}:
        if any(held.start for held in (await broker.extents(topic)).values()):
            yield Finding.fault(
                f"The start of {topic} is gone, so what rests on it cannot be rebuilt.",
                "Restore a backup that has it. Until then, keep Redis and the deliverers running.",
            )
    if lone := _with_few_replicas(described):
        yield Finding.warning(
            f"{lone} topics have under 3 replicas, so one broker can stop or lose them.",
            "Add replicas with kafka-reassign-partitions.",
        )
    if not missing:
        yield Finding.ok(f"All {len(described)} topics exist.")


def _with_few_replicas(described: Mapping[str, Any]) -> int:
    return sum(len(each["partitions"][0]["replicas"]) < 3 for each in described.values())


def _settings(
    topic: str, name: str, settings: Mapping[str, str], replicas: int
) -> Iterator[Finding]:
    if not settings:
        yield Finding.warning(f"The settings of {name} are hidden.", "Allow DescribeConfigs on it.")
        return
    wanted = topics.settings_of(topic, replicas)

    def differs(setting: str) -> bool:
        return settings.get(setting, wanted[setting]) != wanted[setting]

    def under(setting: str, least: int) -> bool:
        return 0 <= int(settings.get(setting, least)) < least

    for_good = topic in topics.KEPT_FOR_GOOD
    big = topics.MAX_RECORD_BYTES if topic in topics.INPUTS else 0
    harms = {
        "cleanup.policy": differs("cleanup.policy") and "compaction drops events",
        "retention.ms": (for_good and differs("retention.ms") and "it must be kept for good")
        or (under("retention.ms", SHORTEST_RETENTION_MS) and "a week's outage would lose records"),
        "retention.bytes": differs("retention.bytes") and "a burst would drop unread records",
        "max.message.bytes": under("max.message.bytes", big) and "large inputs would be refused",
        "min.insync.replicas": under("min.insync.replicas", int(wanted["min.insync.replicas"]))
        and "one broker could lose confirmed records",
        "unclean.leader.election.enable": differs("unclean.leader.election.enable")
        and "an election could lose confirmed records",
    }
    for setting, harm in harms.items():
        if harm:
            yield Finding.fault(
                f"{name} has {setting}={settings[setting]}, but {harm}.",
                f"kafka-configs.sh --alter --topic {name} --add-config {setting}={wanted[setting]}",
            )


async def check_groups(broker: Broker, demo: bool) -> AsyncIterator[Finding]:
    reads = {
        "score-demo" if demo else "score": (topics.RECORDINGS,),
        "decide": (topics.LABS, topics.PATIENTS, topics.EVENTS),
    }
    for app, its_topics in reads.items():
        group = broker.cluster.group(app)
        if workers := await broker.members(group):
            yield Finding.ok(f"Workers in {group}: {workers}.")
        else:
            yield Finding.warning(f"No worker is in {group}.", "Start `ecgscreen worker`.")
        for topic in (each for each in its_topics if each in broker.partitions):
            async for finding in _check_lag(broker, group, topic):
                yield finding


async def _check_lag(broker: Broker, group: str, topic: str) -> AsyncIterator[Finding]:
    places = await broker.places(group, topic)
    if expired := sum(place.expired for place in places.values()):
        yield Finding.fault(
            f"{expired} records of {topic} expired unread.",
            "Send that period again from its source, and lengthen retention.ms.",
        )
    fronts = [
        (await broker.read(topic, partition, place.unread.start, 1))[0].arrived_at()
        for partition, place in places.items()
        if place.unread
    ]
    if fronts and datetime.now(UTC) - min(fronts) > LONGEST_LAG:
        waiting = sum(len(place.unread) for place in places.values())
        yield Finding.warning(
            f"{waiting} records wait in {topic}, the first since {min(fronts):%Y-%m-%d %H:%M} UTC.",
            "See what the workers' /readyz says. If they are only busy, add workers.",
        )
