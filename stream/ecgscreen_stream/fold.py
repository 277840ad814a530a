"""Decides after each event, in log order, so that batch boundaries never change an outcome.

A decision costs in proportion to the patient's facts. So that an id with thousands cannot hold
up the others, a crowded patient rests after each decision, and what comes meanwhile waits.
"""

import heapq
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import ALWAYS, derive_id
from ecgscreen.events.facts import Fact, LabResult, PatientUpdate, ScoredEcg
from ecgscreen.events.log import LogEvent, PolicySet, Tick
from ecgscreen.events.outputs import Output, Reject
from ecgscreen.rules.decide import decide
from ecgscreen.rules.merges import file_fact
from ecgscreen.rules.results import content
from ecgscreen.rules.retention import closes_at, forget, next_due
from ecgscreen.rules.timeline import Timeline
from ecgscreen_stream.state import PartitionHead, PatientState

CROWDED_ABOVE = 64
# About a hundred times what a fact adds to a decision. Changing it would change replays.
REST_PER_FACT = timedelta(milliseconds=25)
MAX_FACTS = 20_000


def time_after(head: PartitionHead, events: Iterable[LogEvent]) -> datetime | None:
    ahead = head.model_copy(update={"ticks": dict(head.ticks)})
    for event in events:
        if isinstance(event, Tick):
            ahead.advance(event)
    return ahead.now


def _has_closed(ecg: ScoredEcg, head: PartitionHead) -> bool:
    closes = closes_at(ecg, head.policy)
    return bool(closes and head.now and closes <= head.now)


def fold(
    head: PartitionHead, patients: dict[str, PatientState], events: Iterable[LogEvent]
) -> list[Output | Fact]:
    """Updates `head` and `patients`, which holds all whom the events name or make due."""
    outputs: list[Output | Fact] = []
    agenda = [(state.due, key) for key, state in patients.items() if state.due]
    heapq.heapify(agenda)

    def attend(key: str) -> None:
        state = patients[key]
        if not state.rests_at(head.now):
            outputs.extend(_settle(state, head))
        elif state.due == state.rests_until:
            return
        else:
            state.due = state.rests_until
        if state.due:
            heapq.heappush(agenda, (state.due, key))

    for event in events:
        match event:
            case PolicySet():
                head.policy, head.crowded_above = event.policy, event.crowded_above
            case Tick():
                now = head.advance(event)
                while now and agenda and agenda[0][0] <= now:
                    due, key = heapq.heappop(agenda)
                    if patients[key].due == due:
                        attend(key)
            case ScoredEcg() if event.passed and _has_closed(event, head):
                pass  # A replay passed it on again, long after its results were forgotten.
            case _:
                if (key := event.filed_under) not in patients:
                    patients[key] = PatientState()
                patients[key].waiting.append(event)
                attend(key)
    return outputs


def _settle(state: PatientState, head: PartitionHead) -> Iterator[Output | Fact]:
    timeline, published = state.timeline, state.published
    for fact in state.waiting:
        yield from _refusal(timeline, fact) or file_fact(timeline, fact)
    state.waiting.clear()
    for output in decide(timeline, published, head.policy, head.now):
        published.record(output)
        yield output
    if head.now:
        forget(timeline, published, head.policy, head.now)
    state.due = next_due(timeline, published, head.policy, head.now)
    if state.rests_until:
        state.rests_until = None
    if head.crowded_above and timeline.size > head.crowded_above:
        # While the time is unknown, the rest lasts until it is known.
        rest_ends = head.now + timeline.size * REST_PER_FACT if head.now else ALWAYS
        state.rests_until = rest_ends.replace(microsecond=0)
        state.due = state.due and max(state.due, state.rests_until)


def _refusal(timeline: Timeline, fact: Fact) -> list[Reject]:
    """Never of a death, an opt-out, a withdrawal or a merge."""
    if timeline.size < MAX_FACTS or timeline.merged_into or isinstance(fact, PatientUpdate):
        return []
    detail = f"The patient has {MAX_FACTS:,} open records, so many people probably share the id."
    error = InputError(Reason.TOO_LARGE, detail)
    if isinstance(fact, LabResult):
        return [Reject.of(f"result {derive_id(content(fact))}", error)]
    known = fact.ecg_id in timeline.ecgs
    return [] if known else [Reject.of(fact.source, error, fact.ecg_id, fact.cart)]
