"""The programme in numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

import numpy as np

from ecgscreen.events.outputs import Alert
from ecgscreen_reports.programme.record import WAITING, Programme, Scored

SCREENS_FOR = {"ht": "Low TSH", "pd": "Movement disorder", "mortality": "Mortality"}
WAITS = {"under 6 h": 6, "6 to 24 h": 24, "1 to 3 days": 72, "3 to 7 days": 168, "later": np.inf}
MOST_CARTS = 100


@dataclass(frozen=True)
class Stage:
    name: str
    count: int
    share: float | None
    """Of the stage before."""


@dataclass(frozen=True)
class Funnel:
    title: str
    stages: list[Stage]
    not_alerted: list[tuple[str, int]]
    """Why flagged ECGs have no alert."""
    states: list[tuple[str, int]]


@dataclass(frozen=True)
class Waits:
    title: str
    counts: dict[str, int]
    quartiles_h: list[float]
    """Of the TSHs that were collected after the ECG. Empty if none was."""


@dataclass(frozen=True)
class CartRejects:
    cart: str
    total: int
    causes: list[tuple[str, int, list[str]]]
    """Each with its count, and the leads named most."""


def title_of(model: str, test: bool) -> str:
    return SCREENS_FOR[model] + ", demo" * test


def received(programme: Programme) -> int:
    """An ECG that one model could not score, or whose birth date is in doubt, counts once."""
    rejected = {each.ecg_id or each.source for each in programme.ecg_rejects.values()}
    return len(programme.scored_ids() | rejected)


def alerts_by_kind(programme: Programme) -> dict[tuple[str, bool], list[Alert]]:
    """Test alerts are never counted with real ones."""
    kinds = defaultdict(list)
    for alert in programme.alerts.values():
        kinds[alert.model, alert.test].append(alert)
    return dict(sorted(kinds.items()))


def funnels(programme: Programme) -> Iterator[Funnel]:
    """The live versions of a model share one. Each shadow has its own, which ends at flagged."""
    groups: dict[tuple[str, bool, str], list[Scored]] = defaultdict(list)
    for scorer, scores in programme.scores.items():
        if scorer.model != "mortality":
            groups[scorer.model, scorer.test, "" if scorer.live else scorer.version] += (
                scores.values()
            )
    total, kinds = received(programme), alerts_by_kind(programme)
    for (model, test, shadow), its in sorted(groups.items()):
        flagged = {
            each.ecg_id: each.no_alert_reason for each in its if each.score >= each.threshold
        }
        counts = {"Received": total, "Scored": len({each.ecg_id for each in its})}
        counts["Flagged"] = len(flagged)
        if shadow:
            yield Funnel(f"{title_of(model, test)}: {shadow} in shadow", _stages(counts), [], [])
            continue
        alerts = kinds.get((model, test), [])
        states = Counter(alert.state for alert in alerts)
        alerted = {alert.ecg_id for alert in alerts if alert.state != "retracted"}
        counts["Alerted"] = len(alerts) - states["retracted"]
        if model == "ht":
            counts["Tested"] = states["confirmed"] + states["refuted"]
            counts["Confirmed"] = states["confirmed"]
        why = Counter(reason or "retracted" for id, reason in flagged.items() if id not in alerted)
        yield Funnel(
            title_of(model, test), _stages(counts), why.most_common(), [*states.most_common()]
        )


def _stages(counts: dict[str, int]) -> list[Stage]:
    steps = zip(counts, pairwise([0, *counts.values()]), strict=True)
    return [Stage(name, now, now / before if before else None) for name, (before, now) in steps]


def waits_for_tsh(programme: Programme) -> Iterator[Waits]:
    for (model, test), alerts in alerts_by_kind(programme).items():
        if model == "ht":
            yield _waits(title_of(model, test), alerts)


def _waits(title: str, alerts: Sequence[Alert]) -> Waits:
    hour = timedelta(hours=1)
    hours = [(a.tsh_collected_at - a.acquired_at) / hour for a in alerts if a.tsh_collected_at]
    after = [each for each in hours if each >= 0]
    within, _ = np.histogram(after, [0, *WAITS.values()])
    counts = {"before the ECG": len(hours) - len(after)}
    counts |= dict(zip(WAITS, within.tolist(), strict=True))
    counts["none yet"] = sum(alert.state in WAITING for alert in alerts)
    return Waits(title, counts, np.percentile(after, [25, 50, 75]).tolist() if after else [])


def rejects_by_cart(programme: Programme) -> Iterator[CartRejects]:
    """The cart with the most comes first. Past a limit, the rest share a row."""
    rejects = programme.ecg_rejects.values()
    named = dict(Counter(reject.cart for reject in rejects).most_common(MOST_CARTS))
    leads: dict[str, dict[str, list[str | None]]] = {cart or "unknown": {} for cart in named}
    for reject in rejects:
        cart = reject.cart or "unknown" if reject.cart in named else "all other carts"
        leads.setdefault(cart, {}).setdefault(reject.reason, []).append(reject.lead)
    for cart, by_cause in leads.items():
        causes = [
            (cause, len(its), [lead for lead, _ in Counter(filter(None, its)).most_common(3)])
            for cause, its in sorted(by_cause.items(), key=lambda each: -len(each[1]))
        ]
        yield CartRejects(cart, sum(count for _, count, _ in causes), causes)
