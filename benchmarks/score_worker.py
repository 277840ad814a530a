"""The `score` role on real cart files, with a real Triton whose models run no network."""

import asyncio
from collections.abc import Awaitable
from functools import partial
from itertools import cycle
from pathlib import Path

from benchmarks.installation import installation, serve, servers, worker
from benchmarks.latency import watching
from benchmarks.real_ecgs import passes_the_gate, publish_backlog
from benchmarks.throughput import work_off
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream import topics
from ecgscreen_stream.stack.servers import Stack

TARGETS = {"muse": 300, "philips": 120}


async def _time(stack: Stack, files: list[bytes], total: int) -> None:
    coming = cycle(files)

    def publish() -> tuple[str, Awaitable[object]]:
        return "ecg", broker.enqueue(topics.RECORDINGS, next(coming))

    async with installation(stack) as broker:
        await publish_backlog(broker, coming, total)
        async with worker(stack, broker, "--role=score") as scorer:
            finished = partial(scorer.finished, topics.RECORDINGS)
            figures = await work_off(stack, scorer, finished, total)
            if await scorer.count("rejects_total"):
                raise RuntimeError("Some files were rejected, which is less work.")
            print(f"    a backlog: {figures}", flush=True)
            async with watching(broker, topics.EVENTS, "kind", publish) as stopwatch:
                print(f"    one ECG: {await stopwatch.alone()}", flush=True)


def measure(scratch: Path, data: Path, ecgs: int = 3_000) -> None:
    """The few files are sent again and again. The worker remembers nothing of them."""
    with servers(scratch / "score-worker") as stack:
        serve(stack, bundles_to_run(None, demo=True), "no_inference")
        for name, target in TARGETS.items():
            found = (each.read_bytes() for each in sorted(data.glob(f"vendor-files/{name}/*.xml")))
            if not (files := list(filter(passes_the_gate, found))):
                raise FileNotFoundError(f"There are no real {name} files in {data}.")
            print(f"  {name}, {len(files)} files in turn (target {target} a second)", flush=True)
            asyncio.run(_time(stack, files, ecgs))
