"""What a model is, what it learnt from, and what it may do."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from ecgscreen.events.base import Frozen, ModelName, ModelStatus, Moment, derive_id, name_of_model
from ecgscreen.events.facts import ModelScore

OWN = "own"
SCORE_DECIMALS = 6
MEANINGLESS = "Medically meaningless. For demonstrations, tests and sizing hardware only."

SHA256 = r"^[0-9a-f]{64}$"

Screened = Literal["ht", "pd"]
ReducedPrecision = Literal["never", "checked", "unchecked"]
FastForm = Literal["int8", "bfloat16"]


class Calibration(Frozen):
    """score = sigmoid(slope × logit(the network's output) + intercept), inside the ONNX graph."""

    slope: float
    intercept: float


class OperatingPoint(Frozen):
    """A threshold, and what it did on the data that it was chosen on."""

    rule: str
    threshold: float
    sensitivity: float
    specificity: float
    flagged: float


class FormCheck(Frozen):
    """How a fast form's scores compared with float32's, on ECGs that it was not made from."""

    form: FastForm
    used: bool = False
    unchecked: str | None = None
    """Why."""
    ecgs: int = 0
    max_score_change: float = 0
    changed_decisions: int = 0
    share: float | None = None
    """The most of the network's multiplications that are in this form, if not all."""
    sha256: str | None = Field(None, pattern=SHA256)
    """Of its own file, if the bundle has one."""

    def line(self) -> str:
        name = f"{self.form} for {self.share:.0%} of the work" if self.share else self.form
        if self.unchecked:
            return f"{name}: unchecked, as {self.unchecked}"
        return (
            f"{name}: {'passed' if self.used else 'failed'}; of {self.ecgs} held-out scores, "
            f"{self.changed_decisions} crossed the threshold, and the largest move was "
            f"{self.max_score_change:.4f}"
        )


def computation_id(sha256: str, checks: Sequence[FormCheck]) -> str:
    """The same for bundles that give the same scores."""
    forms = [(check.form, check.sha256) for check in checks if check.used]
    return derive_id(sha256, *forms) if checks else sha256


class StatusChange(Frozen):
    action: Literal["promote", "rollback"]
    status: ModelStatus
    at: Moment
    by: str
    reason: str | None = None
    replaces: str | None = None
    """The model that was live until this one became so."""
    evaluation: str | None = None


class Description(Frozen):
    """The part of a card that its maker chooses."""

    model: ModelName
    size: str = Field(pattern=r"^[a-z0-9]+$")
    threshold: float = Field(ge=0, le=1)
    status: ModelStatus = "shadow"
    demo: bool
    """Untrained, or has seen simulated ECGs."""
    reduced_precision: ReducedPrecision = "never"
    training_data: str
    limits: tuple[str, ...]
    threshold_rule: str | None = None
    operating_points: tuple[OperatingPoint, ...] = ()
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _precision_is_safe(self) -> Self:
        if self.reduced_precision == "unchecked" and not self.demo:
            raise ValueError("only a demo model may use a reduced precision unchecked")
        if self.model == "pd" and self.reduced_precision != "never":
            raise ValueError("PD stays in float32")
        return self


class Card(Description):
    format_version: Literal[1] = 1
    version: str = Field(pattern=r"^[A-Za-z0-9][\w.-]*$")
    sha256: str = Field(pattern=SHA256)
    """Of model.onnx."""
    form_checks: tuple[FormCheck, ...] = ()
    """The fastest form first."""
    history: tuple[StatusChange, ...] = ()

    @model_validator(mode="after")
    def _used_forms_are_checked(self) -> Self:
        if self.reduced_precision != "unchecked" and any(
            check.used and check.unchecked for check in self.form_checks
        ):
            raise ValueError("a fast form is used without its check")
        return self

    @property
    def name(self) -> str:
        return name_of_model(self.model, self.version)

    @property
    def slot(self) -> tuple[str, bool]:
        """Of the models that share this, one can be live."""
        return f"{self.size} mortality" if self.is_mortality else self.model, self.demo

    @property
    def is_mortality(self) -> bool:
        """It never alerts, so nothing may wait for it. Its `size` is the kind of death."""
        return self.model == "mortality"

    @property
    def input_name(self) -> str:
        return "parameters" if self.is_mortality else "microvolts"

    @property
    def triton_model(self) -> str:
        # Triton wants the same outputs from every version, and a site's own need only `score`.
        return f"{self.model}_{OWN}" if self.size == OWN else self.model

    @property
    def triton_version(self) -> str:
        """From the checksum, so that a worker can never be answered by other weights."""
        return str(int(computation_id(self.sha256, self.form_checks)[:12], 16) + 1)

    def lines(self) -> Iterator[str]:
        marks = f"{self.status}, demo" if self.demo else self.status
        rule = f" ({self.threshold_rule})" if self.threshold_rule else ""
        yield f"{self.name}  {marks}  threshold {self.threshold:g}{rule}"
        yield f"Training data: {self.training_data}"
        yield from self.limits
        if self.form_checks:
            forms = [check.form for check in self.form_checks if check.used]
            yield f"On a CPU it runs in {', or else '.join([*forms, 'float32'])}."
            yield from (f"  {check.line()}" for check in self.form_checks)
        for point in self.operating_points:
            yield (
                f"{point.rule:<16} threshold {point.threshold:<9g} flags {point.flagged:>6.1%}  "
                f"sensitivity {point.sensitivity:>6.1%}  specificity {point.specificity:>6.1%}"
            )
        for change in self.history:
            why = f": {change.reason}" if change.reason else ""
            when = f"{change.at:%Y-%m-%d %H:%M} UTC"
            yield f"{when}, {change.status} by {change.by} ({change.action}){why}"

    def supersedes(self, other: Self) -> bool:
        """For the moment between the two cards of a promotion, and for a crash in it."""
        if not self.history or self.status != "live":
            return False
        change = self.history[-1]
        return change.replaces == other.name and all(old.at < change.at for old in other.history)

    def scored(self, score: float) -> ModelScore:
        return ModelScore(
            model=self.model,
            model_version=self.version,
            status=self.status,
            test=self.demo,
            score=round(score, SCORE_DECIMALS),
            threshold=self.threshold,
        )
