"""Writes a torch network as a bundle."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.bundle import CARD_FILE, Bundle, checksum, open_bundle
from ecgscreen_serving.card import Card, Description
from ecgscreen_serving.engine import CHECK_FILE, MODEL_FILE
from ecgscreen_training.loop import predict
from ecgscreen_training.networks.base import Network

WEIGHTS_FILE = "weights.npz"
CHECK_ECGS = 32


def export_bundle(
    network: Network, description: Description, models: Path, held_out: NDArray[Any] | None = None
) -> Bundle:
    """`held_out` ECGs supply the check of a reduced precision. A bundle is never overwritten."""
    models.mkdir(parents=True, exist_ok=True)
    # Built aside and renamed, so that a crash leaves no half bundle.
    with tempfile.TemporaryDirectory(dir=models, prefix=".") as scratch:
        folder = Path(scratch, "bundle")
        folder.mkdir()
        _write_onnx(network, folder / MODEL_FILE)
        weights: dict[str, Any] = {name: t.numpy() for name, t in network.state_dict().items()}
        np.savez(folder / WEIGHTS_FILE, **weights)
        if held_out is not None:
            _write_check(network, held_out, folder / CHECK_FILE)
        sha256 = checksum(folder / MODEL_FILE)
        card = Card(**dict(description), version=f"{description.size}-{sha256[:8]}", sha256=sha256)
        (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", "utf-8")
        if not (models / card.name).exists():
            folder.rename(models / card.name)
    return open_bundle(models / card.name)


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


def _write_check(network: Network, held_out: NDArray[Any], path: Path) -> None:
    """ECGs from the lowest score to the highest."""
    ranked = np.argsort(predict(network, held_out))
    rows = ranked[np.linspace(0, len(ranked) - 1, min(CHECK_ECGS, len(ranked))).astype(int)]
    microvolts = np.rint(held_out[rows]).clip(-(2**15), 2**15 - 1).astype(np.int16)
    np.savez_compressed(path, microvolts=microvolts, score=predict(network, microvolts))
