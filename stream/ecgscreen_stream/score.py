"""The `score` app: from `ecg.recordings`, through Triton, to `screening.events`."""

import asyncio
from dataclasses import dataclass, field

from ecgscreen.ecg import Samples
from ecgscreen.records.site import Site
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.scoring import Prepared, network_input, with_scores
from ecgscreen_serving.triton_client import TritonScorer
from ecgscreen_stream import metrics, tally
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.record import Record
from ecgscreen_stream.recordings import recording_in

BATCHES_AT_ONCE = 2


@dataclass(frozen=True)
class Scorer:
    broker: Broker
    triton: TritonScorer
    outages: Outages
    site: Site
    policy: Policy
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    _scoring: asyncio.Lock = field(default_factory=asyncio.Lock)
    _sending: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def handle(self, records: list[Record]) -> None:
        """One batch is read while another is scored. The locks are fair, so none overtakes."""
        async with self._reading:
            # On a thread, so that reading holds up neither the other app nor the health checks.
            prepared, microvolts = await asyncio.to_thread(self._read, records)
        async with self._scoring:
            scores = await self.outages.wait_out("triton", lambda: self.triton.score(microvolts))
        answered = {card: column for card, column in scores.items() if column is not None}
        for card in scores.keys() - answered.keys():
            metrics.SHADOW_MISSED.labels(card.name).inc(len(microvolts))
        outcomes = with_scores(prepared, answered)
        async with self._sending:
            await self.outages.wait_out("kafka", lambda: self.broker.send(outcomes))
        tally.count_recordings(outcomes, scores, self.policy)

    def _read(self, records: list[Record]) -> tuple[Prepared, Samples]:
        prepared = [recording_in(record, self.site) for record in records]
        return prepared, network_input(prepared)
