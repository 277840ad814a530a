"""Prometheus metrics. No label holds patient data, and the number of labels is bounded."""

from functools import partial

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]
_counter = partial(Counter, namespace="ecgscreen")
_gauge = partial(Gauge, namespace="ecgscreen")
_histogram = partial(Histogram, namespace="ecgscreen")
_PARTITION = ["app", "topic", "partition"]
_SCORE_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)

RECORDS = _counter("records", "Records finished", ["topic"])
BATCH_SECONDS = _histogram("batch_seconds", "Time to finish a batch", ["topic"])
LAG = _gauge("lag_records", "Records waiting in this worker's partitions", ["topic"])
LAG_AGE = _gauge("lag_seconds", "Age of the first unfinished record", _PARTITION)
STUCK = _gauge("stuck_seconds", "How long records have waited with none finished", _PARTITION)
RETENTION = _gauge("retention_seconds", "How long Kafka keeps a record", ["topic"])
EXPIRED = _gauge("expired_timestamp_seconds", "When unread records were last found gone", ["topic"])
OUTAGE = _gauge("outage", "1 while a service is being waited for", ["service"])

RECORDINGS = _counter("recordings", "ECG files read, rejected or not", ["cart"])
CART_SEEN = _gauge("cart_seen_timestamp_seconds", "When a cart's file was last read", ["cart"])
CART_CLOCK = _counter("suspect_clock", "ECGs dated in the future or as backfill", ["cart", "dated"])
REJECTS = _counter("rejects", "Rejects sent", ["reason", "cart"])
RESULTS = _counter("results", "Thyroid results read", ["analyte"])
SKIPPED = _counter("skipped_results", "Lab results that are not for pairing", ["why"])

MODELS = _gauge("model", "1 for each model that this worker asks", ["name", "status"])
MODELS_STALE = _gauge("models_stale", "1 while the models folder cannot be followed")
SHADOW_MISSED = _counter("shadow_missed", "ECGs that a shadow model missed", ["name"])
SCORE = _histogram("score", "Scores, apart from backfill", ["name"], buckets=_SCORE_BUCKETS)
OVER_POINT = _counter("over_point", "Those at or over an operating point", ["name", "point"])
CARD_OVER_POINT = _gauge("card_over_point_ratio", "The share on the card", ["name", "point"])

SCORES = _counter("scores", "Scores sent", ["model", "no_alert_reason"])
PAIRS = _counter("pairs", "Pair revisions sent", ["label"])
ALERTS = _counter("alerts", "Alert revisions sent", ["model", "state"])
ALERT_CHANGES = _counter("alert_changes", "Alerts raised, and their new states", ["name", "to"])
LOG_TIME = _gauge("log_timestamp_seconds", "The time by which `decide` goes", ["partition"])
CROWDED = _counter("crowded_decisions", "Decisions about an id with over 1,000 records")
REPLAYED = _counter("replayed_events", "Events read again to rebuild lost state")

RECEIVED = _counter("received", "Messages that a gateway answered", ["via", "answer"])
TURNED_AWAY = _counter("turned_away", "Connections closed by a gateway", ["via", "why"])
DELIVERIES = _counter("deliveries", "Alert revisions handled", ["outcome"])
UNDELIVERED = _gauge("undelivered", "Alerts that a destination has not taken", ["destination"])
PAUSED = _gauge("paused", "1 while delivery is held", ["destination"])
PDFS = _counter("pdfs", "Evidence PDFs handled", ["outcome"])
PDFS_WAITING = _gauge("pdfs_waiting", "Delivered alerts without their PDF")
ARCHIVED_AT = _gauge("archived_timestamp_seconds", "When the archive last caught up")
ARCHIVE_INTERVAL = _gauge("archive_interval_seconds", "How often it is meant to")


class Bounded:
    """A label whose values come from the input. Past the limit, new ones share one."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._known: set[str] = set()

    def __call__(self, value: str | None) -> str:
        if value and len(self._known) < self._limit:
            self._known.add(value)
        return value if value in self._known else "other" if value else "unknown"


cart = Bounded(500)
model_name = Bounded(100)
