"""Puts each patient in one split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from ecgscreen.errors import SetupError
from ecgscreen.events.base import derive_id
from ecgscreen_training.cohort.candidates import Candidate
from ecgscreen_training.cohort.selection import Selection, earliest, one_each

TRAINING, VALIDATION, TEST, EXTERNAL = SPLITS = ("training", "validation", "test", "external")


def read_shares(text: str) -> tuple[int, int, int]:
    parts = [part.strip() for part in text.split("/")]
    if len(parts) in (2, 3) and all(part.isdecimal() for part in parts):
        training, validation, test, *_ = (*map(int, parts), 0)
        if training + validation + test == 100:
            return training, validation, test
    raise SetupError("--split must be percentages that add up to 100, such as 50/20/30.")


@dataclass
class Splitter:
    """By lot on the pseudonym, so that a patient stays in one split as the archive grows."""

    shares: tuple[int, int, int]
    seed: int
    home_sites: set[str]
    fixed: dict[str, str] = field(default_factory=dict)

    def lot(self, *parts: str) -> float:
        return int(derive_id(self.seed, *parts)[:12], 16) / 16**12

    def of(self, candidate: Candidate) -> str:
        if candidate.patient in self.fixed:
            return self.fixed[candidate.patient]
        if candidate.site not in self.home_sites:
            return EXTERNAL
        drawn = 100 * self.lot(candidate.patient)
        bounds = zip(SPLITS, accumulate(self.shares), strict=False)
        return next(split for split, bound in bounds if drawn < bound)

    def keep_sites_apart(self, selection: Selection, everyone: Sequence[Candidate]) -> None:
        """An external patient never came to a home site, and counts at one other site only."""
        at_home = {each.patient for each in everyone if each.site in self.home_sites}
        selection.drop(
            "at an external site, of a patient of the home site",
            lambda each: each.site not in self.home_sites and each.patient in at_home,
        )
        first = one_each(selection.kept, earliest)
        selection.drop(
            "at a second external site",
            lambda each: each.patient not in at_home and each.site != first[each.patient].site,
        )


def home_sites(everyone: Sequence[Candidate], named: Sequence[str]) -> set[str]:
    """Unless named, the site with the most patients."""
    sizes = Counter(site for site, _ in sorted({(each.site, each.patient) for each in everyone}))
    sites = {name.strip().casefold() for name in named} or {sizes.most_common(1)[0][0]}
    if unknown := sites - sizes.keys():
        raise SetupError(
            f"The archive has no site {', '.join(sorted(unknown))}. It has: {', '.join(sizes)}."
        )
    return sites
