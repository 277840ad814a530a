"""What the EHR says of one patient, and when."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from ecgscreen.ecg import Sex
from ecgscreen.events.facts import PatientUpdate

History = Literal["yes", "undated", "no"]
Cause = Literal["cardiovascular", "other"]
COURSE = timedelta(days=60)
LONGEST_BREAK = timedelta(days=30)


@dataclass(frozen=True)
class Review:
    has_pd: bool
    incidence_on: date | None


@dataclass
class Chart:
    updates: list[PatientUpdate] = field(default_factory=list)
    sex: Sex | None = None
    race: str | None = None
    died_on: date | None = None
    cause_of_death: Cause | None = None
    deceased: bool = False
    first_seen: date = date.max
    last_seen: date = date.min
    dated: dict[str, list[date]] = field(default_factory=lambda: defaultdict(list))
    listed_by: dict[str, date] = field(default_factory=dict)
    """What a patient record lists without a date, and the day by which it did."""
    antithyroid: list[tuple[date, date]] = field(default_factory=list)
    review: Review | None = None

    def see(self, day: date | None) -> None:
        if day:
            self.first_seen, self.last_seen = min(self.first_seen, day), max(self.last_seen, day)

    def note(self, tags: Iterable[str], day: date) -> None:
        self.see(day)
        for tag in tags:
            self.dated[tag].append(day)

    def note_undated(self, tags: Iterable[str], known_by: date) -> None:
        for tag in tags:
            self.listed_by[tag] = min(known_by, self.listed_by.get(tag, known_by))

    def first(self, *tags: str) -> date | None:
        return min((day for tag in tags for day in self.dated.get(tag, ())), default=None)

    def ever(self, *tags: str) -> bool:
        return any(tag in self.dated or tag in self.listed_by for tag in tags)

    def had(self, tag: str, before: date) -> History:
        """An undated entry may be the very diagnosis that the ECG led to, so it is kept apart."""
        first = self.first(tag)
        if min(first or date.max, self.listed_by.get(tag, date.max)) < before:
            return "yes"
        return "undated" if first is None and tag in self.listed_by else "no"

    def ht_history(self, before: date) -> History:
        """A diagnosis, or the start of at least two months of antithyroid drugs."""
        diagnosis, therapy = self.had("ht", before), self._therapy_start()
        if diagnosis == "yes" or (therapy and therapy < before):
            return "yes"
        of_unknown_length = "ht drug" in self.listed_by and not self.antithyroid
        return "undated" if of_unknown_length else diagnosis

    def _therapy_start(self) -> date | None:
        start = end = date.min
        for first_day, last_day in sorted(self.antithyroid):
            if first_day - end > LONGEST_BREAK:
                start = first_day
            end = max(end, last_day)
            if end - start >= COURSE:
                return start
        return None
