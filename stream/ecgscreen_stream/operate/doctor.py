"""Checks a site's servers and settings. It changes nothing."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from aiokafka.errors import KafkaError

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.records.site import zone_named
from ecgscreen.rules.policy import Policy, load_policy
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_serving.triton_client import TritonScorer, TritonServer, TritonUnavailableError
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.log_reader import event_in
from ecgscreen_stream.network import is_loopback
from ecgscreen_stream.operate import kafka_checks, redis_checks
from ecgscreen_stream.operate.finding import Finding
from ecgscreen_stream.operate.search import read_through
from ecgscreen_stream.servers import Cluster, RedisServer
from ecgscreen_stream.store import store_reached
from ecgscreen_stream.tally import CLOCK_TOLERANCE
from ecgscreen_stream.topics import EVENTS

TIMEOUT_S = 60
RECENT_EVENTS = 5000
FEWEST_ECGS = 20
NEARLY_AN_HOUR = timedelta(minutes=55)
REACH_KAFKA = "Check --kafka, and whether that port wants --kafka-tls or --kafka-sasl."

Findings = AsyncIterator[Finding]


@dataclass
class Doctor:
    roles: Collection[str]
    cluster: Cluster
    redis: RedisServer
    triton: TritonServer
    models: Path | None
    demo: bool
    timezone: str | None
    policy_file: Path | None
    _policy: Policy | None = None
    _broker: Broker | None = None

    async def examine(self) -> AsyncIterator[tuple[str, Finding]]:
        """A part that fails does not keep the others from being checked."""
        async with AsyncExitStack() as clients:
            parts = {"policy": self._check_policy(), "Kafka": self._check_kafka(clients)}
            parts |= {"Redis": self._check_redis()} if "decide" in self.roles else {}
            parts |= {"models": self._check_models()} if "score" in self.roles else {}
            for part, findings in (parts | {"zone": self._check_zone()}).items():
                try:
                    async with asyncio.timeout(TIMEOUT_S):
                        async for finding in findings:
                            yield part, finding
                except SetupError as error:
                    yield part, Finding.fault(str(error))
                except (KafkaError, TimeoutError) as error:
                    cause = f"The check did not finish ({type(error).__name__})."
                    yield (
                        part,
                        Finding.fault(cause, "Check that every server is up, and run it again."),
                    )

    async def _check_policy(self) -> Findings:
        self._policy = load_policy(self.policy_file)
        changed = [name for name, value in self._policy if value != getattr(Policy(), name)]
        yield Finding.ok(f"It is valid, and changes {', '.join(changed) or 'no default'}.")

    async def _check_kafka(self, clients: AsyncExitStack) -> Findings:
        self._broker = await clients.enter_async_context(reached(self.cluster, REACH_KAFKA, ()))
        async for finding in kafka_checks.check_topics(self._broker):
            yield finding
        async for finding in kafka_checks.check_groups(self._broker, self.demo):
            yield finding

    async def _check_redis(self) -> Findings:
        if self.redis.exposed:
            yield Finding.warning("Patient data goes to Redis in the clear.", "Use rediss://.")
        async with store_reached(self.redis, self.cluster.prefix) as store:
            async for finding in redis_checks.check_server(store):
                yield finding
            if self._broker:
                async for finding in redis_checks.check_state(store, self._broker, self._policy):
                    yield finding

    async def _check_models(self) -> Findings:
        cards = [bundle.card for bundle in bundles_to_run(self.models, self.demo)]
        if not (self.triton.tls or is_loopback(self.triton.address.rpartition(":")[0])):
            yield Finding.warning("Waveforms go to Triton in the clear.", "Give --triton-tls.")
        alerting = [card for card in cards if card.status == "live" and not card.is_mortality]
        live = [card for card in alerting if not card.demo]
        if not live:
            yield Finding.warning(
                "No real model is live, so no real alert is raised.",
                "Evaluate a model, and run `ecgscreen models promote`.",
            )
        for card in (each for each in live if not each.operating_points):
            yield Finding.warning(
                f"{card.name} has no operating points, so its drift cannot be watched.",
                "Run `ecgscreen models threshold` on your cohort.",
            )
        for card in cards:
            scorer = TritonScorer(self.triton, [card])
            try:
                await scorer.try_out()
                yield Finding.ok(f"Triton scores with {card.name} ({card.status}).")
            except TritonUnavailableError as error:
                yield Finding(
                    "FAULT" if card in alerting else "warning",
                    f"Triton cannot score with {error}.",
                    "Check --triton and its TLS, or run `ecgscreen models triton` and restart it.",
                )
            finally:
                await scorer.close()

    async def _check_zone(self) -> Findings:
        if self.timezone is None:
            raise SetupError("No zone is set. Give --timezone a name like Europe/London.")
        zone_named(self.timezone)
        ecgs: list[ScoredEcg] = []
        if self._broker and EVENTS in self._broker.partitions:
            extents = await self._broker.extents(EVENTS)
            recent = {each: held[-RECENT_EVENTS:] for each, held in extents.items()}
            async for record in read_through(self._broker, EVENTS, recent):
                ecgs += [event] if isinstance(event := event_in(record), ScoredEcg) else []
        for finding in clock_findings(ecgs, self.timezone):
            yield finding


def clock_findings(ecgs: Sequence[ScoredEcg], zone: str) -> Iterator[Finding]:
    """A wrong zone shifts every ECG against its arrival, and a wrong clock those of one cart."""
    delays = [
        (ecg.arrived_at - ecg.acquired_at, ecg.cart or "unknown")
        for ecg in ecgs
        if ecg.arrived_at and ecg.acquired_at
    ]
    ahead = Counter(cart for delay, cart in delays if delay < -CLOCK_TOLERANCE)
    enough, carts = len(delays) >= FEWEST_ECGS, {cart for _, cart in delays}
    set_zone = "Set --timezone to the zone of the carts' clocks."
    if enough and len(ahead) > 1 and len(ahead) > len(carts) / 2:
        yield Finding.fault(f"Read as {zone}, most carts' ECGs are from the future.", set_zone)
    elif ahead:
        for cart, count in ahead.most_common(10):
            text = f"Cart {cart} dated {count} recent ECGs in the future."
            yield Finding.warning(text, "Set its clock, and check --timezone.")
    elif enough and min(delays)[0] > NEARLY_AN_HOUR:
        text = f"Read as {zone}, none of {len(delays)} recent ECGs arrived within an hour."
        yield Finding.warning(text, f"{set_zone} If they are sent late, all is well.")
    else:
        yield Finding.ok(f"{zone} exists, and none of {len(delays)} recent ECGs contradicts it.")
