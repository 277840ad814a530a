"""What a model is, what it learnt from, and what it may do."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ecgscreen.events.base import Frozen, ModelName, ModelStatus
from ecgscreen.events.facts import ModelScore
from ecgscreen_serving.engine import ReducedPrecision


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
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    """Of model.onnx."""

    @property
    def name(self) -> str:
        return f"{self.model}-{self.version}"

    @property
    def triton_version(self) -> str:
        """From the checksum, so that a worker can never be answered by other weights."""
        return str(int(self.sha256[:12], 16) + 1)

    def scored(self, score: float) -> ModelScore:
        return ModelScore(
            model=self.model,
            model_version=self.version,
            status=self.status,
            test=self.demo,
            score=round(score, 6),
            threshold=self.threshold,
        )
