"""Draws controls who resemble each case."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ecgscreen_training.cohort.candidates import Candidate


@dataclass(frozen=True)
class Matching:
    controls: int = 8
    """For each case, as in the paper's 1,058 for 131."""
    age_years: int = 2
    days: int = 365


def match_controls(
    cases: Sequence[Candidate], pool: Sequence[Candidate], matching: Matching, seed: int
) -> dict[Candidate, Candidate]:
    """Each control's ECG, and its case's. A patient serves once."""
    strata: dict[tuple[str, str, str], tuple[list[Candidate], list[Candidate]]]
    strata = defaultdict(lambda: ([], []))
    for side, members in enumerate((cases, pool)):
        for each in sorted(members, key=lambda each: (each.day, each.ecg_id)):
            strata[each.site, each.sex, each.race][side].append(each)
    rng = np.random.default_rng(seed)
    matches: dict[Candidate, Candidate] = {}
    taken: set[str] = set()
    for its_cases, its_pool in strata.values():
        queues = list(_suitable(its_cases, its_pool, matching, rng))
        # In rounds, so that where controls are scarce every case gets some.
        for _ in range(matching.controls):
            for case, queue in zip(its_cases, queues, strict=True):
                if control := next((each for each in queue if each.patient not in taken), None):
                    taken.add(control.patient)
                    matches[control] = case
    return matches


def _suitable(
    cases: list[Candidate], pool: list[Candidate], matching: Matching, rng: np.random.Generator
) -> Iterator[Iterator[Candidate]]:
    """For each case, the ECGs that match it, in random order. `pool` is sorted by day."""
    days = np.array([each.day.toordinal() for each in pool], int)
    ages = np.array([each.age for each in pool], int)
    for case in cases:
        day = case.day.toordinal()
        first, end = np.searchsorted(days, [day - matching.days, day + matching.days + 1])
        rows = first + np.flatnonzero(abs(ages[first:end] - (case.age or 0)) <= matching.age_years)
        yield map(pool.__getitem__, rng.permutation(rows.astype(np.int32)))
