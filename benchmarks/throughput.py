"""How fast a worker takes a backlog, and what each process spends on it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import psutil
from tqdm import tqdm

from benchmarks.installation import Worker
from ecgscreen_stream.stack.servers import Stack

POLL_S = 0.25
WARM_UP_S = 1
STALL_S = 120


@dataclass(frozen=True)
class Throughput:
    count: int
    seconds: float
    cpu_s: dict[str, float]
    peak_bytes: int
    """Of the worker."""

    def __str__(self) -> str:
        each = {name: 1000 * spent / self.count for name, spent in self.cpu_s.items()}
        parts = ", ".join(f"{name} {ms:.3g}" for name, ms in each.items())
        return (
            f"{self.count / self.seconds:,.1f} a second over {self.count:,}; "
            f"{sum(each.values()):.3g} ms of CPU each ({parts})"
        )


def family_of(stack: Stack, worker: Worker) -> dict[str, list[psutil.Process]]:
    heads = {"worker": worker.process} | {each.name: each.process() for each in stack.daemons}
    return {name: [head, *head.children(recursive=True)] for name, head in heads.items() if head}


def cpu_s(family: dict[str, list[psutil.Process]]) -> dict[str, float]:
    # Redis forks to rewrite its file, and that child may be gone.
    return {
        name: sum(sum(each.cpu_times()[:4]) for each in processes if each.is_running())
        for name, processes in family.items()
    }


async def work_off(
    stack: Stack,
    worker: Worker,
    done: Callable[[], Awaitable[int]],
    total: int,
    limit_s: float = float("inf"),
) -> Throughput:
    """After a warm-up, until all are finished or `limit_s` has passed."""

    async def more_than(count: int) -> int:
        async with asyncio.timeout(STALL_S):
            while (now := await done()) <= count:
                await asyncio.sleep(POLL_S / 2)
        return now

    await more_than(0)
    await asyncio.sleep(WARM_UP_S)
    # Records finish in batches, so the time runs from the end of one to the end of another.
    first = await done()
    first = count = await more_than(first) if first < total else first
    if first >= total:
        raise RuntimeError(f"A backlog of {total} is too short to time.")
    family, peak = family_of(stack, worker), 0
    start, before = time.perf_counter(), cpu_s(family)
    with tqdm(total=total, initial=first, unit="record", delay=5, leave=False) as bar:
        while count < total and time.perf_counter() - start < limit_s:
            await asyncio.sleep(POLL_S)
            count = await more_than(count)
            peak = max(peak, worker.process.memory_info().rss)
            bar.update(count - bar.n)
    spent = {name: now - before[name] for name, now in cpu_s(family).items()}
    return Throughput(count - first, time.perf_counter() - start, spent, peak)
