"""A patient's current lab results, and searches of them by time of collection."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from itertools import pairwise
from operator import attrgetter

from ecgscreen.events.facts import LabResult

_RANK = {"preliminary": 0, "final": 1, "corrected": 2, "cancelled": 3}
collected_at = attrgetter("collected_at")
_when_and_value = attrgetter("collected_at", "value")


def versions_by_result(versions: Iterable[LabResult]) -> list[list[LabResult]]:
    grouped: dict[object, list[LabResult]] = defaultdict(list)
    for version in versions:
        # The analyte is part of the id: labs give one accession number to TSH and free T4.
        grouped[version.analyte, version.result_id or version.collected_at].append(version)
    return list(grouped.values())


def content(result: LabResult) -> str:
    """What makes two versions the same, whenever each arrived."""
    return result.model_dump_json(exclude={"arrived_at"})


def _standing(version: LabResult) -> tuple[int, float, str]:
    # The content settles what the rules leave open, so that arrival never does.
    return _RANK[version.status], -(version.value or 0), content(version)


def _current(versions: list[LabResult]) -> LabResult:
    if len(versions) == 1:
        return versions[0]
    latest = max((each.reported_at for each in versions if each.reported_at), default=None)
    # A version with no time of report cannot be told older, so its status decides.
    return max((each for each in versions if each.reported_at in (latest, None)), key=_standing)


def _span(results: list[LabResult], start: datetime, end: datetime) -> tuple[int, int]:
    first = bisect_left(results, start, key=collected_at)
    return first, bisect_right(results, end, key=collected_at)


def _backwards(results: list[LabResult], first: int, end: int) -> Iterator[LabResult]:
    """Those of one time keep their order."""
    while end > first:
        start = bisect_left(results, results[end - 1].collected_at, first, end, key=collected_at)
        yield from results[start:end]
        end = start


class Results:
    """No search walks its whole window, which a shared id can fill with thousands."""

    def __init__(self, versions: Iterable[LabResult]) -> None:
        current = map(_current, versions_by_result(versions))
        self.in_order = [result for result in current if result.status != "cancelled"]
        if len({_when_and_value(each) for each in self.in_order}) < len(self.in_order):
            self.in_order.sort(key=content)  # Costly, and it only breaks ties.
        self.in_order.sort(key=_when_and_value)
        self._of: dict[str, list[LabResult]] = defaultdict(list)
        for result in self.in_order:
            self._of[result.analyte].append(result)
        self._with_birth = [result for result in self.in_order if result.birth_date]
        births = enumerate(pairwise(result.birth_date for result in self._with_birth), 1)
        self._birth_changes = [index for index, (last, this) in births if this != last]

    def birth_dates(self, start: datetime, end: datetime) -> list[date | None]:
        """The first between the times, ends included, and the first that differs from it."""
        first, stop = _span(self._with_birth, start, end)
        change = bisect_right(self._birth_changes, first)
        places = (first, *self._birth_changes[change : change + 1])
        return [self._with_birth[index].birth_date for index in places if index < stop]

    def by_nearness(
        self, analyte: str, moment: datetime, before: timedelta, after: timedelta
    ) -> Iterable[LabResult]:
        """Nearest first, ends included. A tie goes to the earlier one, then to the lower value."""
        results = self._of[analyte]
        first, stop = _span(results, moment - before, moment + after)
        if stop - first < 2:
            return results[first:stop]
        middle = bisect_left(results, moment, key=collected_at)
        return heapq.merge(
            _backwards(results, first, middle),
            map(results.__getitem__, range(middle, stop)),
            key=lambda result: abs(result.collected_at - moment),
        )
