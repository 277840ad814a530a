"""Decides after each event, in log order, so that batch boundaries never change an outcome."""

import heapq
from collections.abc import Iterable
from datetime import datetime

from ecgscreen.events.facts import Fact, ScoredEcg
from ecgscreen.events.log import LogEvent, PolicySet, Tick
from ecgscreen.events.outputs import Output
from ecgscreen.rules.decide import decide
from ecgscreen.rules.merges import file_fact
from ecgscreen.rules.retention import closes_at, forget, next_due
from ecgscreen_stream.state import PartitionHead, PatientState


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
    waiting = [(state.due, key) for key, state in patients.items() if state.due]
    heapq.heapify(waiting)

    def settle(key: str) -> None:
        state = patients[key]
        for output in decide(state.timeline, state.published, head.policy, head.now):
            state.published.record(output)
            outputs.append(output)
        if head.now:
            forget(state.timeline, state.published, head.policy, head.now)
        state.due = next_due(state.timeline, state.published, head.policy, head.now)
        if state.due:
            heapq.heappush(waiting, (state.due, key))

    for event in events:
        match event:
            case PolicySet():
                head.policy = event.policy
            case Tick():
                now = head.advance(event)
                while now and waiting and waiting[0][0] <= now:
                    due, key = heapq.heappop(waiting)
                    if patients[key].due == due:
                        settle(key)
            case ScoredEcg() if event.passed and _has_closed(event, head):
                pass  # A replay passed it on again, long after its results were forgotten.
            case _:
                state = patients.setdefault(event.filed_under, PatientState())
                outputs += file_fact(state.timeline, event)
                settle(event.filed_under)
    return outputs
