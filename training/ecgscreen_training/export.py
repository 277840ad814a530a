"""Writes a torch network as a bundle."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from ecgscreen.ecg import Samples
from ecgscreen.errors import SetupError
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.bundle import Bundle, write_bundle
from ecgscreen_serving.card import Description
from ecgscreen_serving.engine import CHECK_FILE, MODEL_FILE, Engine
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.loop import predict
from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.calibrated import Calibrated
from ecgscreen_training.weights import save_weights

CHECK_ECGS = 32
MAX_EXPORT_ERROR = 1e-3


def export_bundle(
    network: Network,
    description: Description,
    models: Path,
    held_out: NDArray[Any] | None = None,
    seen: Seen | None = None,
) -> Bundle:
    """`held_out` ECGs check the export, and later a reduced precision."""
    calibration = description.calibration
    served = Calibrated(network, calibration) if calibration else network

    def fill(folder: Path) -> None:
        _write_onnx(served, folder / MODEL_FILE)
        save_weights(network, folder)
        if seen:
            seen.save(folder)
        if held_out is not None:
            microvolts, scores = _checked_sample(served, held_out, folder)
            if description.reduced_precision == "checked":
                np.savez_compressed(folder / CHECK_FILE, microvolts=microvolts, score=scores)

    return write_bundle(models, description, fill)


def spread_over(scores: NDArray[Any]) -> NDArray[np.intp]:
    """The rows of some scores, from the lowest to the highest."""
    ranks = np.linspace(0, len(scores) - 1, min(CHECK_ECGS, len(scores))).astype(int)
    return np.argsort(scores).take(ranks)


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


def _checked_sample(
    network: Network, held_out: NDArray[Any], folder: Path
) -> tuple[NDArray[np.int16], Samples]:
    rows = spread_over(predict(network, held_out))
    microvolts = np.rint(held_out[rows]).clip(-(2**15), 2**15 - 1).astype(np.int16)
    scores = predict(network, microvolts)
    exported = Engine(folder, "never").run(microvolts.astype(np.float32))["score"][:, 0]
    if not (error := np.abs(exported - scores).max()) < MAX_EXPORT_ERROR:
        raise SetupError(f"The exported model's scores differ from torch's by {error:.2g}.")
    return microvolts, scores
