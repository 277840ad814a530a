"""Everything known about one patient, and what was already sent."""

from collections.abc import Iterable
from datetime import date
from typing import Self

from pydantic import BaseModel, Field

from ecgscreen.events.facts import Fact, LabResult, PatientUpdate, ScoredEcg
from ecgscreen.events.outputs import Alert, Output, Pair, Reject, Score


def _arrival(fact: Fact) -> float:
    return fact.arrived_at.timestamp() if fact.arrived_at else 0.0


class Timeline(BaseModel):
    """Adding a fact twice changes nothing."""

    ecgs: dict[str, ScoredEcg] = Field(default_factory=dict)
    last_sent: dict[str, float] = Field(default_factory=dict)
    """When each ECG that came more than once last arrived."""
    results: list[LabResult] = Field(default_factory=list)
    birth_dates: list[date] = Field(default_factory=list)
    """The EHR's latest. Several only where they came at once and disagree."""
    birth_dates_at: float = 0.0
    conditions: list[str] = Field(default_factory=list)
    drugs: list[str] = Field(default_factory=list)
    withdrawn_ecg_ids: list[str] = Field(default_factory=list)
    deceased: bool = False
    opted_out: bool = False

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> Self:
        timeline = cls()
        for fact in facts:
            timeline.add(fact)
        return timeline

    def add(self, fact: Fact) -> None:
        match fact:
            case ScoredEcg():
                self._add_ecg(fact)
            case LabResult():
                self._add_result(fact)
            case PatientUpdate():
                self._add_update(fact)

    def _add_ecg(self, ecg: ScoredEcg) -> None:
        known = self.ecgs.get(ecg.ecg_id)
        if known is None:
            self.ecgs[ecg.ecg_id] = ecg
            return
        # A file sent again may correct the birth date, so the latest one describes the patient.
        known_at = self.last_sent.get(ecg.ecg_id, _arrival(known))
        described = [(known_at, known), (_arrival(ecg), ecg)]
        at, latest = max(described, key=lambda each: (each[0], each[1].birth_date or date.min))
        self.last_sent[ecg.ecg_id] = at
        scored = {score.identity for score in known.scores}
        self.ecgs[ecg.ecg_id] = known.model_copy(
            update={
                "arrived_at": min(known, ecg, key=_arrival).arrived_at,
                "birth_date": latest.birth_date,
                "age_years": latest.age_years,
                "care_setting": latest.care_setting or known.care_setting,
                "scores": (*known.scores, *(s for s in ecg.scores if s.identity not in scored)),
            }
        )

    def _add_result(self, result: LabResult) -> None:
        for index, known in enumerate(self.results):
            if known.collected_at == result.collected_at and result == known.model_copy(
                update={"arrived_at": result.arrived_at}
            ):
                self.results[index] = max(known, result, key=_arrival)
                return
        self.results.append(result)

    def _add_update(self, update: PatientUpdate) -> None:
        if update.birth_date and _arrival(update) >= self.birth_dates_at:
            kept = self.birth_dates if _arrival(update) == self.birth_dates_at else []
            self.birth_dates = sorted({*kept, update.birth_date})
            self.birth_dates_at = _arrival(update)
        self.conditions = sorted({*self.conditions, *update.conditions})
        self.drugs = sorted({*self.drugs, *update.drugs})
        self.withdrawn_ecg_ids = sorted({*self.withdrawn_ecg_ids, *update.withdrawn_ecg_ids})
        self.deceased |= update.deceased
        self.opted_out |= update.opted_out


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
