"""Makes a bundle of a site's own ONNX model, once it is seen to keep the contract."""

import shutil
from pathlib import Path

import numpy as np
from pydantic import ConfigDict, Field

from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.base import Frozen
from ecgscreen.simulate.physiology import draw_heart
from ecgscreen.simulate.waveform import simulate_ecg
from ecgscreen_serving.bundle import Bundle, write_bundle
from ecgscreen_serving.card import OWN, Description, Screened
from ecgscreen_serving.engine import MODEL_FILE, Engine, signature

TRIAL_ECGS = 8
MAX_MODEL_BYTES = 2**31  # What one ONNX file can hold.


class OwnCard(Frozen):
    model_config = ConfigDict(extra="forbid")

    model: Screened
    threshold: float = Field(ge=0, le=1)
    training_data: str = Field(min_length=1)
    limits: tuple[str, ...] = ()
    demo: bool = False


def add_own_model(onnx_file: Path, card_file: Path, models: Path) -> Bundle:
    card = parse_stored(OwnCard, card_file.read_bytes(), f"The card {card_file}")
    if onnx_file.stat().st_size > MAX_MODEL_BYTES:
        raise SetupError(f"{onnx_file} is over 2 GiB.")

    def fill(folder: Path) -> None:
        shutil.copyfile(onnx_file, folder / MODEL_FILE)
        try:
            fault = _fault(folder)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            fault = f"it is not one whole ONNX file that OpenVINO can run ({cause})"
        if fault:
            raise SetupError(f"{onnx_file} cannot be served: {fault}.")

    description = Description(**dict(card), size=OWN, threshold_rule="its maker's")
    return write_bundle(models, description, fill)


def _fault(folder: Path) -> str | None:
    inputs, outputs = signature(folder)
    if inputs != {"microvolts": ("f32", (None, 12, 5000))}:
        return f"its one input must be `microvolts`, float32, any batch × 12 × 5000, not {inputs}"
    if outputs.get("score") != ("f32", (None, 1)):
        return f"it must have an output `score`, float32, batch × 1, not {outputs}"
    if any(len(shape) != 2 for _, shape in outputs.values()):
        return "each of its outputs must have two axes"
    rng = np.random.default_rng(0)
    ecgs = [simulate_ecg(rng, draw_heart(rng, "not_ht")).microvolts for _ in range(TRIAL_ECGS)]
    scores = Engine(folder).run(np.stack(ecgs))["score"]
    if not ((scores >= 0) & (scores <= 1)).all():
        return "its scores must be from 0 to 1"
    if np.ptp(scores) == 0:
        return "it gives every ECG the same score; does it expect millivolts?"
    return None
