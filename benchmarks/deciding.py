"""One `decide` worker, with real Kafka and Redis, on simulated patients' events."""

import asyncio
import random
from collections.abc import Awaitable, Iterator
from functools import partial
from itertools import chain, count, islice
from pathlib import Path

from benchmarks.installation import installation, servers, worker
from benchmarks.latency import watching
from benchmarks.throughput import work_off
from benchmarks.visits import send_all, visit
from ecgscreen.events.facts import Fact
from ecgscreen_stream import topics
from ecgscreen_stream.stack.servers import Stack

TARGET = 5_000
PARTITIONS = 8


async def _backlog(stack: Stack, name: str, facts: list[Fact]) -> None:
    async with installation(stack, PARTITIONS) as broker:
        await send_all(broker, facts)
        async with worker(stack, broker, "--role=decide") as decider:
            finished = partial(decider.finished, topics.EVENTS)
            print(f"  {name}: {await work_off(stack, decider, finished, len(facts))}", flush=True)


async def _one_event(stack: Stack, visits: Iterator[Iterator[Fact]]) -> None:
    def publish() -> tuple[str, Awaitable[object]]:
        _, ecg, *_ = next(visits)
        return ecg.filed_under, broker.send([ecg])

    async with (
        installation(stack, PARTITIONS) as broker,
        worker(stack, broker, "--role=decide"),
        watching(broker, topics.SCORES, "patient_key", publish) as stopwatch,
    ):
        print(f"  one event: {await stopwatch.alone()}", flush=True)


def measure(scratch: Path, events: int = 50_000) -> None:
    chance = random.Random(0)
    visits = (visit(str(number), chance) for number in count(10**7))
    facts = list(islice(chain.from_iterable(visits), events))
    print(f"  target {TARGET:,} a second", flush=True)
    with servers(scratch / "deciding") as stack:
        asyncio.run(_backlog(stack, "each patient's events together", facts))
        # The worst order: nearly every event has its patient's state read and written.
        chance.shuffle(facts)
        asyncio.run(_backlog(stack, "shuffled", facts))
        asyncio.run(_one_event(stack, visits))
