"""Replays the log as if a shadow model had been live, and counts its alerts."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from tqdm import tqdm

from ecgscreen.events.facts import Fact, ModelScore, ScoredEcg
from ecgscreen.events.log import LogEvent, PolicySet
from ecgscreen.events.outputs import Alert, Reject
from ecgscreen.rules.eligibility import is_backfill
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.card import Card
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.fold import CROWDED_ABOVE, fold
from ecgscreen_stream.log_reader import event_in
from ecgscreen_stream.servers import Cluster
from ecgscreen_stream.state import PartitionHead
from ecgscreen_stream.topics import EVENTS

DAY = timedelta(days=1)


@dataclass(frozen=True)
class ShadowRun:
    ecgs: int
    """Those that the model scored, apart from backfill."""
    days: float
    alerts: int

    def __str__(self) -> str:
        if not self.ecgs:
            return "It has scored no new ECG in the stream yet"
        rate = f"{self.alerts / self.days:.1f} a day" if self.days >= 1 else "too short for a rate"
        return (
            f"In the stream it scored {self.ecgs} ECGs of {self.days:.1f} days, "
            f"and would have raised {self.alerts} alerts: {rate}"
        )


async def replay_as_live(cluster: Cluster, card: Card) -> ShadowRun:
    taken_at: dict[str, datetime] = {}
    alerts = 0
    async with reached(cluster) as broker:
        extents = await broker.extents(EVENTS)
        for partition, held in tqdm(extents.items(), "Replaying", unit="partition", delay=2):
            # Only a flagged patient can alert, so a first pass finds the few worth deciding.
            policy, flagged = await _survey(_events(broker, partition, held), card, taken_at)
            events = [
                _as_live(card, event)
                async for event in _events(broker, partition, held)
                if not isinstance(event, Fact) or event.filed_under in flagged
            ]
            head = PartitionHead(
                partitions=len(extents), first_record="", policy=policy, crowded_above=CROWDED_ABOVE
            )
            alerts += len({each.id for each in fold(head, {}, events) if isinstance(each, Alert)})
    days = (max(taken_at.values()) - min(taken_at.values())) / DAY if taken_at else 0
    return ShadowRun(len(taken_at), days, alerts)


async def _survey(
    events: AsyncIterator[LogEvent], card: Card, taken_at: dict[str, datetime]
) -> tuple[Policy, set[str]]:
    """The first policy and the flagged patients. It adds the ECGs that count to `taken_at`."""
    policies, flagged, default = [], set(), Policy()
    async for event in events:
        if isinstance(event, PolicySet):
            policies.append(event.policy)
        elif isinstance(event, ScoredEcg) and (score := _score_by(card, event)):
            if score.positive:
                flagged.add(event.filed_under)
            backfill = is_backfill(event, policies[-1] if policies else default)
            if event.acquired_at and event.arrived_at and not backfill:
                taken_at[event.ecg_id] = min(event.acquired_at, event.arrived_at)
    return policies[0] if policies else default, flagged


async def _events(broker: Broker, partition: int, offsets: range) -> AsyncIterator[LogEvent]:
    async for record in broker.records(EVENTS, partition, offsets):
        if not isinstance(event := event_in(record), Reject):
            yield event


def _score_by(card: Card, ecg: ScoredEcg) -> ModelScore | None:
    own = (card.model, card.version)
    return next((each for each in ecg.scores if (each.model, each.model_version) == own), None)


def _as_live(card: Card, event: LogEvent) -> LogEvent:
    if not isinstance(event, ScoredEcg):
        return event
    score = _score_by(card, event)
    scores = (score.model_copy(update={"status": "live"}),) if score else ()
    return event.model_copy(update={"scores": scores})
