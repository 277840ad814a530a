"""Finds the very model that raised an alert."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ecgscreen.errors import SetupError
from ecgscreen.events.outputs import Alert
from ecgscreen_reports.evidence.occlusion import Network
from ecgscreen_serving.bundle import DEMO_BUNDLES, Bundle, open_bundle, stored_cards
from ecgscreen_serving.card import Card
from ecgscreen_serving.engine import Engine
from ecgscreen_serving.evidence import evidence_of


def _raised(card: Card, alert: Alert) -> bool:
    return (card.model, card.version, card.demo) == (alert.model, alert.model_version, alert.test)


@dataclass
class Model:
    bundle: Bundle

    @cached_property
    def network(self) -> Network:
        """In float32: the rounding of a fast form is as large as a small effect."""
        return Engine(self.bundle.folder).run

    def evaluation(self) -> list[str]:
        """Empty where the bundle has none."""
        try:
            found = evidence_of(self.bundle)
        except SetupError:
            return ["Its evaluation cannot be read."]
        if found is None:
            return []
        cautions = (f"Caution: {each}." for each in found.objections(self.bundle.card))
        return [*found.lines(), *cautions]


class Models:
    def __init__(self, folder: Path | None, cards: Sequence[Card] = ()) -> None:
        """`cards` are those of the run, if it kept them."""
        self._folders = [*filter(None, [folder]), DEMO_BUNDLES]
        self._cards = cards
        self._found: list[Model] = []

    def card_of(self, alert: Alert) -> Card | None:
        if model := self.behind(alert):
            return model.bundle.card
        return self._kept_card(alert)

    def behind(self, alert: Alert) -> Model | None:
        for model in self._found:
            if _raised(model.bundle.card, alert):
                return model
        kept = self._kept_card(alert)
        for bundle in self._bundles(alert.model_version):
            if _raised(bundle.card, alert) and (kept or bundle.card).sha256 == bundle.card.sha256:
                self._found.append(Model(bundle))
                return self._found[-1]
        return None

    def _kept_card(self, alert: Alert) -> Card | None:
        return next((card for card in self._cards if _raised(card, alert)), None)

    def _bundles(self, version: str) -> Iterator[Bundle]:
        """Opening one checks its weights against its card."""
        for models in filter(Path.is_dir, self._folders):
            for folder, card_json in stored_cards(models).items():
                if version.encode() in card_json:
                    with suppress(SetupError):
                        yield open_bundle(folder, card_json)
