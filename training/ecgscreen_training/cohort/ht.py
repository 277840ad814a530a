"""The cohort of Lin et al. 2024."""

from typing import Any

from ecgscreen.rules.policy import Policy
from ecgscreen_training.cohort.candidates import Candidate
from ecgscreen_training.cohort.selection import Selection, earliest
from ecgscreen_training.cohort.splits import TRAINING, Splitter

ADULT = 18


def select_ht(selection: Selection, splitter: Splitter, policy: Policy) -> list[dict[str, Any]]:
    """What is particular to each ECG that it keeps."""
    everyone = selection.kept
    selection.drop_for(lambda each: each.unusable)
    selection.drop(f"no TSH within {policy.pair_hours:g} hours", lambda each: each.pair is None)
    selection.drop("age unknown", lambda each: each.age is None)
    selection.drop(f"under {ADULT}", lambda each: (each.age or 0) < ADULT)
    splitter.keep_sites_apart(selection, everyone)
    selection.keep_one_each(
        "not the first pair, outside training", lambda each: splitter.of(each) != TRAINING, earliest
    )
    return list(map(_particulars, selection.kept))


def _particulars(candidate: Candidate) -> dict[str, Any]:
    pair = candidate.pair
    assert pair is not None
    return {
        "label": pair.label != "not_ht",
        "thyroid": pair.label,
        "severe": pair.severe,
        "tsh": pair.tsh,
        "ft4": pair.ft4,
        "hours_apart": pair.hours_apart,
        "history": candidate.chart.ht_history(candidate.day),
    }
