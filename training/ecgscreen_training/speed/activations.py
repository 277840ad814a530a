"""What the tensors inside a network hold, on some ECGs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from tqdm import tqdm

from ecgscreen.ecg import Samples
from ecgscreen_serving.engine import compiled
from ecgscreen_training.speed.rounding import Doubles

# Neighbours in time are much alike, and all of them would cost thrice the network's own time.
TIME_STEP = 5


@dataclass
class Moments:
    """Of the values under a convolution's kernel, by channel and then by tap."""

    count: int = 0
    sums: Doubles | float = 0.0
    products: Doubles | float = 0.0

    def add(self, tensor: Samples, taps: int, first: int) -> None:
        windows = sliding_window_view(np.moveaxis(tensor, 1, -1), taps, axis=-2)
        chosen = windows[..., first % min(TIME_STEP, windows.shape[-3]) :: TIME_STEP, :, :]
        rows = chosen.reshape(-1, tensor.shape[1] * taps)
        self.count += len(rows)
        self.sums = self.sums + rows.sum(axis=0, dtype=np.float64)
        self.products = self.products + (rows.T @ rows).astype(np.float64)

    @property
    def mean(self) -> Doubles:
        return np.asarray(self.sums / self.count)

    @property
    def covariance(self) -> Doubles:
        return np.asarray(self.products / self.count - np.outer(self.mean, self.mean))


def observe(
    model: onnx.ModelProto, ecgs: Samples, ranged: Collection[str], taps: Mapping[str, int]
) -> tuple[dict[str, Samples], dict[str, Moments]]:
    """Each channel's peak in the `ranged` tensors, and the moments of those in `taps`."""
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    opened.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, ranged))
    request = compiled(opened.SerializeToString(), one_at_a_time=True).create_infer_request()
    peaks: dict[str, Samples] = {}
    moments = {name: Moments() for name in taps}
    for number, ecg in enumerate(tqdm(ecgs, "Calibrating int8", unit="ECG", delay=2, leave=False)):
        request.infer({0: ecg[None]}, share_outputs=True)
        for name in ranged:
            tensor = request.get_tensor(name).data
            peak = tensor.max(axis=(0, *range(2, tensor.ndim)))
            peaks[name] = np.maximum(peak, peaks.get(name, peak))
            if name in taps:
                moments[name].add(tensor, taps[name], number)
    return peaks, moments
