"""How often a model's alerts are right at this site."""

from collections import Counter
from pathlib import Path

from ecgscreen.errors import SetupError
from ecgscreen.events.outputs import Alert
from ecgscreen_serving.bundle import bundle_named, list_bundles
from ecgscreen_serving.evidence import AMONG_TESTED, evidence_of

FEWEST_ANSWERED = 20


def track_record(alert: Alert, states: Counter[tuple[str, str]], models: Path | None) -> str:
    """`states` counts alerts by model version and state. Empty where it is unknown."""
    if alert.model != "ht" or alert.state not in ("open", "unanswered"):
        return ""
    confirmed, refuted = (states[alert.model_version, each] for each in ("confirmed", "refuted"))
    if (answered := confirmed + refuted) >= FEWEST_ANSWERED:
        return f"Here, {confirmed} of {answered} such alerts that were tested had a low TSH."
    ppv = _validated_ppv(alert.model_name, models) if models else None
    if ppv is None:
        return ""
    return (
        f"In validation here, {100 * ppv:.0f} in 100 such patients who were tested had a low TSH."
    )


def _validated_ppv(name: str, models: Path) -> float | None:
    try:
        bundle = bundle_named(list_bundles(models), name)
        evidence = evidence_of(bundle)
    except (SetupError, OSError):
        return None  # An alert never waits for this.
    if not evidence or evidence.ppv_population != AMONG_TESTED:
        return None
    return None if any(evidence.objections(bundle.card)) else evidence.ppv
