"""The time from a record's publishing until its outcome can be read from Kafka."""

import asyncio
import json
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition

from ecgscreen_stream.broker import Broker

PATIENCE_S = 5


class Stopwatch:
    def __init__(self, publish: Callable[[], tuple[str, Awaitable[Any]]]) -> None:
        """`publish` gives what the outcome will be known by, and the sending."""
        self._publish = publish
        self._awaited: dict[str, asyncio.Future[None]] = {}

    def saw(self, name: str) -> None:
        if (outcome := self._awaited.pop(name, None)) and not outcome.done():
            outcome.set_result(None)

    async def _one(self) -> float:
        name, sending = self._publish()
        outcome = self._awaited[name] = asyncio.get_running_loop().create_future()
        start = time.perf_counter()
        await sending
        await outcome
        return time.perf_counter() - start

    async def alone(self, rounds: int = 9) -> str:
        """One at a time, after a warm-up."""
        async with asyncio.timeout(120):
            waits = [await self._one() for _ in range(rounds + 1)]
        return f"median {1000 * np.median(waits[1:]):.0f} ms"

    async def under_load(self, per_s: float, seconds: float) -> str:
        """Arrivals are at random, and never wait for an answer."""
        chance, start, due_s, sent = random.Random(0), time.perf_counter(), 0.0, []
        while (due_s := due_s + chance.expovariate(per_s)) < seconds:
            await asyncio.sleep(start + due_s - time.perf_counter())
            sent.append(asyncio.create_task(self._one()))
        answered, late = await asyncio.wait(sent, timeout=PATIENCE_S)
        for each in late:
            each.cancel()
        # Those not answered count as the slowest.
        waits = [*sorted(each.result() for each in answered), *[math.inf] * len(late)]
        shown = (
            f"over {PATIENCE_S} s" if math.isinf(wait) else f"{1000 * wait:,.0f} ms"
            for wait in np.percentile(waits, [50, 99], method="higher")
        )
        unanswered = f", {len(late)} unanswered {PATIENCE_S} s after the last" if late else ""
        return "p50 {}, p99 {}".format(*shown) + f" of {len(waits):,}{unanswered}"


@asynccontextmanager
async def watching(
    broker: Broker, topic: str, field: str, publish: Callable[[], tuple[str, Awaitable[Any]]]
) -> AsyncIterator[Stopwatch]:
    """The outcomes are the new events of `topic`, and are known by `field`."""
    stopwatch = Stopwatch(publish)
    async with AIOKafkaConsumer(bootstrap_servers=broker.cluster.bootstrap) as consumer:
        ends = {
            TopicPartition(broker.cluster.prefix + topic, partition): held.stop
            for partition, held in (await broker.extents(topic)).items()
        }
        consumer.assign(list(ends))
        for address, end in ends.items():
            consumer.seek(address, end)

        async def read() -> None:
            async for record in consumer:
                stopwatch.saw(json.loads(record.value)[field])

        reading = asyncio.create_task(read())
        try:
            yield stopwatch
        finally:
            reading.cancel()
            with suppress(asyncio.CancelledError):
                await reading
