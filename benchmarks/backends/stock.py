"""The baseline for Triton's Python backend: stock ONNX Runtime, in float32."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, _settings: dict[str, str]) -> None:
        options = onnxruntime.SessionOptions()
        # Left alone it takes every core of the machine, and spins on those that others need.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(Path(__file__).parent / "model.onnx", options)

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._answer(each.inputs()[0].as_numpy()) for each in requests]

    def _answer(self, batch: Any) -> Any:
        scores = [self._session.run(["score"], {"microvolts": ecg[None]})[0] for ecg in batch]
        return triton.InferenceResponse([triton.Tensor("score", np.concatenate(scores))])
