"""What the service publishes. A consumer keeps the highest revision of each id."""

from typing import Literal, Self

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import (
    Comparator,
    Event,
    Frozen,
    ModelName,
    ModelStatus,
    Moment,
    derive_id,
    name_of_model,
)

Label = Literal["not_ht", "overt", "subclinical", "ht"]
AlertState = Literal["open", "confirmed", "refuted", "unanswered", "retracted"]
AnsweredBy = Literal["paired", "later", "earlier"]
Doubt = Literal[
    "no_patient_id", "no_acquisition_time", "withdrawn", "merged", "birth_date_mismatch"
]
Ineligible = Literal[
    "backfill",
    "deceased",
    "opted_out",
    "known_condition",
    "known_treatment",
    "care_setting",
    "unknown_age",
    "age_out_of_range",
]
NoAlertReason = (
    Literal["below_threshold", "shadow", "never_alerts", "earlier_score_stands", "cool_down"]
    | Doubt
    | Ineligible
)


class Revised(Event):
    """An event about one ECG that can be sent again with a higher revision."""

    revision: int = 1
    ecg_id: str
    patient_id: str | None
    """As the ECG spells it."""
    patient_key: str | None
    """The id in the form that is compared, and the key of the Kafka record."""
    acquired_at: Moment | None
    test: bool
    """A demo model made it, so it is medically meaningless."""

    @property
    def id(self) -> str:
        raise NotImplementedError


class Score(Revised):
    """One model's score of one ECG, and the alert that it raised or why it raised none."""

    score_id: str
    source: str
    model: ModelName
    model_version: str
    model_status: ModelStatus
    score: float
    threshold: float
    positive: bool
    alert_id: str | None
    no_alert_reason: NoAlertReason | None

    @property
    def model_name(self) -> str:
        return name_of_model(self.model, self.model_version)

    @property
    def id(self) -> str:
        return self.score_id


class WithResults(Revised):
    tsh: float | None = None
    """mIU/L."""
    tsh_comparator: Comparator | None = None
    tsh_collected_at: Moment | None = None
    ft4: float | None = None
    """ng/dL."""
    ft4_comparator: Comparator | None = None

    @property
    def tsh_text(self) -> str:
        return "" if self.tsh is None else f"{self.tsh_comparator or ''}{self.tsh:g}"

    @property
    def ft4_text(self) -> str:
        return "" if self.ft4 is None else f"{self.ft4_comparator or ''}{self.ft4:.2f}"


class Pair(WithResults):
    """An ECG and its nearest TSH. A pair that is undone has `label` null."""

    pair_id: str
    label: Label | None = None
    severe: bool | None = None
    hours_apart: float | None = None
    """Never negative; `tsh_collected_at` tells which came first."""

    @property
    def id(self) -> str:
        return self.pair_id


class EarlierTsh(Frozen):
    value: float | None
    comparator: Comparator | None
    collected_at: Moment


class Alert(WithResults):
    """A positive ECG of an eligible patient, and what became of it."""

    alert_id: str
    acquired_at: Moment
    state: AlertState
    model: ModelName
    model_version: str
    score: float
    threshold: float
    answered_by: AnsweredBy | None = None
    tsh_high: bool = False
    earlier_tsh: EarlierTsh | None = None
    notes: tuple[str, ...] = ()
    retracted_because: Doubt | None = None
    text: str = ""

    @property
    def model_name(self) -> str:
        return name_of_model(self.model, self.model_version)

    @property
    def id(self) -> str:
        return self.alert_id


class Reject(Event):
    """An input that could not be used, and why."""

    reject_id: str
    source: str
    reason: Reason
    detail: str
    lead: str | None = None
    ecg_id: str | None = None
    cart: str | None = None

    @classmethod
    def of(
        cls, source: str, error: InputError, ecg_id: str | None = None, cart: str | None = None
    ) -> Self:
        return cls(
            reject_id=derive_id("reject", ecg_id or source, error.reason),
            source=source,
            reason=error.reason,
            detail=error.detail,
            lead=error.lead,
            ecg_id=ecg_id,
            cart=cart,
        )


Output = Score | Pair | Alert | Reject
