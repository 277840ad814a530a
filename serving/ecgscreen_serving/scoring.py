"""Joins recordings to their scores, whichever engine gave them."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from ecgscreen.ecg import Samples
from ecgscreen.errors import DAMAGE, InputError, Reason
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Recording
from ecgscreen.signal.measure import PARAMETERS, measure_normalised
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.card import Card

BATCH_SIZE = 16  # max_batch_size in triton_models

Prepared = Sequence[Recording | Reject]

log = logging.getLogger(__name__)


def network_input(prepared: Prepared) -> Samples:
    rows = [each.microvolts for each in prepared if isinstance(each, Recording)]
    return np.array(rows, np.float32).reshape(-1, 12, SAMPLES)


def mortality_input(microvolts: Samples) -> Samples:
    """An ECG that cannot be measured has a row of NaN, and gets no score from the model."""
    rows = np.full((len(microvolts), len(PARAMETERS)), np.nan, np.float32)
    for row, leads in zip(rows, microvolts, strict=True):
        try:
            row[:] = measure_normalised(leads).as_row()
        except DAMAGE as error:
            log.warning("An ECG could not be measured (%s).", type(error).__name__)
    return rows


def with_scores(prepared: Prepared, scores: Mapping[Card, Samples]) -> list[ScoredEcg | Reject]:
    """`scores` has a value for each recording. A model that fails costs no other model's score."""
    outcomes: list[ScoredEcg | Reject] = [each for each in prepared if isinstance(each, Reject)]
    for row, fact in enumerate(each.fact for each in prepared if isinstance(each, Recording)):
        values = {card: float(column[row]) for card, column in scores.items()}
        usable = tuple(card.scored(value) for card, value in values.items() if np.isfinite(value))
        if usable:
            outcomes.append(fact.model_copy(update={"scores": usable}))
        unscored = (card for card, value in values.items() if not np.isfinite(value))
        # A screened ECG is no reject for lack of a mortality score.
        if failed := [card.name for card in unscored if not (usable and card.is_mortality)]:
            error = InputError(Reason.UNSCORABLE, f"No score came from {', '.join(failed)}.")
            outcomes.append(Reject.of(fact.source, error, fact.ecg_id, fact.cart))
    return outcomes
