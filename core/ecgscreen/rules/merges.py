"""Files a fact under its patient, or passes it on to the record that it now belongs to."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from ecgscreen.events.base import ALWAYS
from ecgscreen.events.facts import Fact, PatientUpdate, ScoredEcg, Target
from ecgscreen.rules.identity import id_and_authority
from ecgscreen.rules.timeline import Timeline


def file_fact(timeline: Timeline, fact: Fact) -> list[Fact]:
    """Returns the facts to file under other patients."""
    key = fact.filed_under
    if timeline.merged_into and key in fact.passed:
        fact = _back_again(timeline, fact)
    if timeline.merged_into:
        return [_passed_on(fact, timeline.merged_into, (*fact.passed, key))]
    timeline.add(fact)
    survivor = fact.merged_into if isinstance(fact, PatientUpdate) else None
    if survivor and _is_news(survivor.patient_key, fact, timeline):
        timeline.merged_into = survivor
        return [_passed_on(each, survivor, (key,)) for each in _everything(timeline, fact)]
    if isinstance(fact, ScoredEcg):
        return list(_moved(timeline, [timeline.ecgs.get(fact.ecg_id, fact)]))
    is_move = isinstance(fact, PatientUpdate) and fact.moved_to
    return list(_moved(timeline, timeline.ecgs.values())) if is_move else []


def timelines_of(facts: Iterable[Fact]) -> dict[str, Timeline]:
    """Merges go first, so that no ECG is left under a retired id."""
    timelines: dict[str, Timeline] = defaultdict(Timeline)
    for fact in sorted(facts, key=lambda each: not getattr(each, "merged_into", None)):
        waiting = deque([fact])
        while waiting:
            coming = waiting.popleft()
            waiting += file_fact(timelines[coming.filed_under], coming)
    return dict(timelines)


def survivor_of(key: str, timelines: dict[str, Timeline]) -> str:
    while key in timelines and (target := timelines[key].merged_into):
        key = target.patient_key
    return key


def _is_news(target: str, merge: Fact, timeline: Timeline) -> bool:
    """A merge that is sent again, or that joins two retired ids, must not retire their survivor."""
    one_already = (*merge.passed, *timeline.absorbed) if merge.passed else ()
    return target not in (merge.filed_under, *timeline.undone_merges, *one_already)


def _back_again(timeline: Timeline, fact: Fact) -> Fact:
    """The merges form a cycle. Its lowest id undoes its own merge, and so survives."""
    assert timeline.merged_into is not None
    key = fact.filed_under
    cycle = fact.passed[fact.passed.index(key) :]
    if (*cycle, key)[1] != timeline.merged_into.patient_key:
        # That cycle was broken meanwhile, and this is a later merge.
        return fact.model_copy(update={"passed": ()})
    if key == min(cycle, key=_lowness):
        timeline.undone_merges.append(timeline.merged_into.patient_key)
        timeline.merged_into = None
    return fact


def _lowness(key: str) -> tuple[bool, int, str]:
    """Numbers come first, and compare as numbers."""
    number, _ = id_and_authority(key)
    return (False, len(number), key) if number.isdigit() else (True, 0, key)


def _passed_on(fact: Fact, to: Target, passed: tuple[str, ...], **changes: Any) -> Fact:
    return fact.model_copy(update=dict(to) | {"passed": passed} | changes)


def _everything(timeline: Timeline, merge: Fact) -> Iterator[Fact]:
    """ECGs go last, after what could suppress an alert. The summary always goes, to find cycles."""
    who: dict[str, Any] = {"patient_id": merge.patient_id, "patient_key": merge.patient_key}
    known = ("conditions", "drugs", "deceased", "opted_out", "stays")
    withdrawn = ("withdrawn_ecg_ids", "withdrawn_spans")
    summary = {name: getattr(timeline, name) for name in known + withdrawn}
    yield PatientUpdate(**who, **summary, absorbed=(merge.filed_under, *timeline.absorbed))
    at = datetime.fromtimestamp(timeline.birth_dates_at, UTC) if timeline.birth_dates_at else None
    yield from (PatientUpdate(**who, birth_date=day, arrived_at=at) for day in timeline.birth_dates)
    yield from timeline.moves
    yield from timeline.results
    yield from timeline.ecgs_in_order()


def _moved(timeline: Timeline, ecgs: Iterable[ScoredEcg]) -> Iterator[Fact]:
    for ecg in ecgs:
        move = next((each for each in reversed(timeline.moves) if each.moves(ecg)), None)
        if move and move.moved_to:
            # What the cart said of the patient was said of the wrong one.
            unsaid = {"birth_date": None, "age_years": None}
            moved_at = move.arrived_at or ALWAYS
            yield _passed_on(ecg, move.moved_to, (ecg.filed_under,), moved_at=moved_at, **unsaid)
