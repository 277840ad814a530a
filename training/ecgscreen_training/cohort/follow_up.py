"""What became of a patient after an ECG."""

from datetime import date

from ecgscreen_training.cohort.chart import Chart

Outcome = tuple[bool | None, int | None]
"""Whether it happened, and the days until it did or until the patient was last seen."""
NOT_FOLLOWED: Outcome = None, None


def death(chart: Chart, day: date) -> Outcome:
    if chart.deceased and not chart.died_on:
        return NOT_FOLLOWED
    return _until(chart.died_on, chart, day)


def new_heart_failure(chart: Chart, day: date) -> Outcome:
    onset = chart.first("heart failure")
    if chart.had("heart failure", day) != "no" or onset == day:
        return NOT_FOLLOWED
    return _until(onset, chart, day)


def _until(event: date | None, chart: Chart, day: date) -> Outcome:
    end = event or chart.died_on or chart.last_seen
    return (event is not None, (end - day).days) if date.min < day <= end else NOT_FOLLOWED
