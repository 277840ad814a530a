"""The `score` app: from `ecg.recordings`, through Triton, to `screening.events`."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site
from ecgscreen.rules.eligibility import is_backfill
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.scoring import network_input, with_scores
from ecgscreen_serving.triton_client import TritonScorer
from ecgscreen_stream import metrics
from ecgscreen_stream.broker import Broker, Record
from ecgscreen_stream.outages import Outages

HEADERS = ("patient_id", "site", "care_setting")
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
        prepared = await asyncio.to_thread(lambda: [self._prepare(record) for record in records])
        microvolts = network_input(prepared)
        scores = await self.outages.wait_out("triton", lambda: self.triton.score(microvolts))
        outcomes = with_scores(prepared, scores)
        await self.outages.wait_out("kafka", lambda: self.broker.send(outcomes))
        for outcome in outcomes:
            if isinstance(outcome, ScoredEcg):
                self._watch_clock(outcome)

    def _prepare(self, record: Record) -> Recording | Reject:
        try:
            given = {
                name: value.decode().strip()
                for name, value in record.headers
                if name in HEADERS and value
            }
        except UnicodeDecodeError:
            return Reject.of(record.source, InputError(Reason.MALFORMED, "A header is not UTF-8."))
        envelope = Envelope(
            record.source,
            record.arrived_at(),
            patient_id=given.get("patient_id"),
            site=given.get("site"),
            care_setting=given.get("care_setting"),
        )
        return prepare(record.value, envelope, self.site)

    def _watch_clock(self, ecg: ScoredEcg) -> None:
        if is_backfill(ecg, self.policy):
            metrics.count_suspect_clock(ecg.cart, "backfill")
        elif (
            ecg.acquired_at
            and ecg.arrived_at
            and ecg.acquired_at - ecg.arrived_at > CLOCK_TOLERANCE
        ):
            metrics.count_suspect_clock(ecg.cart, "future")
