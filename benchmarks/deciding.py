"""One `decide` worker, with real Kafka and Redis, on simulated patients' events."""

import asyncio
import random
from collections.abc import Awaitable
from functools import partial
from itertools import chain, count, islice
from pathlib import Path

from benchmarks.installation import installation, servers, worker
from benchmarks.latency import watching
from benchmarks.throughput import work_off
from benchmarks.visits import send_all, visit
from ecgscreen_stream import topics
from ecgscreen_stream.stack.servers import Stack

TARGET = 5_000
PARTITIONS = 8


async def _time(stack: Stack, events: int) -> None:
    chance = random.Random(0)
    visits = (visit(str(number), chance) for number in count(10**7))

    def publish() -> tuple[str, Awaitable[object]]:
        _, ecg, *_ = next(visits)
        return ecg.filed_under, broker.send([ecg])

    async with installation(stack, PARTITIONS) as broker:
        await send_all(broker, islice(chain.from_iterable(visits), events))
        async with worker(stack, broker, "--role=decide") as decider:
            finished = partial(decider.finished, topics.EVENTS)
            figures = await work_off(stack, decider, finished, events)
            print(f"  a backlog (target {TARGET:,} a second): {figures}", flush=True)
            async with watching(broker, topics.SCORES, "patient_key", publish) as stopwatch:
                print(f"  one event: {await stopwatch.alone()}", flush=True)


def measure(scratch: Path, data: Path, events: int = 100_000) -> None:
    """No waveform reaches `decide`, so it takes nothing from `data`."""
    with servers(scratch / "deciding") as stack:
        asyncio.run(_time(stack, events))
