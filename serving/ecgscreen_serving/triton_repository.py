"""Builds Triton's model repository from bundles."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ecgscreen.errors import SetupError
from ecgscreen_serving import engine
from ecgscreen_serving.bundle import CARD_FILE, Bundle
from ecgscreen_serving.packaged import packaged

Device = Literal["cpu", "gpu", "tensorrt"]


def build_repository(bundles: Sequence[Bundle], out: Path, device: Device) -> None:
    """Each bundle becomes a version of its model. Versions that are already there stay."""
    templates = packaged("triton_models")
    for bundle in bundles:
        card = bundle.card
        config = templates / card.model / f"{device}.pbtxt"
        if not config.is_file():
            raise SetupError(f"There is no Triton configuration for {card.model} models.")
        version = out / card.model / card.triton_version
        version.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(config, version.parent / "config.pbtxt")
        for name in (CARD_FILE, engine.MODEL_FILE, engine.CHECK_FILE):
            if (bundle.folder / name).is_file():
                shutil.copyfile(bundle.folder / name, version / name)
        if device == "cpu":
            shutil.copyfile(templates / "model.py", version / "model.py")
            package = version / "ecgscreen_serving"
            package.mkdir(exist_ok=True)
            (package / "__init__.py").touch()
            shutil.copyfile(engine.__file__, package / "engine.py")
