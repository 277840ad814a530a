"""Runs the Faust apps of one worker until SIGTERM."""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import faust

from ecgscreen.events.log import PolicySet
from ecgscreen.records.labs import LABS
from ecgscreen.records.patients import PATIENTS
from ecgscreen.records.site import Site
from ecgscreen.rules.policy import Policy
from ecgscreen_serving import scoring
from ecgscreen_serving.card import Card
from ecgscreen_serving.triton_client import TritonScorer
from ecgscreen_stream import decider, topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.consume import Agent, die, make_app
from ecgscreen_stream.health import Health
from ecgscreen_stream.intake import Intake, tick_forever
from ecgscreen_stream.model_watch import ModelWatch
from ecgscreen_stream.outages import Outages, Service
from ecgscreen_stream.score import Scorer
from ecgscreen_stream.store import Store

# Within the 30 s that Kubernetes allows by default.
STOP_GRACE_S = 20
STOP_GRACE_IN_OUTAGE_S = 3
INTAKE_BATCH_SIZE = 200

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    roles: Sequence[str]
    cluster: topics.Cluster
    redis_url: str
    triton: str
    cards: Sequence[Card]
    """As the worker starts. It then follows the `models` folder."""
    models: Path
    demo: bool
    site: Site
    policy: Policy
    http_host: str
    http_port: int
    tick_s: float
    stall_s: float


def run_worker(settings: Settings) -> NoReturn:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", force=True)
    logging.getLogger(__package__).setLevel(logging.INFO)
    asyncio.run(_Worker(settings).run())


class _Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.outages = Outages()
        self.health = Health(self.outages, settings.stall_s)
        self.resources = AsyncExitStack()
        self.scratch = tempfile.TemporaryDirectory(prefix="ecgscreen-")
        self.apps: list[faust.App] = []
        self.tasks: list[asyncio.Task[None]] = []

    async def run(self) -> NoReturn:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        self._spawn(self._start())
        await stop.wait()
        await self._stop()
        log.info("Stopped.")
        # Not by returning: cancelled agents and Faust's threads have no safe way to unwind.
        os._exit(0)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def check(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                die(error)

        self.tasks.append(asyncio.create_task(work))
        self.tasks[-1].add_done_callback(check)

    async def _start(self) -> None:
        settings = self.settings
        server = await self.health.serve(settings.http_host, settings.http_port)
        log.info("Health and metrics are on port %s.", server.addresses[0][1])
        broker = await self.outages.wait_out(
            "kafka", lambda: self.resources.enter_async_context(Broker.connected(settings.cluster))
        )
        if "decide" in settings.roles:
            await self._start_decide(broker)
        if "score" in settings.roles:
            await self._start_score(broker)
        self.health.running = True
        log.info("Running %s.", " and ".join(settings.roles))

    def _app(self, name: str, buffered_records: int) -> faust.App:
        return make_app(self.settings.cluster, name, buffered_records, Path(self.scratch.name))

    async def _launch(self, app: faust.App, agents: list[Agent], needs: Service) -> None:
        async def die_with_app() -> None:
            await app._crashed.wait()
            die(app.crash_reason or RuntimeError())

        self._spawn(die_with_app())
        self.health.agents += agents
        await app.start()
        self.apps.append(app)
        for agent in agents:
            self._spawn(self.health.watch(agent, needs))

    async def _start_score(self, broker: Broker) -> None:
        settings = self.settings
        triton = TritonScorer(settings.triton, settings.cards)
        self._spawn(self.health.probe("triton", triton.check_ready))
        self._spawn(ModelWatch(settings.models, settings.demo, triton).forever())
        # In a group of its own, a demo worker takes no ECG away from the real models.
        name = "score-demo" if any(card.demo for card in settings.cards) else "score"
        app = self._app(name, buffered_records=2 * scoring.BATCH_SIZE)
        scorer = Scorer(broker, triton, self.outages, settings.site, settings.policy)
        agent = Agent(app, broker, topics.RECORDINGS, scoring.BATCH_SIZE, scorer.handle)
        await self._launch(app, [agent], needs="triton")

    async def _start_decide(self, broker: Broker) -> None:
        settings, outages = self.settings, self.outages
        store = Store(settings.redis_url, settings.cluster.prefix)
        self._spawn(self.health.probe("redis", store.ping))
        await outages.wait_out("kafka", lambda: broker.broadcast(PolicySet(policy=settings.policy)))
        app = self._app("decide", buffered_records=2 * decider.BATCH_SIZE)
        deciding = decider.Decider(broker, store, outages)
        events = Agent(app, broker, topics.EVENTS, decider.BATCH_SIZE, deciding.handle)
        deciding.note_progress = events.note_progress
        labs, patients = (
            Agent(app, broker, topic, INTAKE_BATCH_SIZE, intake.handle)
            for topic, intake in (
                (topics.LABS, Intake(broker, outages, settings.site, LABS)),
                (topics.PATIENTS, Intake(broker, outages, settings.site, PATIENTS)),
            )
        )
        await self._launch(app, [events, labs, patients], needs="redis")
        self._spawn(tick_forever(labs, broker, outages, settings.tick_s))

    async def _stop(self) -> None:
        """Finishes and commits the batches in hand. What an outage holds up stays unacked."""
        self.health.running = False
        grace_s = STOP_GRACE_IN_OUTAGE_S if self.outages.current else STOP_GRACE_S
        for task in self.tasks:
            task.cancel()
        if stopping := [asyncio.create_task(app.stop()) for app in self.apps]:
            _, unfinished = await asyncio.wait(stopping, timeout=grace_s)
            if unfinished:
                log.warning("Some records are unfinished; the next worker takes them.")
        self.scratch.cleanup()
