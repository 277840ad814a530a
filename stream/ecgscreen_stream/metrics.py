"""Prometheus metrics. No label holds patient data, and the number of labels is bounded."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge, Histogram

from ecgscreen.events.outputs import Alert, Pair, Reject, Score
from ecgscreen_serving.card import Card

MAX_CARTS = 500

RECORDS = Counter("ecgscreen_records", "Records finished", ["topic"])
BATCH_SECONDS = Histogram("ecgscreen_batch_seconds", "Time to finish a batch", ["topic"])
LAG = Gauge("ecgscreen_lag_records", "Records waiting in this worker's partitions", ["topic"])
OUTAGE = Gauge("ecgscreen_outage", "1 while a service is being waited for", ["service"])
SCORES = Counter("ecgscreen_scores", "Scores sent", ["model", "no_alert_reason"])
PAIRS = Counter("ecgscreen_pairs", "Pair revisions sent", ["label"])
ALERTS = Counter("ecgscreen_alerts", "Alert revisions sent", ["model", "state"])
REJECTS = Counter("ecgscreen_rejects", "Rejects sent", ["reason"])
SKIPPED = Counter("ecgscreen_skipped_results", "Lab results that are not for pairing", ["why"])
CART_CLOCK = Counter(
    "ecgscreen_suspect_clock", "ECGs dated in the future or as backfill", ["cart", "dated"]
)
REPLAYED = Counter("ecgscreen_replayed_events", "Events read again to rebuild lost state")
MODELS = Gauge("ecgscreen_model", "1 for each model that this worker asks", ["name", "status"])
MODELS_STALE = Gauge("ecgscreen_models_stale", "1 while the models folder cannot be followed")
SHADOW_MISSED = Counter("ecgscreen_shadow_missed", "ECGs that a shadow model missed", ["name"])
RECEIVED = Counter("ecgscreen_received", "Messages that a gateway answered", ["via", "answer"])
TURNED_AWAY = Counter("ecgscreen_turned_away", "Connections closed by a gateway", ["via", "why"])
DELIVERIES = Counter("ecgscreen_deliveries", "Alert revisions handled", ["outcome"])
UNDELIVERED = Gauge("ecgscreen_undelivered", "Alerts that the destination has not taken")
ARCHIVED_AT = Gauge("ecgscreen_archived_timestamp_seconds", "When the archive last caught up")
ARCHIVE_INTERVAL = Gauge("ecgscreen_archive_interval_seconds", "How often it is meant to")
PAUSED = Gauge("ecgscreen_paused", "1 while delivery is held")

_carts: set[str] = set()


def count_suspect_clock(cart: str | None, dated: str) -> None:
    if cart and len(_carts) < MAX_CARTS:
        _carts.add(cart)
    CART_CLOCK.labels(cart if cart in _carts else "other", dated).inc()


def show_models(cards: Iterable[Card], stale: bool) -> None:
    MODELS.clear()
    for card in cards:
        MODELS.labels(card.name, card.status).set(1)
    MODELS_STALE.set(stale)


def count_sent(events: Iterable[object]) -> None:
    for event in events:
        match event:
            case Score(revision=1):
                SCORES.labels(event.model, event.no_alert_reason or "").inc()
            case Pair():
                PAIRS.labels(event.label or "undone").inc()
            case Alert():
                ALERTS.labels(event.model, event.state).inc()
            case Reject():
                REJECTS.labels(event.reason).inc()
