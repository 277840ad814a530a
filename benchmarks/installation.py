"""The real servers, one installation on them, and its workers."""

import asyncio
import importlib.util
import re
import shutil
import socket
import subprocess
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import aiohttp
import psutil

from benchmarks.timing import COMMAND
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.triton_repository import build_repository, version_folder
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.provision import create_topics
from ecgscreen_stream.servers import Cluster
from ecgscreen_stream.stack.process import HOST
from ecgscreen_stream.stack.servers import PARTITIONS, Ports, Stack

Backend = Literal["ours", "stock", "no_inference"]


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextmanager
def servers(folder: Path) -> Iterator[Stack]:
    """Kafka and Redis. `serve` adds Triton."""
    stack = Stack(folder, Ports(*_free_ports(4)))
    try:
        stack.start_kafka()
        stack.start_redis()
        for daemon in (stack.kafka, stack.redis):
            daemon.wait_until_listening()
        yield stack
    finally:
        for daemon in stack.daemons:
            daemon.stop(abruptly=True)
        shutil.rmtree(folder, ignore_errors=True)


def serve(stack: Stack, bundles: Sequence[Bundle], backend: Backend = "ours") -> None:
    repository = stack.triton.folder / "models"
    stack.triton.stop(abruptly=True)
    shutil.rmtree(repository, ignore_errors=True)
    build_repository(bundles, repository, "cpu")
    for folder in (version_folder(repository, each.card) for each in bundles):
        if backend != "ours":
            source = Path(__file__).parent / "backends" / f"{backend}.py"
            shutil.copyfile(source, folder / "model.py")
        if backend == "stock":  # Triton's own environment lacks it.
            found = importlib.util.find_spec("onnxruntime")
            assert found
            (folder / found.name).symlink_to(Path(str(found.origin)).parent)
    stack.serve_repository(repository)
    stack.triton.wait_until_listening()


@asynccontextmanager
async def installation(stack: Stack, partitions: int = PARTITIONS) -> AsyncIterator[Broker]:
    cluster = Cluster(f"{HOST}:{stack.ports.kafka}", f"{uuid.uuid4().hex[:8]}.")
    await create_topics(cluster, partitions)
    async with reached(cluster) as broker:
        yield broker


@dataclass(frozen=True)
class Worker:
    process: psutil.Popen
    _http: aiohttp.ClientSession

    async def _page(self, path: str) -> str:
        """Empty while the worker starts."""
        if self.process.poll() is not None:
            raise RuntimeError("The worker has stopped.")
        try:
            async with self._http.get(path) as reply:
                return await reply.text()
        except aiohttp.ClientConnectionError:
            return ""

    async def count(self, series: str) -> int:
        """The sum of the metrics that the pattern matches the start of."""
        values = re.findall(rf"^ecgscreen_{series}.* (\S+)$", await self._page("/metrics"), re.M)
        return round(sum(map(float, values)))

    async def finished(self, topic: str) -> int:
        return await self.count(f'records_total{{topic="{topic}"')

    async def wait_ready(self) -> None:
        async with asyncio.timeout(120):
            while await self._page("/readyz") != "ok":
                await asyncio.sleep(0.2)


@asynccontextmanager
async def worker(stack: Stack, broker: Broker, *options: str) -> AsyncIterator[Worker]:
    (port,) = _free_ports(1)
    settings = {
        "kafka": broker.cluster.bootstrap,
        "prefix": broker.cluster.prefix,
        "redis": f"redis://{HOST}:{stack.ports.redis}",
        "triton": f"{HOST}:{stack.ports.triton}",
        "timezone": "UTC",
        "http-port": port,
        "log-level": "warning",
    }
    command = [*COMMAND, "worker", "--demo", *(f"--{k}={v}" for k, v in settings.items()), *options]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    try:
        async with aiohttp.ClientSession(f"http://{HOST}:{port}") as http:
            yield Worker(process, http)
    finally:
        process.kill()
        process.wait()
