"""Everything known about one patient, and what was already sent."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from functools import cached_property
from typing import Self

from pydantic import BaseModel, Field

from ecgscreen.events.facts import (
    Fact,
    LabResult,
    PatientUpdate,
    ScoredEcg,
    Span,
    Stay,
    Target,
    is_among,
)
from ecgscreen.events.outputs import Alert, Output, Pair, Reject, Score
from ecgscreen.rules.results import collected_at

MAX_STAYS = 16


def _arrival(fact: Fact) -> float:
    return fact.arrived_at.timestamp() if fact.arrived_at else 0.0


def _include(in_order: list[str], more: Iterable[str]) -> None:
    for each in more:
        index = bisect_left(in_order, each)
        if in_order[index : index + 1] != [each]:
            in_order.insert(index, each)


class Timeline(BaseModel):
    """Adding a fact twice changes nothing."""

    ecgs: dict[str, ScoredEcg] = Field(default_factory=dict)
    last_sent: dict[str, float] = Field(default_factory=dict)
    """When each ECG that came more than once last arrived."""
    results: list[LabResult] = Field(default_factory=list)
    """In order of collection."""
    birth_dates: list[date] = Field(default_factory=list)
    """The EHR's latest. Several only where they came at once and disagree."""
    birth_dates_at: float = 0.0
    conditions: list[str] = Field(default_factory=list)
    drugs: list[str] = Field(default_factory=list)
    withdrawn_ecg_ids: list[str] = Field(default_factory=list)
    deceased: bool = False
    opted_out: bool = False
    withdrawn_spans: list[Span] = Field(default_factory=list)
    moves: list[PatientUpdate] = Field(default_factory=list)
    """Each gives some ECGs to another patient."""
    stays: list[Stay] = Field(default_factory=list)
    merged_into: Target | None = None
    absorbed: list[str] = Field(default_factory=list)
    undone_merges: list[str] = Field(default_factory=list)
    """The targets of merges that closed a cycle."""

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> Self:
        timeline = cls()
        for fact in facts:
            timeline.add(fact)
        return timeline

    @property
    def size(self) -> int:
        withdrawals = len(self.moves) + len(self.withdrawn_ecg_ids) + len(self.withdrawn_spans)
        terms = len(self.conditions) + len(self.drugs)
        return len(self.ecgs) + len(self.results) + withdrawals + terms

    def add(self, fact: Fact) -> None:
        match fact:
            case ScoredEcg():
                self._add_ecg(fact)
            case LabResult():
                self._add_result(fact.model_copy(update={"passed": ()}) if fact.passed else fact)
            case PatientUpdate():
                self._add_update(fact)

    def ecgs_in_order(self) -> list[ScoredEcg]:
        return sorted(
            self.ecgs.values(),
            key=lambda ecg: (ecg.acquired_at.timestamp() if ecg.acquired_at else 0, ecg.ecg_id),
        )

    def is_withdrawn(self, ecg: ScoredEcg) -> bool:
        moved = any(move.moves(ecg) for move in self.moves)
        return moved or is_among(ecg, self.withdrawn_ecg_ids, self.withdrawn_spans)

    def care_setting_of(self, ecg: ScoredEcg) -> str | None:
        """Its own, or else the EHR's at the time."""
        begun = [stay for stay in self.stays if ecg.acquired_at and stay.since <= ecg.acquired_at]
        return ecg.care_setting or (begun[-1].care_setting if begun else None)

    @cached_property
    def _ids_by_time(self) -> dict[datetime | None, list[str]]:
        """It may still list ECGs that have left."""
        ids = defaultdict(list)
        for ecg in self.ecgs.values():
            ids[ecg.acquired_at].append(ecg.ecg_id)
        return ids

    def _twin_of(self, ecg: ScoredEcg) -> ScoredEcg | None:
        """An ECG's id holds its patient's, so one exported again after a merge has another."""
        ids = self._ids_by_time.get(ecg.acquired_at, ()) if ecg.acquired_at else ()
        others = filter(None, map(self.ecgs.get, ids))
        for other in (each for each in others if each.passed or ecg.passed):
            theirs = {score.model_version: score.score for score in other.scores}
            if all(abs(theirs.get(s.model_version, s.score) - s.score) < 1e-4 for s in ecg.scores):
                return other
        return None

    def _add_ecg(self, ecg: ScoredEcg) -> None:
        known = (self.ecgs.get(ecg.ecg_id) or self._twin_of(ecg)) if self.ecgs else None
        if known is None:
            self._ids_by_time[ecg.acquired_at].append(ecg.ecg_id)
            self.ecgs[ecg.ecg_id] = ecg
            return
        # A file sent again may correct the birth date, so the latest one describes the patient.
        known_at = self.last_sent.get(known.ecg_id, _arrival(known))
        described = [(known_at, known), (_arrival(ecg), ecg)]
        at, latest = max(described, key=lambda each: (each[0], each[1].birth_date or date.min))
        self.last_sent[known.ecg_id] = at
        scored = {score.identity for score in known.scores}
        self.ecgs[known.ecg_id] = known.model_copy(
            update={
                "arrived_at": min(known, ecg, key=_arrival).arrived_at,
                "moved_at": max(filter(None, (known.moved_at, ecg.moved_at)), default=None),
                "birth_date": latest.birth_date,
                "age_years": latest.age_years,
                "care_setting": latest.care_setting or known.care_setting,
                "scores": (*known.scores, *(s for s in ecg.scores if s.identity not in scored)),
            }
        )

    def _add_result(self, result: LabResult) -> None:
        index = bisect_left(self.results, result.collected_at, key=collected_at)
        while index < len(self.results) and self.results[index].collected_at == result.collected_at:
            known = self.results[index]
            if vars(known) | {"arrived_at": result.arrived_at} == vars(result):
                self.results[index] = max(known, result, key=_arrival)
                return
            index += 1
        self.results.insert(index, result)

    def _add_update(self, update: PatientUpdate) -> None:
        if update.birth_date and _arrival(update) >= self.birth_dates_at:
            kept = self.birth_dates if _arrival(update) == self.birth_dates_at else []
            self.birth_dates = sorted({*kept, update.birth_date})
            self.birth_dates_at = _arrival(update)
        _include(self.conditions, update.conditions)
        _include(self.drugs, update.drugs)
        _include(self.absorbed, update.absorbed)
        self.deceased |= update.deceased
        self.opted_out |= update.opted_out
        if update.stays:
            stays = {stay.since: stay for stay in (*self.stays, *update.stays)}
            self.stays = [stays[since] for since in sorted(stays)][-MAX_STAYS:]
        if update.moved_to:
            self._add_move(update)
        elif update.withdrawn_ecg_ids or update.withdrawn_spans:
            _include(self.withdrawn_ecg_ids, update.withdrawn_ecg_ids)
            self.withdrawn_spans = list(
                dict.fromkeys((*self.withdrawn_spans, *update.withdrawn_spans))
            )

    def _add_move(self, update: PatientUpdate) -> None:
        assert update.moved_to is not None
        # After a merge, the ECGs may be with their right patient already.
        if update.moved_to.patient_key == update.patient_key:
            return
        who = {"patient_id", "patient_key", "arrived_at", "moved_to"}
        move = PatientUpdate(
            **update.model_dump(include={*who, "withdrawn_ecg_ids", "withdrawn_spans"})
        )
        self.moves = list(dict.fromkeys((*self.moves, move)))


class Published(BaseModel):
    """The last revision sent of each event, by id."""

    scores: dict[str, Score] = Field(default_factory=dict)
    pairs: dict[str, Pair] = Field(default_factory=dict)
    alerts: dict[str, Alert] = Field(default_factory=dict)
    rejects: dict[str, Reject] = Field(default_factory=dict)

    def record(self, event: Output) -> None:
        match event:
            case Score():
                self.scores[event.id] = event
            case Pair():
                self.pairs[event.id] = event
            case Alert():
                self.alerts[event.id] = event
            case Reject():
                self.rejects[event.reject_id] = event
