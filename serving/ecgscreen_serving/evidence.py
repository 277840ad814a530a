"""The part of a model's latest evaluation on which it is promoted."""

from collections.abc import Iterator
from typing import Literal

from ecgscreen.errors import parse_stored
from ecgscreen.events.base import Frozen
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.card import Card

EVALUATION_FILE = "evaluation.json"
AMONG_TESTED = "among tested patients"


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{100 * share:.1f} %"


class Evidence(Frozen):
    format_version: Literal[1] = 1
    model_name: str | None
    evaluated_on: str
    simulated: bool | None
    """Unknown of a table of scores."""
    held_out: bool
    """Neither the weights nor the threshold were chosen on these patients."""
    cases: int
    controls: int
    auc: float
    auc_low: float | None
    auc_high: float | None
    threshold: float
    sensitivity: float
    specificity: float
    ppv: float | None
    ppv_population: str
    eligible_flagged: float | None = None
    alerts_per_day: float | None = None

    def lines(self) -> Iterator[str]:
        origin = ", simulated" if self.simulated else ""
        yield f"Set: {self.evaluated_on}{origin}; {self.cases} cases, {self.controls} controls"
        interval = "" if self.auc_low is None else f" ({self.auc_low:.3f} to {self.auc_high:.3f})"
        yield f"AUC {self.auc:.3f}{interval}"
        yield (
            f"At threshold {self.threshold:g}: sensitivity {percent(self.sensitivity)}, "
            f"specificity {percent(self.specificity)}, "
            f"PPV {percent(self.ppv)} {self.ppv_population}"
        )
        if self.alerts_per_day is not None:
            yield (
                f"It flags {percent(self.eligible_flagged)} of eligible ECGs: about "
                f"{self.alerts_per_day:.2f} alerts a day in the archive, before the cool-down"
            )

    def objections(self, card: Card) -> Iterator[str]:
        if (self.model_name, self.threshold) != (card.name, card.threshold):
            yield "its evaluation is of another model or threshold"
        if self.simulated and not card.demo:
            yield "it was evaluated on simulated ECGs"
        if not self.held_out:
            yield "it was evaluated on the patients that it was tuned on"
        if (self.auc_low or 0) <= 0.5:
            yield "its AUC is not shown to be above chance"


def evidence_of(bundle: Bundle) -> Evidence | None:
    file = bundle.folder / EVALUATION_FILE
    return parse_stored(Evidence, file.read_bytes(), str(file)) if file.exists() else None
