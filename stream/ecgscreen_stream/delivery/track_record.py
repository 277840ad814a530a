"""How often a model's alerts are right at this site."""

import asyncio
import time
from collections import Counter
from pathlib import Path

from ecgscreen.errors import SetupError
from ecgscreen.events.outputs import Alert
from ecgscreen_serving.bundle import Bundle, list_bundles
from ecgscreen_serving.evidence import AMONG_TESTED, evidence_of

FEWEST_ANSWERED = 20
LONGEST_WAIT_S, FRESH_FOR_S = 1, 60


class TrackRecord:
    def __init__(self, models: Path | None) -> None:
        self._models = models
        self._reading: asyncio.Task[dict[str, float]] | None = None
        self._stale_at = 0.0

    async def of(self, alert: Alert, states: Counter[tuple[str, str]]) -> str:
        """`states` counts alerts by model version and state. Empty where it is unknown."""
        if alert.model != "ht" or alert.state not in ("open", "unanswered"):
            return ""
        confirmed, refuted = (states[alert.model_version, s] for s in ("confirmed", "refuted"))
        if (answered := confirmed + refuted) >= FEWEST_ANSWERED:
            return f"Here, {confirmed} of {answered} such alerts that were tested had a low TSH."
        if (ppv := (await self._ppvs()).get(alert.model_name)) is None:
            return ""
        share = f"{100 * ppv:.0f} in 100"
        return f"In validation here, {share} such patients who were tested had a low TSH."

    async def _ppvs(self) -> dict[str, float]:
        """Storage that hangs costs one thread, and one alert a moment."""
        if self._models is None:
            return {}
        if not self._reading or (self._reading.done() and time.monotonic() >= self._stale_at):
            self._stale_at = time.monotonic() + FRESH_FOR_S
            self._reading = asyncio.create_task(asyncio.to_thread(_validated_ppvs, self._models))
            await asyncio.wait([self._reading], timeout=LONGEST_WAIT_S)
        return self._reading.result() if self._reading.done() else {}


def _validated_ppvs(models: Path) -> dict[str, float]:
    """By model name. What cannot be read is left out."""
    try:
        bundles = list_bundles(models)
    except (SetupError, OSError):
        return {}
    return {each.card.name: ppv for each in bundles if (ppv := _validated_ppv(each)) is not None}


def _validated_ppv(bundle: Bundle) -> float | None:
    try:
        evidence = evidence_of(bundle)
    except (SetupError, OSError):
        return None
    if not evidence or evidence.ppv_population != AMONG_TESTED:
        return None
    return None if any(evidence.objections(bundle.card)) else evidence.ppv
