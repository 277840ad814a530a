"""Triton's Python backend, running the embedded engine on the CPU."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from ecgscreen_serving.engine import Engine


class TritonPythonModel:
    def initialize(self, _settings: dict[str, str]) -> None:
        folder = Path(__file__).parent
        card = json.loads((folder / "card.json").read_bytes())
        self._engine = Engine(folder, **json.loads((folder / "engine.json").read_bytes()))
        triton.Logger.log_info(f"{card['model']}-{card['version']}: {self._engine.form}")

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [each.inputs()[0].as_numpy() for each in requests]
        outputs = self._engine.run([row for given in inputs for row in given])
        ends = np.cumsum([len(each) for each in inputs])
        return [
            triton.InferenceResponse(
                [
                    triton.Tensor(name, rows[end - len(given) : end])
                    for name, rows in outputs.items()
                ]
            )
            for given, end in zip(inputs, ends, strict=True)
        ]
