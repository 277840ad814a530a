"""A bundle is a folder with a card, an ONNX model and, where needed, its check ECGs."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ecgscreen.errors import SetupError, explain
from ecgscreen_serving.card import Card
from ecgscreen_serving.engine import CHECK_FILE, MODEL_FILE

CARD_FILE = "card.json"
DEMO_BUNDLES = Path(__file__).parent / "demo_bundles"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    card: Card


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_bundle(folder: Path) -> Bundle:
    try:
        card = Card.model_validate_json((folder / CARD_FILE).read_text("utf-8-sig"))
        found = checksum(folder / MODEL_FILE)
    except ValidationError as error:
        raise SetupError(f"The card in {folder} is invalid: {explain(error)}.") from None
    except (OSError, UnicodeError) as error:
        raise SetupError(f"The bundle {folder} cannot be read: {error}") from None
    if found != card.sha256:
        raise SetupError(f"{folder / MODEL_FILE} does not match the checksum on its card.")
    if card.reduced_precision == "checked" and not (folder / CHECK_FILE).is_file():
        raise SetupError(f"The bundle {folder} has lost its {CHECK_FILE}.")
    return Bundle(folder, card)


def list_bundles(models: Path) -> list[Bundle]:
    """The bundles in a folder, which may itself be one."""
    if not models.is_dir():
        raise SetupError(f"The models folder {models} does not exist.")
    cards = [*models.glob(CARD_FILE), *sorted(models.glob(f"[!.]*/{CARD_FILE}"))]
    return [open_bundle(card.parent) for card in cards]


def bundles_to_run(models: Path | None, demo: bool) -> list[Bundle]:
    if models is None and not demo:
        raise SetupError("Give --models DIR, or --demo for the demo models.")
    found = list_bundles(models or DEMO_BUNDLES)
    if not found:
        raise SetupError(f"There is no model bundle in {models}.")
    bundles = [bundle for bundle in found if demo or not bundle.card.demo]
    if not bundles:
        raise SetupError(f"{models} holds only demo models, which run only under --demo.")
    for bundle in found:
        if bundle not in bundles:
            log.warning("%s is a demo model and does not run without --demo.", bundle.card.name)
    live = Counter((b.card.model, b.card.demo) for b in bundles if b.card.status == "live")
    for (model, _), count in live.items():
        if count > 1:
            raise SetupError(f"{models} holds {count} live {model} models; only one may be live.")
    return bundles
