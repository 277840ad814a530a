"""What `screen` tells a person."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from ecgscreen.events.outputs import Alert
from ecgscreen_serving.screen import Screening

MAX_ALERTS_SHOWN = 12


def _counts(names: Iterable[str | None]) -> str:
    ranked = Counter(filter(None, names)).most_common()
    parts = ", ".join(f"{count} {name}" for name, count in ranked)
    return f"{sum(count for _, count in ranked)}" + (f": {parts}" if parts else "")


def summarise(screening: Screening, zone: tzinfo) -> Iterator[str]:
    events = screening.events
    ecgs = {score.ecg_id for score in events.scores.values()}
    as_of = screening.as_of and f", as of {screening.as_of.astimezone(zone):%Y-%m-%d %H:%M %Z}"
    lines = {
        "ECGs scored": f"{len(ecgs)}{as_of or ''}",
        "Rejected": _counts(reject.reason for reject in events.rejects.values()),
        "Skipped": _counts(screening.skipped.elements()),
        "Paired": _counts(pair.label for pair in events.pairs.values()),
        "Not paired": _counts(screening.unpaired.elements()),
    }
    for model in sorted({score.model for score in events.scores.values()}):
        if model == "mortality":
            scored = {score.ecg_id for score in events.scores.values() if score.model == model}
            lines["Mortality"] = f"{len(scored)} scored; it never alerts"
            continue
        alerts = (alert for alert in events.alerts.values() if alert.model == model)
        scores = (score for score in events.scores.values() if score.model == model)
        lines[f"{model.upper()} alerts"] = _counts(alert.state for alert in alerts)
        lines[f"{model.upper()} no alert"] = _counts(score.no_alert_reason for score in scores)
    yield from (f"{name:<13}{text}" for name, text in lines.items())
    yield from _alert_table(list(events.alerts.values()))


def _alert_table(alerts: list[Alert]) -> Iterator[str]:
    """Without patient ids: a job's output often ends up in a log."""
    if not alerts:
        return
    yield f"\n{'alert':<10}{'model':<7}{'score':<7}{'state':<12}{'TSH':<7}free T4"
    # The highest scores of each state, so that a long list still shows every outcome.
    per_state = MAX_ALERTS_SHOWN // len({(alert.model, alert.state) for alert in alerts})
    shown: Counter[tuple[str, str]] = Counter()
    for alert in sorted(alerts, key=lambda alert: (alert.model, alert.state, -alert.score)):
        if len(alerts) <= MAX_ALERTS_SHOWN or shown[alert.model, alert.state] < per_state:
            shown[alert.model, alert.state] += 1
            row = f"{alert.alert_id[:8]:<10}{alert.model:<7}{alert.score:<7.3f}{alert.state:<12}"
            yield f"{row}{alert.tsh_text:<7}{alert.ft4_text}".rstrip()
    if hidden := len(alerts) - shown.total():
        yield f"and {hidden} more"
