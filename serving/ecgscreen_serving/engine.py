"""Scores ECGs on the CPU with OpenVINO.

Triton's Python backend runs a copy of this file, so it imports nothing else of the project.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Or the import itself phones home.
import openvino

MODEL_FILE = "model.onnx"
INT8_FILE = "int8.onnx"
CHECK_FILE = "check.npz"
MAX_SCORE_CHANGE = 0.005

Floats = NDArray[np.float32]
Ports = dict[str, tuple[str, tuple[int | None, ...]]]
Form = Literal["int8", "bfloat16", "float32"]


class _Recipe(NamedTuple):
    file: str
    floats: str
    capability: str


FORMS: dict[Form, _Recipe] = {  # The fastest first.
    "int8": _Recipe(INT8_FILE, "f32", "INT8"),
    "bfloat16": _Recipe(MODEL_FILE, "bf16", "BF16"),
    "float32": _Recipe(MODEL_FILE, "f32", "FP32"),
}


def cpu_runs(form: Form) -> bool:
    capabilities = openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return FORMS[form].capability in capabilities


def signature(folder: Path) -> tuple[Ports, Ports]:
    """The type and shape of each input and output. None stands for any length."""

    def described(ports: list[Any]) -> Ports:
        return {
            name: (
                port.element_type.get_type_name(),
                tuple(axis.get_length() if axis.is_static else None for axis in port.partial_shape),
            )
            for port in ports
            for name in port.names
        }

    model = openvino.Core().read_model(folder / MODEL_FILE)
    return described(model.inputs), described(model.outputs)


def compiled(onnx: Path | bytes, floats: str = "f32", one_at_a_time: bool = False) -> Any:
    """For a batch of one, whose tensors are the likeliest to stay in the cache."""
    core = openvino.Core()
    model = core.read_model(onnx)
    model.reshape([1, *list(model.input().partial_shape)[1:]])
    _pool_instead_of_reducing(model)
    settings = {
        "INFERENCE_PRECISION_HINT": floats,
        "PERFORMANCE_HINT": "LATENCY" if one_at_a_time else "THROUGHPUT",
        # Several models share the cores, and pinned threads would pile up on the first.
        "ENABLE_CPU_PINNING": False,
    }
    return core.compile_model(model, "CPU", settings)


class Engine:
    """Runs each ECG alone, so that a score never depends on its batch. Not thread safe."""

    def __init__(
        self,
        folder: Path,
        fast_forms: Sequence[Form] = (),
        *,
        checked: bool = True,
        one_at_a_time: bool = False,
    ) -> None:
        """Takes the fastest of `fast_forms` that keeps the check scores here, or else float32.

        `one_at_a_time` spends all cores on one ECG; otherwise each core takes its own.
        """
        for self.form, recipe in FORMS.items():
            exact = self.form == "float32"
            if exact or (self.form in fast_forms and cpu_runs(self.form)):
                self._load(compiled(folder / recipe.file, recipe.floats, one_at_a_time))
                if exact or not checked or self._keeps_scores(folder / CHECK_FILE):
                    return

    def run(self, batch: Floats | Sequence[Floats]) -> dict[str, Floats]:
        """Every output of the model, for a batch of its one input."""
        outputs = {
            name: np.full((len(batch), width), np.nan, np.float32)
            for name, width in self._widths.items()
        }
        for row, given in enumerate(batch):
            self._queue.start_async({0: given[None]}, (outputs, row))
        self._queue.wait_all()
        return outputs

    def score(self, batch: Floats | Sequence[Floats]) -> Floats:
        return self.run(batch)["score"][:, 0]

    def _load(self, model: Any) -> None:
        self._widths = {name: port.shape[1] for port in model.outputs for name in port.names}
        self._queue = openvino.AsyncInferQueue(model)
        self._queue.set_callback(_collect)

    def _keeps_scores(self, file: Path) -> bool:
        with np.load(file) as check:
            changes = self.score(check["microvolts"].astype(np.float32)) - check["score"]
        return bool(np.abs(changes).max() < MAX_SCORE_CHANGE)


def _pool_instead_of_reducing(model: Any) -> None:
    """A mean over time makes OpenVINO transpose the whole tensor first; a pool does not."""
    for node in model.get_ops():
        if node.get_type_name() != "ReduceMean":
            continue
        given = node.input_value(0)
        shape, reduced = list(given.shape), list(node.output(0).shape)
        if len(shape) in (3, 4) and reduced == [*shape[:-1], 1]:
            steps, unpadded = [1] * (len(shape) - 2), [0] * (len(shape) - 2)
            kernel = [*steps[1:], shape[-1]]
            pool = openvino.opset13.avg_pool(given, steps, unpadded, unpadded, kernel, True)
            openvino.utils.replace_node(node, pool)


def _collect(request: Any, place: tuple[dict[str, Floats], int]) -> None:
    outputs, row = place
    for name, values in outputs.items():
        values[row] = request.get_tensor(name).data[0]
