"""What is known about a patient. `patient_key` is the id in the form that is compared."""

from collections.abc import Collection, Iterable
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from ecgscreen.events.base import (
    Comparator,
    Event,
    Frozen,
    ModelName,
    ModelStatus,
    Moment,
    name_of_model,
)

Analyte = Literal["tsh", "ft4"]
ResultStatus = Literal["preliminary", "final", "corrected", "cancelled"]


class ModelScore(Frozen):
    """A score, with its model's card as it was at scoring."""

    model: ModelName
    model_version: str
    status: ModelStatus
    test: bool
    score: float
    threshold: float

    @property
    def model_name(self) -> str:
        return name_of_model(self.model, self.model_version)

    @property
    def positive(self) -> bool:
        return self.score >= self.threshold

    @property
    def identity(self) -> tuple[str, str, str, bool]:
        return self.model, self.model_version, self.status, self.test


class ScoredEcg(Event):
    kind: Literal["ecg"] = "ecg"
    ecg_id: str
    patient_id: str | None
    patient_key: str | None
    """None for an empty or placeholder id."""
    acquired_at: Moment | None
    acquired_on: date | None
    """The day at the site, from which age is counted."""
    arrived_at: Moment | None
    source: str
    birth_date: date | None = None
    age_years: float | None = None
    care_setting: str | None = None
    cart: str | None = None
    scores: tuple[ModelScore, ...] = ()
    passed: tuple[str, ...] = ()
    """The keys that it was filed under before a merge or a move."""
    moved_at: Moment | None = None
    """When the word came that it is this patient's."""

    @property
    def filed_under(self) -> str:
        # Patient keys are case folded, so no patient's can look like this.
        return self.patient_key or f"ECG {self.ecg_id}"


class PatientFact(Event):
    patient_id: str
    patient_key: str
    arrived_at: Moment | None = None
    birth_date: date | None = None
    passed: tuple[str, ...] = ()
    """The keys that it was filed under before a merge."""

    @property
    def filed_under(self) -> str:
        return self.patient_key


class LabResult(PatientFact):
    """One version of one thyroid result."""

    kind: Literal["lab"] = "lab"
    analyte: Analyte
    value: float | None = Field(ge=0)
    """mIU/L for TSH, ng/dL for free T4. None in a cancellation."""
    comparator: Comparator | None = None
    molar: bool = False
    """The free T4 was reported in pmol/L."""
    collected_at: Moment
    reported_at: Moment | None = None
    status: ResultStatus = "final"
    result_id: str | None = None
    reference_low: float | None = None
    reference_high: float | None = None


class Target(Frozen):
    patient_id: str
    patient_key: str


class Span(Frozen):
    start: Moment
    end: Moment

    def holds(self, moment: datetime | None) -> bool:
        return moment is not None and self.start <= moment <= self.end


class Stay(Frozen):
    since: Moment
    care_setting: str | None
    """None after a discharge."""


class PatientUpdate(PatientFact):
    """Adds to what is known. It removes nothing."""

    kind: Literal["patient"] = "patient"
    conditions: tuple[str, ...] = ()
    drugs: tuple[str, ...] = ()
    deceased: bool = False
    opted_out: bool = False
    withdrawn_ecg_ids: tuple[str, ...] = ()
    withdrawn_spans: tuple[Span, ...] = ()
    """The ECGs acquired in these are withdrawn too."""
    moved_to: Target | None = None
    """Whose the withdrawn ECGs really are."""
    merged_into: Target | None = None
    absorbed: tuple[str, ...] = ()
    """The keys that have been merged into this one."""
    stays: tuple[Stay, ...] = ()

    def moves(self, ecg: ScoredEcg) -> bool:
        """The latest word stands, so an ECG can be moved back, and never goes to and fro."""
        if ecg.moved_at and (self.arrived_at is None or self.arrived_at <= ecg.moved_at):
            return False
        return is_among(ecg, self.withdrawn_ecg_ids, self.withdrawn_spans)


def is_among(ecg: ScoredEcg, ecg_ids: Collection[str], spans: Iterable[Span]) -> bool:
    return ecg.ecg_id in ecg_ids or any(span.holds(ecg.acquired_at) for span in spans)


Fact = ScoredEcg | LabResult | PatientUpdate
