"""For Triton's Python backend: takes in every ECG, and runs no network."""

from typing import Any

import numpy as np
import triton_python_backend_utils as triton


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        batches = (each.inputs()[0].as_numpy() for each in requests)
        scores = (np.zeros((len(batch), 1), np.float32) for batch in batches)
        return [triton.InferenceResponse([triton.Tensor("score", each)]) for each in scores]
