"""The `score` app: from `ecg.recordings`, through Triton, to `screening.events`."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from ecgscreen.events.facts import ScoredEcg
from ecgscreen.records.site import Site
from ecgscreen.rules.eligibility import is_backfill
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.scoring import network_input, with_scores
from ecgscreen_serving.triton_client import TritonScorer
from ecgscreen_stream import metrics
from ecgscreen_stream.broker import Broker, Record
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.recordings import recording_in

CLOCK_TOLERANCE = timedelta(minutes=15)


@dataclass(frozen=True)
class Scorer:
    broker: Broker
    triton: TritonScorer
    outages: Outages
    site: Site
    policy: Policy

    async def handle(self, records: list[Record]) -> None:
        # On a thread, so that reading holds up neither the other app nor the health checks.
        prepared = await asyncio.to_thread(
            lambda: [recording_in(record, self.site) for record in records]
        )
        microvolts = network_input(prepared)
        scores = await self.outages.wait_out("triton", lambda: self.triton.score(microvolts))
        answered = {card: column for card, column in scores.items() if column is not None}
        for card in scores.keys() - answered.keys():
            metrics.SHADOW_MISSED.labels(card.name).inc(len(microvolts))
        outcomes = with_scores(prepared, answered)
        await self.outages.wait_out("kafka", lambda: self.broker.send(outcomes))
        for outcome in outcomes:
            if isinstance(outcome, ScoredEcg):
                self._watch_clock(outcome)

    def _watch_clock(self, ecg: ScoredEcg) -> None:
        if is_backfill(ecg, self.policy):
            metrics.count_suspect_clock(ecg.cart, "backfill")
        elif (
            ecg.acquired_at
            and ecg.arrived_at
            and ecg.acquired_at - ecg.arrived_at > CLOCK_TOLERANCE
        ):
            metrics.count_suspect_clock(ecg.cart, "future")
