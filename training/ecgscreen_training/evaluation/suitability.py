"""Whether a model and a cohort may meet."""

import pandas as pd

from ecgscreen.errors import SetupError
from ecgscreen_serving.card import Card
from ecgscreen_training.cohort.seen import marks
from ecgscreen_training.cohort.stored import Cohort


def check_kind(card: Card, cohort: Cohort) -> None:
    if card.model != cohort.manifest.model:
        raise SetupError(f"The cohort is for {cohort.manifest.model}, and {card.name} is not.")


def check_unseen(card: Card, seen: frozenset[str], rows: pd.DataFrame) -> None:
    if overlap := len(seen & marks(rows.patient)):
        raise SetupError(
            f"The splits overlap: {card.name} has seen {overlap} of the held-out patients. "
            "Build the cohort with the --seed and --split of the one that it learnt from."
        )
