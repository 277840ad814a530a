"""What a mortality bundle keeps of its cross-validation."""

from pathlib import Path
from typing import Literal, Self

from ecgscreen.errors import parse_stored
from ecgscreen.events.base import Frozen

FOLDS_FILE = "folds.json"


class Discrimination(Frozen):
    """The c-statistic of all held-out scores together, and its mean and SD over the folds."""

    auc: float
    auc_low: float
    auc_high: float
    testing_mean: float
    testing_sd: float
    training_mean: float
    training_sd: float

    def __str__(self) -> str:
        return (
            f"{self.auc:.3f} ({self.auc_low:.3f} to {self.auc_high:.3f}), "
            f"by fold {self.testing_mean:.3f} ± {self.testing_sd:.3f}"
        )


class Importance(Frozen):
    parameter: str
    fall: float
    """Of the c-statistic when it is shuffled: the mean over the training folds."""
    relative: float
    folds: int
    """How many chose it."""
    wald: float


class CrossValidation(Frozen):
    patients: int
    deaths: int
    measured: int
    after_pruning: int
    chosen: int
    chosen_in_each_fold: Discrimination
    papers_order: Discrimination
    """Chosen on everyone before the folds were made, which flatters it."""
    importances: tuple[Importance, ...]


class Folds(Frozen):
    format_version: Literal[1] = 1
    summary: CrossValidation
    scores: dict[str, float]
    """Each training ECG's, by its shortened pseudonym, from the fold that held it out."""

    @classmethod
    def of(cls, bundle: Path) -> Self:
        return parse_stored(cls, (bundle / FOLDS_FILE).read_bytes(), str(bundle / FOLDS_FILE))
