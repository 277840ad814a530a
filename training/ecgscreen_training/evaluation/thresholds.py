"""Chooses thresholds. A score at or above one is positive."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics import roc_curve

from ecgscreen.errors import SetupError
from ecgscreen_serving.card import OperatingPoint
from ecgscreen_training.evaluation.delong import Labels, Scores

_TARGET = re.compile(r"(flag|sensitivity|specificity)=(\d*\.?\d+)(%?)")
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Rule:
    kind: str
    target: float | None = None

    @classmethod
    def read(cls, text: str) -> Self:
        text = text.casefold().replace(" ", "")
        if text in ("youden", "f1"):
            return cls(text)
        if parts := _TARGET.fullmatch(text):
            target = float(parts[2]) / (100 if parts[3] else 1)
            if 0 < target < 1:
                return cls(parts[1], round(target, 9))
        raise SetupError(
            "A threshold rule is youden, f1, or a share such as flag=5%, sensitivity=90% "
            "or specificity=95%."
        )

    def __str__(self) -> str:
        return self.kind if self.target is None else f"{self.kind}={100 * self.target:g}%"


DEFAULT_RULE = Rule("flag", 0.05)
REPORTED = (
    DEFAULT_RULE,
    Rule("youden"),
    Rule("f1"),
    Rule("sensitivity", 0.9),
    Rule("specificity", 0.95),
)


def operating_points(
    labels: Labels, scores: Scores, chosen: Rule = DEFAULT_RULE, eligible: Scores | None = None
) -> tuple[OperatingPoint, ...]:
    """The chosen rule's, then the usual others. Shares flagged are of `eligible`, if given."""
    population = np.sort(scores if eligible is None else eligible)
    false_rate, sensitivity, levels = (
        each[1:] for each in roc_curve(labels, scores, drop_intermediate=False)
    )
    cases, controls = labels.sum(), (~labels).sum()

    def flagged(thresholds: Scores) -> Scores:
        return np.asarray(1 - np.searchsorted(population, thresholds) / len(population))

    def threshold(rule: Rule) -> float:
        """Levels fall, so of equally good ones this takes the highest."""
        target = rule.target or 0
        match rule.kind:
            case "flag":
                falling = np.unique(population)[::-1]
                return float(falling[np.argmin(abs(flagged(falling) - target))])
            case "youden":
                merit = sensitivity - false_rate
            case "f1":
                merit = sensitivity / ((sensitivity + 1) * cases + false_rate * controls) * cases
            case "sensitivity":
                merit = 1.0 * (sensitivity >= target - _ROUNDING)
            case _:
                # Where no level is specific enough, the most specific.
                merit = np.where(1 - false_rate >= target - _ROUNDING, sensitivity, -1)
        return float(levels[np.argmax(merit >= merit.max() - _ROUNDING)])

    return tuple(
        OperatingPoint(
            rule=str(rule),
            threshold=(level := threshold(rule)),
            sensitivity=(scores[labels] >= level).mean(),
            specificity=(scores[~labels] < level).mean(),
            flagged=float(flagged(np.array(level))),
        )
        for rule in dict.fromkeys((chosen, *REPORTED))
    )
