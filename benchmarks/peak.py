"""The fastest that one core multiplies: wide convolutions, with nothing between them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.timing import side_by_side
from ecgscreen_serving.engine import compiled

WIDTH, POSITIONS, LAYERS = 512, 768, 12


def multiplications_a_second(in_bytes: bool) -> float:
    rng, shape = np.random.default_rng(0), [1, WIDTH, 1, POSITIONS]
    constants = [
        numpy_helper.from_array(rng.integers(-63, 64, (WIDTH, WIDTH, 1, 1), np.int8), "counts"),
        numpy_helper.from_array(np.array(1e-3, np.float32), "step"),
        numpy_helper.from_array(np.array(0, np.uint8), "zero"),
    ]
    nodes, last = [helper.make_node("DequantizeLinear", ["counts", "step"], ["weights"])], "x"

    def add(operation: str, *others: str) -> None:
        nonlocal last
        nodes.append(helper.make_node(operation, [last, *others], [last := f"x{len(nodes)}"]))

    for _ in range(LAYERS):
        if in_bytes:
            add("QuantizeLinear", "step", "zero")
            add("DequantizeLinear", "step", "zero")
        add("Conv", "weights")
        add("Relu")
    ports = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, shape)] for n in ("x", last))
    graph = helper.make_graph(nodes, "peak", next(ports), next(ports), constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    request = compiled(model.SerializeToString()).create_infer_request()
    given = rng.random(shape, np.float32)
    (seconds,) = side_by_side(lambda: request.infer({0: given}), rounds=20)
    return LAYERS * WIDTH * WIDTH * POSITIONS / seconds
