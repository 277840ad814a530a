"""Which TSH an ECG pairs with, and which one answers its alert."""

from datetime import datetime, timedelta
from typing import Any

from ecgscreen.events.facts import LabResult
from ecgscreen.events.outputs import AnsweredBy
from ecgscreen.rules import thyroid
from ecgscreen.rules.policy import Policy, period
from ecgscreen.rules.results import Results

NO_TIME = timedelta(0)


def paired_tsh(results: Results, acquired_at: datetime, policy: Policy) -> LabResult | None:
    window = period(hours=policy.pair_hours)
    near = results.by_nearness("tsh", acquired_at, window, window)
    return next((tsh for tsh in near if thyroid.at_most(tsh, policy.ht_tsh) is not None), None)


def ft4_beside(results: Results, tsh: LabResult, policy: Policy) -> LabResult | None:
    window = period(hours=policy.ft4_hours)
    near = results.by_nearness("ft4", tsh.collected_at, window, window)
    return next((ft4 for ft4 in near if thyroid.is_overt(ft4, policy) is not None), None)


def answering_tsh(
    results: Results, acquired_at: datetime, policy: Policy
) -> tuple[LabResult, AnsweredBy] | None:
    def nearest_telling(before: timedelta, after: timedelta) -> LabResult | None:
        near = results.by_nearness("tsh", acquired_at, before, after)
        return next((tsh for tsh in near if thyroid.is_low(tsh, policy) is not None), None)

    paired = paired_tsh(results, acquired_at, policy)
    if paired and thyroid.is_low(paired, policy) is not None:
        return paired, "paired"
    if later := nearest_telling(NO_TIME, period(days=policy.answer_after_days)):
        return later, "later"
    earlier = nearest_telling(period(days=policy.answer_before_days), NO_TIME)
    if earlier and not thyroid.is_low(earlier, policy):
        return earlier, "earlier"
    return None


def shown_values(tsh: LabResult, ft4: LabResult | None) -> dict[str, Any]:
    """The fields that pairs and alerts share."""
    return {
        "tsh": tsh.value,
        "tsh_comparator": tsh.comparator,
        "tsh_collected_at": tsh.collected_at,
        "ft4": ft4 and ft4.value,
        "ft4_comparator": ft4 and ft4.comparator,
    }


def pair_values(results: Results, acquired_at: datetime, policy: Policy) -> dict[str, Any]:
    """The fields of the ECG's pair; none where it has no pair."""
    tsh = paired_tsh(results, acquired_at, policy)
    if tsh is None:
        return {}
    ft4 = ft4_beside(results, tsh, policy)
    return shown_values(tsh, ft4) | {
        "label": thyroid.label(tsh, ft4, policy),
        "severe": thyroid.at_most(tsh, policy.severe_tsh),
        "hours_apart": round(abs(tsh.collected_at - acquired_at) / timedelta(hours=1), 4),
    }
