"""Counts what passes through a worker."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import get_args

from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.outputs import Alert, AlertState, Pair, Reject, Score
from ecgscreen.rules.eligibility import is_backfill
from ecgscreen.rules.policy import Policy
from ecgscreen_serving.card import Card
from ecgscreen_stream import metrics
from ecgscreen_stream.state import PatientState

CLOCK_TOLERANCE = timedelta(minutes=15)
SUSPECT_SIZE = 1000
RAISED = "raised"

log = logging.getLogger(__name__)


def count_sent(events: Iterable[object]) -> None:
    for event in events:
        match event:
            case Score(revision=1):
                metrics.SCORES.labels(event.model, event.no_alert_reason or "").inc()
            case Pair():
                metrics.PAIRS.labels(event.label or "undone").inc()
            case Alert():
                log.debug("Alert %s is %s in revision %s.", event.id, event.state, event.revision)
                metrics.ALERTS.labels(event.model, event.state).inc()
            case Reject():
                log.debug("Reject %s is sent: %s.", event.reject_id, event.reason)
                metrics.REJECTS.labels(event.reason, metrics.cart(event.cart)).inc()
            case LabResult(passed=()):
                metrics.RESULTS.labels(event.analyte).inc()


def _points(card: Card) -> dict[str, tuple[float, float]]:
    """The threshold and the share over it, at each operating point that the card has."""
    return {
        "threshold" if point.threshold == card.threshold else point.rule: (
            point.threshold,
            point.flagged,
        )
        for point in card.operating_points
    }


def show_models(cards: Iterable[Card], stale: bool) -> None:
    metrics.MODELS.clear()
    metrics.CARD_OVER_POINT.clear()
    for card in cards:
        metrics.MODELS.labels(card.name, card.status).set(1)
        metrics.SCORE.labels(card.name)
        for point, (_, share) in _points(card).items():
            metrics.CARD_OVER_POINT.labels(card.name, point).set(share)
            metrics.OVER_POINT.labels(card.name, point)
    metrics.MODELS_STALE.set(stale)


def count_recordings(
    outcomes: Sequence[ScoredEcg | Reject], cards: Iterable[Card], policy: Policy
) -> None:
    points = {card.name: _points(card) for card in cards}
    for cart in map(metrics.cart, {each.source: each.cart for each in outcomes}.values()):
        metrics.RECORDINGS.labels(cart).inc()
        metrics.CART_SEEN.labels(cart).set_to_current_time()
    for ecg in (each for each in outcomes if isinstance(each, ScoredEcg)):
        if is_backfill(ecg, policy):
            metrics.CART_CLOCK.labels(metrics.cart(ecg.cart), "backfill").inc()
            continue
        if (
            ecg.acquired_at
            and ecg.arrived_at
            and ecg.acquired_at > ecg.arrived_at + CLOCK_TOLERANCE
        ):
            metrics.CART_CLOCK.labels(metrics.cart(ecg.cart), "future").inc()
        for score in ecg.scores:
            name = score.model_name
            metrics.SCORE.labels(name).observe(score.score)
            for point, (threshold, _) in points[name].items():
                metrics.OVER_POINT.labels(name, point).inc(score.score >= threshold)


def count_alert_changes(outputs: Iterable[object], states: Mapping[str, str]) -> None:
    """`states` are those before `outputs`. A revision that only adds a value is no change."""
    states = dict(states)
    for alert in (each for each in outputs if isinstance(each, Alert)):
        name = metrics.model_name(alert.model_name)
        changed = {RAISED: alert.revision == 1, alert.state: states.get(alert.id) != alert.state}
        for to in (RAISED, *get_args(AlertState)):
            metrics.ALERT_CHANGES.labels(name, to).inc(changed.get(to, 0))
        states[alert.id] = alert.state


def count_crowded(patients: Iterable[PatientState]) -> None:
    for timeline in (each.timeline for each in patients if each.timeline.size > SUSPECT_SIZE):
        example = next(iter(timeline.ecgs), "none")
        log.warning("One patient id has %s records. Its first ECG: %s", timeline.size, example)
        metrics.CROWDED.inc()
