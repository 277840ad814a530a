"""Follows the models folder, so that a promotion or a rollback needs no restart."""

import asyncio
import logging
from dataclasses import dataclass
from pathlib import Path

from ecgscreen.errors import SetupError
from ecgscreen_serving.bundle import bundles_to_run, stored_cards
from ecgscreen_serving.triton_client import TritonScorer, TritonUnavailableError
from ecgscreen_stream import tally

INTERVAL_S = 2

log = logging.getLogger(__name__)


@dataclass
class ModelWatch:
    models: Path
    demo: bool
    triton: TritonScorer
    _followed: dict[Path, bytes] | None = None
    _complaint: str | None = None

    async def forever(self) -> None:
        while True:
            try:
                await self._follow()
                self._complaint = None
            except (SetupError, OSError, TritonUnavailableError) as error:
                if str(error) != self._complaint:
                    log.warning("Keeping the present models, since: %s", error)
                self._complaint = str(error)
            tally.show_models(self.triton.cards, stale=self._complaint is not None)
            await asyncio.sleep(INTERVAL_S)

    async def _follow(self) -> None:
        """Changes over only once Triton can answer, so that alerts never pause."""
        stored = await asyncio.to_thread(stored_cards, self.models)
        if stored == self._followed:
            return
        bundles = await asyncio.to_thread(bundles_to_run, self.models, self.demo)
        cards = [bundle.card for bundle in bundles]
        if cards != self.triton.cards:
            await self.triton.change_to(cards)
            log.info("Scoring with %s.", ", ".join(f"{c.name} ({c.status})" for c in cards))
        self._followed = stored
