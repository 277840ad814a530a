"""Changes which model is live, and records on the cards who did."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock

from ecgscreen.errors import SetupError
from ecgscreen.events.base import ModelStatus
from ecgscreen_serving.bundle import Bundle, bundle_named, list_bundles, live_beside, open_bundle
from ecgscreen_serving.card import StatusChange
from ecgscreen_serving.evidence import evidence_of


def check_promotable(bundle: Bundle, by: str | None, override: str | None) -> None:
    card, evidence = bundle.card, evidence_of(bundle)
    if card.status == "live":
        raise SetupError(f"{card.name} is live already.")
    objections = list(evidence.objections(card)) if evidence else ["it has no evaluation"]
    if objections and not (override or "").strip():
        raise SetupError(
            f"{card.name} stays in shadow: {'; '.join(objections)}. "
            "Run `ecgscreen evaluate`, or give --override with your reason."
        )
    _check_named(by)


def _check_named(by: str | None) -> None:
    if not (by or "").strip():
        raise SetupError("--by must name the person who answers for this change.")


def promote(models: Path, name: str, by: str | None, override: str | None = None) -> Bundle | None:
    """Returns the model that it replaced, which goes on in shadow. `override` is the reason."""
    with _changing(models) as (bundles, at):
        bundle = bundle_named(bundles, name)
        check_promotable(bundle, by, override)
        evidence = evidence_of(bundle)
        replaced = live_beside(bundles, bundle.card)
        summary = ". ".join(evidence.lines()) if evidence else None
        change = {"action": "promote", "at": at, "by": by, "reason": override}
        _hand_over(replaced, bundle, change, evaluation=summary)
        return replaced


def roll_back(models: Path, name: str, by: str, reason: str | None = None) -> Bundle | None:
    """Undoes the promotion of a live model. Returns the model that is live again, if any."""
    _check_named(by)
    with _changing(models) as (bundles, at):
        bundle = bundle_named(bundles, name)
        card = bundle.card
        if card.status != "live":
            raise SetupError(f"{card.name} is not live.")
        promotions = [c for c in card.history if (c.action, c.status) == ("promote", "live")]
        if not promotions:
            raise SetupError(f"{card.name} was never promoted, so there is nothing to undo.")
        before = promotions[-1].replaces
        restored = bundle_named(bundles, before) if before else None
        _hand_over(bundle, restored, {"action": "rollback", "at": at, "by": by, "reason": reason})
        return restored


@contextmanager
def _changing(models: Path) -> Iterator[tuple[list[Bundle], datetime]]:
    """The bundles, and a time that is after every earlier change, whatever the clocks say."""
    list_bundles(models)  # Or the lock would create a folder that does not exist.
    with FileLock(models / ".lock"):
        bundles = list_bundles(models)
        for bundle in bundles:
            if open_bundle(bundle.folder) != bundle:
                bundle.save_card()  # Finishes a change that crashed between its two cards.
        earlier = (change.at for bundle in bundles for change in bundle.card.history)
        yield bundles, max([datetime.now(UTC), *(at + timedelta(seconds=1) for at in earlier)])


def _hand_over(
    old: Bundle | None, new: Bundle | None, change: dict[str, Any], evaluation: str | None = None
) -> None:
    # The new card comes first and supersedes the old, so that one is live at every moment.
    if new:
        _record(new, "live", **change, replaces=old and old.card.name, evaluation=evaluation)
    if old:
        _record(old, "shadow", **change)


def _record(bundle: Bundle, status: ModelStatus, **change: Any) -> None:
    history = (*bundle.card.history, StatusChange(status=status, **change))
    card = bundle.card.model_copy(update={"status": status, "history": history})
    Bundle(bundle.folder, card).save_card()
