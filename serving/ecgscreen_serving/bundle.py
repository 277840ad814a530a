"""A bundle is a folder with a card, an ONNX model and, where needed, its check ECGs."""

import hashlib
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.base import derive_id
from ecgscreen.files import write_whole
from ecgscreen_serving.card import Card, Description, FastForm, FormCheck, computation_id
from ecgscreen_serving.engine import CHECK_FILE, FORMS, MODEL_FILE, Engine

CARD_FILE = "card.json"
DEMO_BUNDLES = Path(__file__).parent / "demo_bundles"
MIN_SCORE_SD = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    card: Card

    @property
    def engine_options(self) -> dict[str, Any]:
        """For an `Engine` that gives the served scores, here or in Triton."""
        return {
            "fast_forms": self._fast_forms(),
            "checked": self.card.reduced_precision == "checked",
        }

    def engine(self, one_at_a_time: bool = False) -> Engine:
        return Engine(self.folder, one_at_a_time=one_at_a_time, **self.engine_options)

    def _fast_forms(self) -> list[FastForm]:
        card = self.card
        if card.reduced_precision == "never":
            return []
        if card.form_checks:
            return [check.form for check in card.form_checks if check.used]
        if card.reduced_precision == "unchecked":
            return ["bfloat16"]
        # With only its few check ECGs to go by: scores that barely vary would prove nothing.
        with np.load(self.folder / CHECK_FILE) as check:
            return ["bfloat16"] if check["score"].std() >= MIN_SCORE_SD else []

    def save_card(self) -> None:
        write_whole(self.folder / CARD_FILE, self.card.model_dump_json(indent=2).encode() + b"\n")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_bundle(
    models: Path, description: Description, fill: Callable[[Path], tuple[FormCheck, ...] | None]
) -> Bundle:
    """`fill` writes all but the card, and tells of fast forms. A bundle is never overwritten."""
    models.mkdir(parents=True, exist_ok=True)
    # Built aside and renamed, so that neither a crash nor a worker finds half a bundle.
    with tempfile.TemporaryDirectory(dir=models, prefix=".") as scratch:
        folder = Path(scratch, "bundle")
        folder.mkdir()
        checks = fill(folder) or ()
        sha256 = checksum(folder / MODEL_FILE)
        mark = computation_id(sha256, checks)
        if description.threshold_rule:
            # The same weights under a site's other threshold raise other alerts.
            mark = derive_id(mark, description.threshold)
        version = f"{description.size}-{mark[:8]}"
        card = Card(**dict(description), version=version, sha256=sha256, form_checks=checks)
        Bundle(folder, card).save_card()
        if not (models / card.name).exists():
            folder.rename(models / card.name)
    return open_bundle(models / card.name)


def open_bundle(folder: Path, card_json: bytes | None = None) -> Bundle:
    try:
        card_json = card_json or (folder / CARD_FILE).read_bytes()
        card = parse_stored(Card, card_json, f"The card in {folder}")
        own_files = {FORMS[c.form].file: c.sha256 for c in card.form_checks if c.sha256}
        for name, sha256 in ({MODEL_FILE: card.sha256} | own_files).items():
            if checksum(folder / name) != sha256:
                raise SetupError(f"{folder / name} does not match the checksum on its card.")
    except OSError as error:
        raise SetupError(f"The bundle {folder} cannot be read: {error}") from None
    if card.reduced_precision == "checked" and not (folder / CHECK_FILE).is_file():
        raise SetupError(f"The bundle {folder} has lost its {CHECK_FILE}.")
    return Bundle(folder, card)


def stored_cards(models: Path) -> dict[Path, bytes]:
    """As they all were at one moment, though a promotion changes two."""

    def read() -> dict[Path, bytes]:
        files = [*models.glob(CARD_FILE), *sorted(models.glob(f"[!.]*/{CARD_FILE}"))]
        return {file.parent: file.read_bytes() for file in files}

    if not models.is_dir():
        raise SetupError(f"The models folder {models} does not exist.")
    cards = read()
    while (again := read()) != cards:
        cards = again
    return cards


def list_bundles(models: Path, to_run: bool = False) -> list[Bundle]:
    """The bundles in a folder, which may itself be one."""
    bundles = []
    for folder, card_json in stored_cards(models).items():
        try:
            bundles.append(open_bundle(folder, card_json))
        except SetupError as error:
            if not (to_run and folder.name.startswith("mortality-")):
                raise
            log.warning("Screening goes on without a mortality model. %s", error)
    return [
        replace(bundle, card=bundle.card.model_copy(update={"status": "shadow"}))
        if any(other.card.supersedes(bundle.card) for other in bundles)
        else bundle
        for bundle in bundles
    ]


def bundle_named(bundles: Sequence[Bundle], name: str) -> Bundle:
    for bundle in bundles:
        if name in (bundle.card.name, bundle.card.version):
            return bundle
    known = ", ".join(bundle.card.name for bundle in bundles) or "none"
    raise SetupError(f"There is no model {name}. The models are: {known}.")


def live_beside(bundles: Sequence[Bundle], card: Card) -> Bundle | None:
    """The live model that this one would replace."""
    alike = (each for each in bundles if each.card.slot == card.slot)
    return next((each for each in alike if each.card.status == "live"), None)


def bundles_to_run(models: Path | None, demo: bool) -> list[Bundle]:
    if models is None and not demo:
        raise SetupError("Give --models DIR, or --demo for the demo models.")
    found = list_bundles(models or DEMO_BUNDLES, to_run=True)
    if not found:
        raise SetupError(f"There is no model bundle in {models}.")
    bundles = [bundle for bundle in found if demo or not bundle.card.demo]
    if not bundles:
        raise SetupError(f"{models} holds only demo models, which run only under --demo.")
    for bundle in found:
        if bundle not in bundles:
            log.warning("%s is a demo model and does not run without --demo.", bundle.card.name)
    live = Counter(bundle.card.slot for bundle in bundles if bundle.card.status == "live")
    for (model, _), count in live.items():
        if count > 1:
            raise SetupError(f"{models} holds {count} live {model} models; only one may be live.")
    return bundles
