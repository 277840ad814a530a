"""Scores ECGs on the CPU with OpenVINO.

Triton's Python backend runs a copy of this file, so it imports nothing else of the project.
"""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Or the import itself phones home.
import openvino

MODEL_FILE = "model.onnx"
CHECK_FILE = "check.npz"
MAX_SCORE_CHANGE = 0.005
MIN_SCORE_SD = 0.05

Floats = NDArray[np.float32]
Ports = dict[str, tuple[str, tuple[int | None, ...]]]
ReducedPrecision = Literal["never", "checked", "unchecked"]


def cpu_has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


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


class Engine:
    """Runs each ECG alone, so that a score never depends on its batch. Not thread safe."""

    def __init__(
        self, folder: Path, reduced: ReducedPrecision, one_at_a_time: bool = False
    ) -> None:
        """`one_at_a_time` spends all cores on one ECG; otherwise each core takes its own."""
        self._folder = folder
        self._hint = "LATENCY" if one_at_a_time else "THROUGHPUT"
        self.precision = "float32"
        if reduced != "never" and cpu_has_bfloat16():
            self._compile("bf16")
            if reduced == "unchecked" or self._passes_check():
                self.precision = f"bfloat16 ({reduced})"
                return
        self._compile("f32")

    def run(self, batch: Floats) -> dict[str, Floats]:
        """Every output of the model, for a batch of its one input."""
        outputs = {
            name: np.full((len(batch), width), np.nan, np.float32)
            for name, width in self._widths.items()
        }
        for row in range(len(batch)):
            self._queue.start_async({0: batch[row : row + 1]}, (outputs, row))
        self._queue.wait_all()
        return outputs

    def _compile(self, precision: str) -> None:
        core = openvino.Core()
        model = core.read_model(self._folder / MODEL_FILE)
        model.reshape([1, *list(model.input().partial_shape)[1:]])
        _pool_instead_of_reducing(model)
        settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": self._hint,
            # Several models share the cores, and pinned threads would pile up on the first.
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(model, "CPU", settings)
        self._widths = {name: port.shape[1] for port in compiled.outputs for name in port.names}
        self._queue = openvino.AsyncInferQueue(compiled)
        self._queue.set_callback(_collect)

    def _passes_check(self) -> bool:
        with np.load(self._folder / CHECK_FILE) as check:
            microvolts, expected = check["microvolts"].astype(np.float32), check["score"]
        # Scores that barely vary would agree in any precision, and so prove nothing.
        if not expected.std() >= MIN_SCORE_SD:
            return False
        return bool(np.abs(self.run(microvolts)["score"][:, 0] - expected).max() < MAX_SCORE_CHANGE)


def _pool_instead_of_reducing(model: Any) -> None:
    """A mean over time makes OpenVINO transpose the whole tensor first; a pool does not."""
    for node in model.get_ops():
        if node.get_type_name() != "ReduceMean":
            continue
        given = node.input_value(0)
        shape, reduced = list(given.shape), list(node.output(0).shape)
        if len(shape) == 3 and reduced == [*shape[:2], 1]:
            pool = openvino.opset13.avg_pool(given, [1], [0], [0], shape[2:], exclude_pad=True)
            openvino.utils.replace_node(node, pool)


def _collect(request: Any, place: tuple[dict[str, Floats], int]) -> None:
    outputs, row = place
    for name, values in outputs.items():
        values[row] = request.get_tensor(name).data[0]
