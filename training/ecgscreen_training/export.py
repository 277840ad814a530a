"""Writes a torch network as a bundle."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
import torch

from ecgscreen.errors import SetupError
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.bundle import Bundle, write_bundle
from ecgscreen_serving.card import Description, FormCheck
from ecgscreen_serving.engine import MODEL_FILE, Engine
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.calibrated import Calibrated
from ecgscreen_training.speed.forms import Trial, fast_forms
from ecgscreen_training.weights import save_weights

EXPORT_CHECK_ECGS = 32
MAX_EXPORT_ERROR = 1e-3
ANY = 2**31


def export_bundle(
    network: Network,
    description: Description,
    models: Path,
    trial: Trial | None = None,
    seen: Seen | None = None,
) -> Bundle:
    """The trial, with torch's scores, checks the export, and makes and checks its fast forms."""
    calibration = description.calibration
    served = Calibrated(network, calibration) if calibration else network

    def fill(folder: Path) -> tuple[FormCheck, ...]:
        _write_onnx(served, folder / MODEL_FILE)
        save_weights(network, folder)
        if seen:
            seen.save(folder)
        if not trial:
            return ()
        _check_export(folder, trial)
        return fast_forms(folder, description, trial)

    return write_bundle(models, description, fill)


def _write_onnx(network: Network, path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 12, SAMPLES),),
            input_names=["microvolts"],
            output_names=list(network.outputs),
            dynamic_shapes=({0: "batch"},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    # The exporter folds batch norms only into small weights.
    onnxscript.optimizer.optimize(program.model, input_size_limit=ANY, output_size_limit=ANY)
    model = program.model_proto
    graph = model.graph
    # The exporter notes source paths, which would leak and make the checksum depend on them.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    onnx.save(model, path)


def _check_export(folder: Path, trial: Trial) -> None:
    rows = trial.spread(EXPORT_CHECK_ECGS)
    error = np.abs(Engine(folder).score(trial.held_out[rows]) - trial.scores[rows]).max()
    if not error < MAX_EXPORT_ERROR:
        raise SetupError(f"The exported model's scores differ from torch's by {error:.2g}.")
