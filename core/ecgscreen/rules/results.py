"""A patient's current lab results, and searches of them by time of collection."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from operator import attrgetter

from ecgscreen.events.facts import LabResult

_RANK = {"preliminary": 0, "final": 1, "corrected": 2, "cancelled": 3}
_collected_at = attrgetter("collected_at")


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


class Results:
    def __init__(self, versions: Iterable[LabResult]) -> None:
        current = map(_current, versions_by_result(versions))
        self._in_order = sorted(
            (result for result in current if result.status != "cancelled"),
            key=lambda result: (result.collected_at, result.value, content(result)),
        )

    def between(self, start: datetime, end: datetime) -> list[LabResult]:
        """Ends included; earliest first, and the lower value first at one time."""
        first = bisect_left(self._in_order, start, key=_collected_at)
        return self._in_order[first : bisect_right(self._in_order, end, key=_collected_at)]

    def by_nearness(
        self, analyte: str, moment: datetime, before: timedelta, after: timedelta
    ) -> list[LabResult]:
        """Nearest first. The sort is stable, so a tie goes to the earlier one."""
        found = self.between(moment - before, moment + after)
        return sorted(
            (result for result in found if result.analyte == analyte),
            key=lambda result: abs(result.collected_at - moment),
        )
