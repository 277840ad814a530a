"""`make scale`: a million patients, one crowded patient, and a long backlog. All are simulated."""

import asyncio
import logging
import random
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click
import numpy as np
from redis import Redis
from tqdm import trange

from benchmarks.installation import installation, serve, servers, worker
from benchmarks.throughput import work_off
from benchmarks.visits import BUNDLES, send_all, visit
from ecgscreen.events.facts import PatientUpdate, ScoredEcg
from ecgscreen.events.outputs import Score
from ecgscreen.files import MIB
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.simulate.hospital import Hospital, simulate_visits
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.stack.servers import Stack

PARTITIONS = 8
CROWD, ASK_EVERY_S, ASK_FOR_S = 10_000, 0.05, 120
SLOW_S = 0.5


async def work_off_backlog(stack: Stack, broker: Broker, role: str, topic: str) -> str:
    """With a new worker, whose start is not timed."""
    total = sum(map(len, (await broker.extents(topic)).values()))
    async with worker(stack, broker, f"--role={role}") as new:
        figures = await work_off(stack, new, partial(new.finished, topic), total)
    return f"{figures}, the worker's peak {figures.peak_bytes / MIB:.0f} MiB"


def kafka_bytes(stack: Stack, broker: Broker, topic: str) -> int:
    logs = stack.kafka.folder.glob(f"data/{broker.cluster.prefix}{topic}-*/*.log")
    return sum(each.stat().st_size for each in logs)


async def many_patients(stack: Stack, count: int) -> None:
    redis, chance = Redis(port=stack.ports.redis), random.Random(count)
    redis.flushall()
    before: Any = redis.info()
    async with installation(stack, PARTITIONS) as broker:
        numbers = trange(10**7, 10**7 + count, desc="Patients", mininterval=5, leave=False)
        await send_all(broker, chain.from_iterable(visit(str(n), chance) for n in numbers))
        figures = await work_off_backlog(stack, broker, "decide", topics.EVENTS)
        print(f"{count:,} patients, their events: {figures}")
        after: Any = redis.info()
        each = {"Redis": after["used_memory"] - before["used_memory"]}
        each["its process"] = after["used_memory_rss"]
        for topic in (topics.EVENTS, topics.SCORES, topics.PAIRS, *topics.ALERTS.values()):
            each[topic] = kafka_bytes(stack, broker, topic)
    print("  bytes a patient:", ", ".join(f"{name} {n / count:,.0f}" for name, n in each.items()))
    redis.flushall()


async def waits_s(broker: Broker, name: str, seconds: float) -> list[float]:
    """From a new patient's ECG being sent to the log until its score can be read."""
    sent: dict[str | None, float] = {}
    waits: dict[str | None, float] = {}
    chance = random.Random(0)
    offset = (await broker.extents(topics.SCORES))[0].stop

    async def ask() -> None:
        for number in range(round(seconds / ASK_EVERY_S)):
            _, ecg, *_ = visit(f"{name}{number}", chance)
            sent[ecg.patient_key] = time.time()
            await asyncio.gather(broker.send([ecg]), asyncio.sleep(ASK_EVERY_S))

    asking = asyncio.create_task(ask())
    while not asking.done() or len(waits) < len(sent):
        unread = range(offset, offset := (await broker.extents(topics.SCORES))[0].stop)
        async for record in broker.records(topics.SCORES, 0, unread):
            if f'"patient_key":"{name}'.encode() in record.value:
                key = Score.model_validate_json(record.value).patient_key
                waits.setdefault(key, time.time() - sent[key])
        await asyncio.sleep(0.01)
    await asking
    return list(waits.values())


async def one_crowded_patient(stack: Stack) -> None:
    """All in one partition, at the default interval between ticks."""
    chance = random.Random(1)
    visits = chain.from_iterable(visit("42", chance) for _ in range(2 * CROWD))
    facts = (each for each in visits if not isinstance(each, PatientUpdate))
    crowd = list(islice(facts, CROWD))

    async def flood() -> None:
        await send_all(broker, crowd)
        for fact in islice(facts, ASK_FOR_S):
            await asyncio.gather(broker.send([fact]), asyncio.sleep(1))

    def show(name: str, waits: list[float]) -> None:
        median, most = 1000 * np.percentile(waits, [50, 100])
        slow = sum(wait > SLOW_S for wait in waits)
        print(f"{name}: median {median:.0f} ms, longest {most:.0f} ms, {slow} of {len(waits)} slow")

    async with installation(stack, partitions=1) as broker, worker(stack, broker, "--role=decide"):
        await waits_s(broker, "warm", 10)
        show("Patients alone", await waits_s(broker, "alone", ASK_FOR_S / 4))
        many = chain.from_iterable(visit(f"many{n}", chance) for n in range(CROWD))
        usual = send_all(broker, list(islice(many, CROWD)))
        waits, _ = await asyncio.gather(waits_s(broker, "control", ASK_FOR_S / 4), usual)
        show(f"Beside {CROWD:,} events of many patients at once", waits)
        waits, _ = await asyncio.gather(waits_s(broker, "beside", ASK_FOR_S), flood())
        show(f"Beside one with {CROWD:,} events at once, and one more each second", waits)
        scores = broker.records(topics.SCORES, 0, (await broker.extents(topics.SCORES))[0])
        theirs = sum([b'"patient_key":"42"' in each.value async for each in scores])
        ecgs = sum(isinstance(each, ScoredEcg) for each in crowd)
        print(
            f"  That patient has {theirs:,} scores. The burst held {ecgs:,} ECGs, for two models."
        )


async def long_backlog(stack: Stack, count: int) -> None:
    visits = simulate_visits(200, Hospital(2, datetime.now(UTC).replace(microsecond=0)))
    files = [to_dicom(each.ecg) for each in visits]
    async with installation(stack, PARTITIONS) as broker:
        for _ in range(count // len(files)):
            await asyncio.gather(*[await broker.enqueue(topics.RECORDINGS, f) for f in files])
        figures = await work_off_backlog(stack, broker, "score", topics.RECORDINGS)
        size = kafka_bytes(stack, broker, topics.RECORDINGS) / count
        print(f"A backlog of ECGs of {size / 1000:.0f} kB: {figures}")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["patients", "crowded", "backlog"]))
@click.option("--patients", default=1_000_000, help="It also runs a tenth of them.")
def main(parts: tuple[str, ...], patients: int) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch, servers(Path(scratch, "stack")) as stack:
        runs: dict[str, Callable[[], list[Any]]] = {
            "crowded": lambda: [one_crowded_patient(stack)],
            "backlog": lambda: [long_backlog(stack, count) for count in (2_000, 20_000)],
            "patients": lambda: [many_patients(stack, n) for n in (patients // 10, patients)],
        }
        serve(stack, BUNDLES)
        for run in chain.from_iterable(runs[part]() for part in parts or runs):
            asyncio.run(run)


if __name__ == "__main__":
    main()
