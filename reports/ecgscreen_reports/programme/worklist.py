"""The rows of the worklist, which the page's script sorts, searches and exports."""

from collections.abc import Iterator
from datetime import timedelta, tzinfo

from ecgscreen.events.outputs import Alert
from ecgscreen_reports.programme.figures import title_of
from ecgscreen_reports.programme.record import Programme
from ecgscreen_reports.text import local_time, patient_of, spelt_out

# Each column's heading on the page, and in the CSV.
COLUMNS = {
    "Patient": "patient_id",
    "ECG taken": "acquired_at",
    "Days waiting": "days_waiting",
    "Alert": "alert",
    "State": "state",
    "Score": "score",
    "Threshold": "threshold",
    "On record": "on_record",
    "Id": "alert_id",
}


def rows(programme: Programme, zone: tzinfo) -> Iterator[list[str | float | None]]:
    for alert in programme.waiting():
        waited = programme.as_of - alert.acquired_at if programme.as_of else None
        yield [
            spelt_out(patient_of(alert)),
            local_time(alert.acquired_at, zone),
            None if waited is None else round(max(0, waited / timedelta(days=1)), 1),
            title_of(alert.model, alert.test),
            alert.state,
            round(alert.score, 3),
            round(alert.threshold, 3),
            spelt_out(", ".join(_on_record(alert))),
            spelt_out(alert.id),
        ]


def _on_record(alert: Alert) -> Iterator[str]:
    yield from alert.notes
    if earlier := alert.earlier_tsh:
        yield f"earlier TSH {earlier.comparator or ''}{earlier.value:g}"
