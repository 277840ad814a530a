"""What is known about a patient. `patient_key` is the id in the form that is compared."""

from datetime import date
from typing import Literal

from pydantic import Field

from ecgscreen.events.base import Comparator, Event, Frozen, ModelName, ModelStatus, Moment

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

    @property
    def filed_under(self) -> str:
        # Patient keys are case folded, so no patient's can look like this.
        return self.patient_key or f"ECG {self.ecg_id}"


class PatientFact(Event):
    patient_id: str
    patient_key: str
    arrived_at: Moment | None = None
    birth_date: date | None = None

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


class PatientUpdate(PatientFact):
    """Adds to what is known. It removes nothing."""

    kind: Literal["patient"] = "patient"
    conditions: tuple[str, ...] = ()
    drugs: tuple[str, ...] = ()
    deceased: bool = False
    opted_out: bool = False
    withdrawn_ecg_ids: tuple[str, ...] = ()


Fact = ScoredEcg | LabResult | PatientUpdate
