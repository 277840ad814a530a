"""`make scale`: a million patients, one crowded patient, and a long backlog. All are simulated."""

import asyncio
import logging
import random
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, date, datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil
from redis import Redis
from tqdm import tqdm, trange

from benchmarks.commands import PORTS
from benchmarks.timing import COMMAND
from ecgscreen.events.base import derive_id
from ecgscreen.events.facts import Fact, LabResult, PatientUpdate, ScoredEcg
from ecgscreen.events.outputs import Score
from ecgscreen.files import MIB
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.simulate.hospital import Hospital, simulate_visits
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.provision import create_topics
from ecgscreen_stream.servers import Cluster
from ecgscreen_stream.stack.servers import Stack

BUNDLES = bundles_to_run(None, demo=True)
FLAGGED = {"ht": 0.05, "pd": 0.01}
WITH_TSH, WITH_FT4 = 0.55, 0.2
CROWD, ASK_EVERY_S, ASK_FOR_S = 10_000, 0.05, 120
SLOW_S = 0.5


def visit(patient: str, chance: random.Random) -> Iterator[Fact]:
    """A patient record, an ECG of the last two days, and perhaps results."""
    now = datetime.now(UTC)
    taken = now.replace(microsecond=0) - timedelta(seconds=chance.randrange(2 * 86400))
    born = date(1945, 1, 1) + timedelta(days=int(derive_id(patient), 16) % 20_000)
    who: dict[str, Any] = {"patient_id": patient.zfill(10), "patient_key": patient}
    who |= {"birth_date": born, "arrived_at": now}
    yield PatientUpdate(**who, conditions=("E11.9", "I10", "I48.91")[: chance.randrange(4)])
    yield ScoredEcg(
        **who,
        ecg_id=derive_id(chance.random()),
        acquired_at=taken,
        acquired_on=taken.date(),
        source=f"{topics.RECORDINGS}:{chance.randrange(8)}:{chance.randrange(10**6)}",
        care_setting="outpatient",
        cart=f"CART {chance.randrange(500)}",
        scores=tuple(
            card.scored(
                1 if chance.random() < FLAGGED[card.model] else card.threshold * chance.random()
            )
            for card in (bundle.card for bundle in BUNDLES)
        ),
    )
    if chance.random() < WITH_TSH:
        drawn = taken - timedelta(minutes=chance.randrange(3000))
        who |= {"collected_at": drawn, "reported_at": drawn + timedelta(hours=3)}
        who |= {"result_id": f"L{chance.randrange(10**9)}", "reference_low": 0.4}
        yield LabResult(**who, analyte="tsh", value=round(chance.lognormvariate(0.4, 0.8), 2))
        if chance.random() < WITH_FT4:
            yield LabResult(**who, analyte="ft4", value=round(chance.uniform(0.8, 2), 2))


@asynccontextmanager
async def installation(name: str, partitions: int = 8) -> AsyncIterator[Broker]:
    cluster = Cluster(f"127.0.0.1:{PORTS.kafka}", f"{name}.")
    await create_topics(cluster, partitions)
    async with reached(cluster) as broker:
        yield broker


@asynccontextmanager
async def worker(broker: Broker, role: str) -> AsyncIterator[psutil.Popen]:
    options = [f"--kafka={broker.cluster.bootstrap}", f"--prefix={broker.cluster.prefix}"]
    options += [f"--redis=redis://127.0.0.1:{PORTS.redis}", f"--triton=127.0.0.1:{PORTS.triton}"]
    options += [
        f"--role={role}",
        "--demo",
        "--timezone=UTC",
        "--http-port=0",
        "--log-level=warning",
    ]
    process = psutil.Popen([*COMMAND, "worker", *options], stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


async def work_off(broker: Broker, role: str, app: str, topic: str) -> str:
    """A new worker on the topic's whole backlog."""
    ends = await broker.extents(topic)
    total, start, peak = sum(map(len, ends.values())), time.perf_counter(), 0
    async with worker(broker, role) as process:
        with tqdm(desc=role, total=total, unit="record", mininterval=5, leave=False) as bar:
            while bar.n < total:
                if process.poll() is not None:
                    raise RuntimeError("The worker has stopped.")
                await asyncio.sleep(0.25)
                peak = max(peak, process.memory_info().rss)
                places = await broker.places(broker.cluster.group(app), topic)
                done = (min(places[each].unread.start, held.stop) for each, held in ends.items())
                bar.update(sum(done) - bar.n)
        seconds, cpu_s = time.perf_counter() - start, sum(process.cpu_times()[:2])
    return (
        f"{total:,} records in {seconds:.0f} s ({total / seconds:,.0f} a second), "
        f"{1000 * cpu_s / total:.2f} ms of the worker's CPU each, peak {peak / MIB:.0f} MiB"
    )


async def send_all(broker: Broker, facts: Iterable[Fact]) -> None:
    facts = iter(facts)
    while some := list(islice(facts, 2000)):
        await broker.send(some)


def kafka_bytes(stack: Stack, broker: Broker, topic: str) -> int:
    logs = stack.kafka.folder.glob(f"data/{broker.cluster.prefix}{topic}-*/*.log")
    return sum(each.stat().st_size for each in logs)


async def many_patients(stack: Stack, count: int) -> None:
    redis, chance = Redis(port=PORTS.redis), random.Random(count)
    redis.flushall()
    before: Any = redis.info()
    async with installation(f"patients{count}") as broker:
        numbers = trange(10**7, 10**7 + count, desc="Patients", mininterval=5, leave=False)
        await send_all(broker, chain.from_iterable(visit(str(n), chance) for n in numbers))
        print(f"{count:,} patients: {await work_off(broker, 'decide', 'decide', topics.EVENTS)}")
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


async def one_crowded_patient() -> None:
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

    async with installation("crowded", partitions=1) as broker, worker(broker, "decide"):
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
    async with installation(f"backlog{count}") as broker:
        for _ in range(count // len(files)):
            await asyncio.gather(*[await broker.enqueue(topics.RECORDINGS, f) for f in files])
        figures = await work_off(broker, "score", "score-demo", topics.RECORDINGS)
        size = kafka_bytes(stack, broker, topics.RECORDINGS) / count
        print(f"A backlog of ECGs of {size / 1000:.0f} kB: {figures}")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["patients", "crowded", "backlog"]))
@click.option("--patients", default=1_000_000, help="It also runs a tenth of them.")
def main(parts: tuple[str, ...], patients: int) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch:
        stack = Stack(Path(scratch), PORTS)
        runs: dict[str, Callable[[], list[Any]]] = {
            "crowded": lambda: [one_crowded_patient()],
            "backlog": lambda: [long_backlog(stack, count) for count in (2_000, 20_000)],
            "patients": lambda: [many_patients(stack, n) for n in (patients // 10, patients)],
        }
        try:
            stack.up(BUNDLES)
            for run in chain.from_iterable(runs[part]() for part in parts or runs):
                asyncio.run(run)
        finally:
            stack.down()


if __name__ == "__main__":
    main()
