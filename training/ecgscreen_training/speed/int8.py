"""Rewrites the later convolutions of an HT network to multiply bytes.

Sums, gates and the head stay in float32: they cost little, and rounding there would build up.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from ecgscreen.ecg import Samples
from ecgscreen_training.speed.activations import observe
from ecgscreen_training.speed.rounding import round_weights

LARGEST_BYTE = 255
# Cutting a peak off moves a score far more than a coarser step does.
HEADROOM = 1.25
# Of the mean peak, for a channel that hardly woke on the calibration ECGs.
LEAST_PEAK = 0.1


@dataclass(frozen=True)
class _Layer:
    """A convolution over time of many channels. Its input comes from ReLUs, so has no sign."""

    node: NodeProto
    multiplications: int
    result: str | None
    """Its ReLU's output, unless another layer takes that as bytes anyway."""


class Quantiser:
    def __init__(self, onnx_file: Path, calibration: Samples) -> None:
        self._model = onnx.load(onnx_file)
        graph = self._model.graph
        self._constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self._layers = self._find_layers()
        taps = {each.node.input[0]: self._weights(each.node).shape[-1] for each in self._layers}
        results = [each.result for each in self._layers if each.result]
        peaks, self._moments = observe(self._model, calibration, [*taps, *results], taps)
        self._steps = {
            name: np.maximum(peak, LEAST_PEAK * peak.mean() + 1e-9) * (HEADROOM / LARGEST_BYTE)
            for name, peak in peaks.items()
        }

    def onnx_with(self, share: float) -> bytes:
        """At most this share of the multiplications is in bytes.

        It is the last layers': they hold most of the work, and no later ones magnify their errors.
        """
        done = np.cumsum([layer.multiplications for layer in reversed(self._layers)])
        chosen = self._layers[len(done) - int((done <= share * done[-1]).sum()) :]
        convolutions = {layer.node.output[0] for layer in chosen}
        results = {layer.result for layer in chosen}
        builder = _GraphBuilder()
        for node in self._model.graph.node:
            if node.output[0] in convolutions:
                self._add_convolution(builder, node)
            elif node.output[0] in results:
                self._add_relu(builder, node)
            else:
                builder.nodes.append(node)
        return builder.in_place_of(self._model)

    def _weights(self, node: NodeProto) -> NDArray[Any]:
        return self._constants[node.input[1]]

    def _find_layers(self) -> list[_Layer]:
        graph = self._model.graph
        shapes = {
            each.name: [axis.dim_value for axis in each.type.tensor_type.shape.dim]
            for each in onnx.shape_inference.infer_shapes(self._model).graph.value_info
        }
        nodes = [
            node
            for node in graph.node
            if node.op_type == "Conv"
            and min(shapes[node.input[0]][1], shapes[node.input[0]][-1]) > 1
        ]
        taken = {node.input[0] for node in nodes}
        relus = {
            node.input[0]: node.output[0]
            for node in graph.node
            if node.op_type == "Relu" and node.output[0] not in taken
        }
        return [
            _Layer(
                node,
                self._weights(node).size * math.prod(shapes[node.output[0]][2:]),
                relus.get(node.output[0]),
            )
            for node in nodes
        ]

    def _add_convolution(self, builder: "_GraphBuilder", node: NodeProto) -> None:
        given, weights, moments = node.input[0], self._weights(node), self._moments[node.input[0]]
        # A byte convolution wants one step for all its inputs, so theirs go into the weights.
        steps = np.repeat(self._steps[given], weights.shape[-1]).astype(np.float64)
        wanted = weights.reshape(len(weights), -1) * steps
        rounded, weight_steps = round_weights(wanted, moments.covariance / np.outer(steps, steps))
        lost = (wanted - rounded * weight_steps[:, None]) @ (moments.mean / steps)
        counts = builder.add("QuantizeLinear", given, *_by_channel(self._steps[given]), axis=1)
        builder.add(
            "Conv",
            builder.add("DequantizeLinear", counts, np.array(1, np.float32), np.array(0, np.uint8)),
            builder.add(
                "DequantizeLinear",
                rounded.reshape(weights.shape),
                weight_steps.astype(np.float32),
                axis=0,
            ),
            (self._constants[node.input[2]] + lost).astype(np.float32),
            output=node.output[0],
            **{each.name: helper.get_attribute_value(each) for each in node.attribute},
        )

    def _add_relu(self, builder: "_GraphBuilder", node: NodeProto) -> None:
        """So that its convolution writes a quarter as much."""
        steps = _by_channel(self._steps[node.output[0]])
        counts = builder.add("QuantizeLinear", builder.add("Relu", *node.input), *steps, axis=1)
        builder.add("DequantizeLinear", counts, *steps, output=node.output[0], axis=1)


def _by_channel(steps: Samples) -> tuple[Samples, NDArray[np.uint8]]:
    return steps.astype(np.float32), np.zeros(len(steps), np.uint8)


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(
        self, operation: str, *inputs: str | NDArray[Any], output: str = "", **attributes: Any
    ) -> str:
        """Returns the name of its output."""
        output = output or f"int8_tensor_{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"int8_constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name

    def in_place_of(self, model: onnx.ModelProto) -> bytes:
        old, used = model.graph, {name for node in self.nodes for name in node.input}
        constants = [each for each in (*old.initializer, *self._constants) if each.name in used]
        graph = helper.make_graph(self.nodes, old.name, old.input, old.output, constants)
        new = helper.make_model(
            graph, opset_imports=model.opset_import, ir_version=model.ir_version
        )
        serialised: bytes = new.SerializeToString()
        return serialised
