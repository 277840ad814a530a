"""How each paper trained its network."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal


@dataclass(frozen=True)
class Epoch:
    training_loss: float
    validation_loss: float
    validation_auc: float
    learning_rate: float


@dataclass(frozen=True)
class Recipe:
    epochs: int
    """At most."""
    batch_size: int
    keep_best: Literal["loss", "auc"]
    balanced: bool = False
    learning_rate: float = 1e-3
    l2: float = 0.0
    fewest_batches: int = 1
    """In a balanced epoch. Of a small cohort, one pass is too short to tell a plateau by."""
    plateau_epochs: int | None = None
    """The rate falls tenfold when more epochs than this bring no lower validation loss."""
    falls_to_stop: int | None = None
    """Training stops when the validation AUC has fallen this many times in a row."""

    def merit(self, epoch: Epoch) -> float:
        return epoch.validation_auc if self.keep_best == "auc" else -epoch.validation_loss

    def best(self, history: Sequence[Epoch]) -> int:
        return max(range(len(history)), key=lambda index: self.merit(history[index]))

    def is_finished(self, history: Sequence[Epoch], next_rate: float) -> bool:
        # After its third cut, the rate is too low to change anything.
        if len(history) >= self.epochs or next_rate < self.learning_rate / 500:
            return True
        if not self.falls_to_stop or len(history) <= self.falls_to_stop:
            return False
        recent = (epoch.validation_auc for epoch in history[-self.falls_to_stop - 1 :])
        return all(later < earlier for earlier, later in pairwise(recent))


RECIPES = {
    "ht": Recipe(50, 32, "loss", balanced=True, l2=1e-4, fewest_batches=100, plateau_epochs=1),
    "pd": Recipe(100, 128, "auc", falls_to_stop=5),
}
