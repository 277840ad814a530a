"""Builds Triton's model repository from bundles."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ecgscreen.errors import SetupError
from ecgscreen_serving import engine
from ecgscreen_serving.bundle import CARD_FILE, Bundle
from ecgscreen_serving.card import OWN, Card
from ecgscreen_serving.packaged import packaged

Device = Literal["cpu", "gpu", "tensorrt"]
SCORE_ONLY = "pd"  # Its configuration asks for no other output.


def version_folder(repository: Path, card: Card) -> Path:
    return repository / card.triton_model / card.triton_version


def build_repository(bundles: Sequence[Bundle], out: Path, device: Device) -> None:
    """Each bundle becomes a version of its model. Versions that are already there stay."""
    templates = packaged("triton_models")
    for bundle in bundles:
        card = bundle.card
        template = SCORE_ONLY if card.size == OWN else card.model
        config = templates / template / f"{device}.pbtxt"
        if not config.is_file():
            raise SetupError(f"There is no Triton configuration for {card.model} models.")
        version = version_folder(out, card)
        version.mkdir(parents=True, exist_ok=True)
        named = config.read_text().replace(f'name: "{template}"', f'name: "{card.triton_model}"', 1)
        (version.parent / "config.pbtxt").write_text(named)
        for name in (CARD_FILE, engine.MODEL_FILE, engine.INT8_FILE, engine.CHECK_FILE):
            if (bundle.folder / name).is_file():
                shutil.copyfile(bundle.folder / name, version / name)
        if device == "cpu":
            shutil.copyfile(templates / "model.py", version / "model.py")
            (version / "engine.json").write_text(json.dumps(bundle.engine_options))
            package = version / "ecgscreen_serving"
            package.mkdir(exist_ok=True)
            (package / "__init__.py").touch()
            shutil.copyfile(engine.__file__, package / "engine.py")
