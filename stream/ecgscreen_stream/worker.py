"""Runs the Faust apps of one worker until SIGTERM."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ecgscreen.events.log import PolicySet
from ecgscreen.records.labs import LABS
from ecgscreen.records.patients import PATIENTS
from ecgscreen.records.site import Site
from ecgscreen.rules.policy import Policy
from ecgscreen_serving import scoring
from ecgscreen_serving.card import Card
from ecgscreen_serving.triton_client import TritonScorer, TritonServer
from ecgscreen_stream import decider, metrics, topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.consume import Agent
from ecgscreen_stream.fold import CROWDED_ABOVE
from ecgscreen_stream.intake import Intake, tick_forever
from ecgscreen_stream.lifecycle import Process
from ecgscreen_stream.model_watch import ModelWatch
from ecgscreen_stream.score import BATCHES_AT_ONCE, Scorer
from ecgscreen_stream.servers import RedisServer
from ecgscreen_stream.store import Store

INTAKE_BATCH_SIZE = 200


@dataclass(frozen=True)
class Settings:
    roles: Sequence[str]
    redis: RedisServer
    triton: TritonServer
    cards: Sequence[Card]
    """As the worker starts. It then follows the `models` folder."""
    models: Path
    demo: bool
    site: Site
    policy: Policy
    tick_s: float


def run_worker(process: Process, settings: Settings) -> NoReturn:
    async def start() -> str:
        broker = await process.connect()
        if "decide" in settings.roles:
            await _start_decide(process, broker, settings)
        if "score" in settings.roles:
            await _start_score(process, broker, settings)
        return " and ".join(settings.roles)

    process.run(start)


async def _start_score(process: Process, broker: Broker, settings: Settings) -> None:
    triton = TritonScorer(settings.triton, settings.cards)
    process.spawn(process.health.probe("triton", triton.check_ready))
    process.spawn(ModelWatch(settings.models, settings.demo, triton).forever())
    # In a group of its own, a demo worker takes no ECG away from the real models.
    name = "score-demo" if any(card.demo for card in settings.cards) else "score"
    app = process.app(name, buffered_records=2 * scoring.BATCH_SIZE)
    scorer = Scorer(broker, triton, process.outages, settings.site, settings.policy)
    agent = Agent(
        app,
        broker,
        process.outages,
        topics.RECORDINGS,
        scoring.BATCH_SIZE,
        scorer.handle,
        BATCHES_AT_ONCE,
    )
    await process.launch(app, [agent], needs="triton")


async def _start_decide(process: Process, broker: Broker, settings: Settings) -> None:
    outages = process.outages
    store = Store(settings.redis, broker.cluster.prefix)
    process.spawn(process.health.probe("redis", store.ping))
    rules = PolicySet(policy=settings.policy, crowded_above=CROWDED_ABOVE)
    await outages.wait_out("kafka", lambda: broker.broadcast(rules))
    app = process.app("decide", buffered_records=2 * decider.BATCH_SIZE)
    deciding = decider.Decider(broker, store, outages)
    events = Agent(app, broker, outages, topics.EVENTS, decider.BATCH_SIZE, deciding.handle)
    deciding.note_progress = events.note_progress
    labs, patients = (
        Agent(app, broker, outages, topic, INTAKE_BATCH_SIZE, intake.handle)
        for topic, intake in (
            (topics.LABS, Intake(broker, outages, settings.site, (LABS, PATIENTS))),
            (topics.PATIENTS, Intake(broker, outages, settings.site, (PATIENTS, LABS))),
        )
    )
    metrics.RESULTS.labels("tsh")  # So that a feed without any shows as 0.
    await process.launch(app, [events, labs, patients], needs="redis")
    process.spawn(tick_forever(labs, broker, outages, settings.tick_s))
