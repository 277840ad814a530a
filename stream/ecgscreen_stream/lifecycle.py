"""What every long-running process shares: health, Kafka, Faust apps, and stopping on SIGTERM."""

import asyncio
import gc
import logging
import os
import signal
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import faust

from ecgscreen_stream import topics
from ecgscreen_stream.backlog import Backlog
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.consume import Agent, die, make_app
from ecgscreen_stream.health import Health
from ecgscreen_stream.outages import Outages, Service
from ecgscreen_stream.servers import Cluster

# Within the 30 s that Kubernetes allows by default.
STOP_GRACE_S = 20
STOP_GRACE_IN_OUTAGE_S = 3
# Several times as long as Faust takes between commits.
BACKLOG_INTERVAL_S = 10
COLLECT_AFTER_OBJECTS = 50_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Basics:
    cluster: Cluster
    http_host: str
    http_port: int
    stall_s: float = 180
    log_level: str = "info"


class Process:
    def __init__(self, basics: Basics) -> None:
        self.basics = basics
        self.outages = Outages()
        self.health = Health(self.outages, basics.stall_s)
        self.resources = AsyncExitStack()
        self.on_stop: list[Callable[[], Coroutine[Any, Any, Any]]] = []
        self.finishing: set[asyncio.Task[None]] = set()
        """Tasks that `on_stop` ends in its own way."""
        self._scratch = tempfile.TemporaryDirectory(prefix="ecgscreen-")
        self._tasks: list[asyncio.Task[None]] = []

    def run(self, start: Callable[[], Awaitable[str]]) -> NoReturn:
        """`start` returns what is now running."""
        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", force=True)
        # Ours alone: below a warning, Faust and pynetdicom log whole records.
        logging.getLogger(__package__).setLevel(self.basics.log_level.upper())
        asyncio.run(self._run(start))

    async def _run(self, start: Callable[[], Awaitable[str]]) -> NoReturn:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        self.spawn(self._start(start))
        await stop.wait()
        await self._stop()
        log.info("Stopped.")
        # Not by returning: cancelled agents and Faust's threads have no safe way to unwind.
        os._exit(0)

    async def _start(self, start: Callable[[], Awaitable[str]]) -> None:
        server = await self.health.serve(self.basics.http_host, self.basics.http_port)
        log.info("Health and metrics are on port %s.", server.addresses[0][1])
        log.info("Running %s.", await start())
        self.health.running = True
        # Or the collector would walk every imported module, and each batch many times over.
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER_OBJECTS)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def check(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                die(error)

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(check)
        return self._tasks[-1]

    async def connect(self, needs: Sequence[str] = topics.PIPELINE) -> Broker:
        def attempt() -> Awaitable[Broker]:
            return self.resources.enter_async_context(Broker.connected(self.basics.cluster, needs))

        return await self.outages.wait_out("kafka", attempt)

    def app(self, name: str, buffered_records: int) -> faust.App:
        return make_app(self.basics.cluster, name, buffered_records, Path(self._scratch.name))

    async def launch(self, app: faust.App, agents: list[Agent], needs: Service) -> None:
        async def die_with_app() -> None:
            await app._crashed.wait()
            die(app.crash_reason or RuntimeError())

        self.spawn(die_with_app())
        backlogs = [Backlog(agent) for agent in agents]

        async def measure() -> None:
            await agents[0].broker.count_partitions([agent.topic for agent in agents])
            for backlog in backlogs:
                await backlog.measure()

        # First before the start, which would step over expired records without a word.
        await self.outages.wait_out("kafka", measure)
        for agent in agents:
            agent.note_progress()
        self.health.agents += agents
        await app.start()
        self.spawn(self.health.probe("kafka", measure, BACKLOG_INTERVAL_S))
        self.on_stop.append(app.stop)
        for agent in agents:
            self.spawn(self.health.watch(agent, needs))

    async def _stop(self) -> None:
        """Finishes and commits what is in hand. What an outage holds up stays unacked."""
        self.health.running = False
        grace_s = STOP_GRACE_IN_OUTAGE_S if self.outages.current else STOP_GRACE_S
        for task in set(self._tasks) - self.finishing:
            task.cancel()
        if stopping := [asyncio.create_task(stop()) for stop in self.on_stop]:
            _, unfinished = await asyncio.wait(stopping, timeout=grace_s)
            if unfinished:
                log.warning("Some records are unfinished; they will be taken again.")
        self._scratch.cleanup()
