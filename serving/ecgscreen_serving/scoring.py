"""Joins recordings to their scores, whichever engine gave them."""

from collections.abc import Mapping, Sequence

import numpy as np

from ecgscreen.ecg import Samples
from ecgscreen.errors import InputError, Reason
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Recording
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.card import Card

BATCH_SIZE = 16  # max_batch_size in triton_models

Prepared = Sequence[Recording | Reject]


def network_input(prepared: Prepared) -> Samples:
    rows = [each.microvolts for each in prepared if isinstance(each, Recording)]
    return np.array(rows, np.float32).reshape(-1, 12, SAMPLES)


def with_scores(prepared: Prepared, scores: Mapping[Card, Samples]) -> list[ScoredEcg | Reject]:
    """`scores` has a value for each recording. A model that fails costs no other model's score."""
    outcomes: list[ScoredEcg | Reject] = [each for each in prepared if isinstance(each, Reject)]
    for row, fact in enumerate(each.fact for each in prepared if isinstance(each, Recording)):
        values = {card: float(column[row]) for card, column in scores.items()}
        usable = tuple(card.scored(value) for card, value in values.items() if np.isfinite(value))
        if usable:
            outcomes.append(fact.model_copy(update={"scores": usable}))
        if failed := [card.name for card, value in values.items() if not np.isfinite(value)]:
            error = InputError(Reason.UNSCORABLE, f"No score came from {', '.join(failed)}.")
            outcomes.append(Reject.of(fact.source, error, fact.ecg_id, fact.cart))
    return outcomes
