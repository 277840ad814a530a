"""A healthy site's metrics as functions of the hour, and faults that change them."""

import math

NAME = 'name="ht-1"'
HOUR = 3600


def constant(value):
    return lambda hour: value


def counter(an_hour):
    return lambda hour: an_hour * hour


def now(hour):
    return hour * HOUR


def switch(at, before, after):
    """None means that the series is absent."""
    return lambda hour: (before if hour < at else after)(hour)


def gauge(at, before, after):
    return switch(at, constant(before), constant(after))


def rate_changes(at, before, after):
    return lambda hour: before * min(hour, at) + after * max(0, hour - at)


def stops(at, series):
    return lambda hour: series(min(hour, at))


def begins(at, series):
    return switch(at, constant(None), series)


def ends(at, series):
    return switch(at, series, constant(None))


def weekdays(hour):
    """The hours worked by a clinic that closes for two days a week."""
    return 120 * (hour // 168) + min(hour % 168, 120)


def last_weekday(hour):
    return HOUR * (168 * (hour // 168) + min(hour % 168, 120))


def of(component, metric, labels=""):
    ours = f'job="ecgscreen", namespace="site", component="{component}"'
    return f"{metric}{{{', '.join(filter(None, (ours, labels)))}}}"


def score(metric, labels=""):
    return of("score", f"ecgscreen_{metric}", labels)


def decide(metric, labels=""):
    return of("decide", f"ecgscreen_{metric}", labels)


def deliver(metric, labels=""):
    return of("deliver", f"ecgscreen_{metric}", labels)


def changes(to):
    return decide("alert_changes_total", f'{NAME}, to="{to}"')


def over(point):
    return score("over_point_total", f'{NAME}, point="{point}"')


RECORDINGS = 'topic="ecg.recordings"'
SCORING = f'app="score", {RECORDINGS}, partition="3"'
SENDING = 'app="deliver-ehr", topic="screening.alerts.ht", partition="0"'
NOISE = score("rejects_total", 'cart="ward", reason="noise"')
TRITON = '{job="triton", namespace="site", model="ht"}'
COMPONENTS = ("score", "decide", "gateway", "deliver", "archive")

HEALTHY = {
    **{of(each, "up"): constant(1) for each in COMPONENTS},
    of("score", "process_start_time_seconds"): gauge(0.5, 0, 1800),
    of("score", "process_resident_memory_bytes"): constant(2e8),
    score("outage", 'service="triton"'): constant(0),
    score("records_total", RECORDINGS): counter(40),
    score("batch_seconds_bucket", f'{RECORDINGS}, le="1"'): counter(40),
    score("batch_seconds_bucket", f'{RECORDINGS}, le="+Inf"'): counter(40),
    score("lag_seconds", SCORING): constant(2),
    score("stuck_seconds", SCORING): constant(0),
    score("retention_seconds", RECORDINGS): constant(45 * 24 * HOUR),
    score("recordings_total", 'cart="ward"'): counter(30),
    score("cart_seen_timestamp_seconds", 'cart="ward"'): now,
    score("recordings_total", 'cart="clinic"'): lambda hour: 10 * weekdays(hour),
    score("cart_seen_timestamp_seconds", 'cart="clinic"'): last_weekday,
    score("recordings_total", 'cart="spare"'): lambda hour: hour // 20,
    score("cart_seen_timestamp_seconds", 'cart="spare"'): lambda hour: hour // 20 * 20 * HOUR,
    score("suspect_clock_total", 'cart="ward", dated="backfill"'): constant(1),
    NOISE: lambda hour: math.floor(0.6 * hour),
    score("model", f'{NAME}, status="live"'): constant(1),
    score("models_stale"): constant(0),
    score("score_count", NAME): counter(40),
    score("score_bucket", f'{NAME}, le="0.5"'): counter(38),
    score("score_bucket", f'{NAME}, le="+Inf"'): counter(40),
    score("card_over_point_ratio", f'{NAME}, point="threshold"'): constant(0.05),
    score("card_over_point_ratio", f'{NAME}, point="sensitivity=90%"'): constant(0.6),
    over("threshold"): counter(2.4),
    over("sensitivity=90%"): counter(26),
    decide("records_total", 'topic="lab.results"'): counter(20),
    decide("results_total", 'analyte="tsh"'): counter(10),
    decide("log_timestamp_seconds", 'partition="0"'): now,
    decide("log_timestamp_seconds", 'partition="1"'): now,
    decide("crowded_decisions_total"): constant(0),
    decide("replayed_events_total"): constant(0),
    decide("scores_total", 'model="ht", no_alert_reason="cool_down"'): counter(0.5),
    changes("raised"): counter(1.5),
    changes("confirmed"): counter(0.2),
    changes("refuted"): counter(0.9),
    changes("unanswered"): rate_changes(96, 0, 0.4),
    deliver("outage", 'service="ehr"'): constant(0),
    deliver("lag_seconds", SENDING): constant(0),
    deliver("undelivered", 'destination="ehr"'): constant(0),
    deliver("paused", 'destination="ehr"'): constant(0),
    deliver("deliveries_total", 'outcome="delivered"'): counter(3),
    of("gateway", "ecgscreen_received_total", 'via="dicom", answer="accepted"'): counter(40),
    of("archive", "ecgscreen_archive_interval_seconds"): constant(HOUR),
    of("archive", "ecgscreen_archived_timestamp_seconds"): now,
    # Every process has these two, at 0 unless it is the archiver.
    score("archive_interval_seconds"): constant(0),
    score("archived_timestamp_seconds"): constant(0),
    f"nv_inference_queue_duration_us{TRITON}": counter(40_000),
    f"nv_inference_request_success{TRITON}": counter(40),
}
