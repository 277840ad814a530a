"""The `score` app: from `ecg.recordings`, through Triton, to `screening.events`."""

import asyncio
from dataclasses import dataclass

from ecgscreen.records.site import Site
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.scoring import network_input, with_scores
from ecgscreen_serving.triton_client import TritonScorer
from ecgscreen_stream import metrics, tally
from ecgscreen_stream.broker import Broker, Record
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.recordings import recording_in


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
        tally.count_recordings(outcomes, scores, self.policy)
