"""The mortality model as ONNX, from the raw parameters to a calibrated score."""

import numpy as np
import onnx
import onnx.parser

from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_serving.card import Calibration
from ecgscreen_training.mortality.svm import FURTHEST_SD, Scaling, Svm

GRAPH = f"""
<ir_version: 9, opset_import: ["" : 13]>
mortality (float[batch, {len(PARAMETERS)}] parameters) => (float[batch, 1] score) {{
    missing = IsNaN(parameters)
    filled = Where(missing, median, parameters)
    centred = Sub(filled, mean)
    scaled = Div(centred, sd)
    limited = Clip(scaled, lowest, highest)
    log_odds = Gemm(limited, weights, bias)
    risk = Sigmoid(log_odds)
    gaps = Cast<to = 1>(missing)
    only_gaps = ReduceMin<axes = [1]>(gaps)
    unmeasured = Cast<to = 9>(only_gaps)
    score = Where(unmeasured, no_score, risk)
}}
"""


def as_onnx(scaling: Scaling, svm: Svm, calibration: Calibration) -> bytes:
    """A row with no parameter at all scores NaN, and not as the median patient."""
    constants = vars(scaling) | {
        "lowest": -FURTHEST_SD,
        "highest": FURTHEST_SD,
        "weights": calibration.slope * svm.weights[:, None],
        "bias": [calibration.slope * svm.bias + calibration.intercept],
        "no_score": np.nan,
    }
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in constants.items()
    )
    onnx.helper.set_model_props(model, {"parameters": " ".join(PARAMETERS)})
    return bytes(model.SerializeToString())
