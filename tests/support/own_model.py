"""A small ONNX model of a site's own making."""

import json

import onnx

from tests.support.run import cli

GRAPH = """
<ir_version: 9, opset_import: ["" : 13]>
own (float[{batch}, 12, 5000] {input}) => (float[{batch}, 1] {output}) {{
    size = Abs({input})
    by_lead = ReduceMean<axes = [2], keepdims = 0>(size)
    mean = ReduceMean<axes = [1]>(by_lead)
    scale = Constant<value_float = {scale}>()
    scaled = Div(mean, scale)
    {output} = {last}(scaled)
}}
"""
USUAL = {"batch": "n", "input": "microvolts", "output": "score", "scale": 400.0, "last": "Sigmoid"}


def add_own(folder, models, card=None, status=0, **changes):
    """The new model's name, or the refusal."""
    onnx.save(onnx.parser.parse_model(GRAPH.format(**USUAL | changes)), folder / "own.onnx")
    fields = {"model": "ht", "threshold": 0, "training_data": "None.", "demo": True}
    (folder / "own.json").write_text(json.dumps(fields | (card or {})))
    arguments = [folder / "own.onnx", "--card", folder / "own.json", "--models", models]
    output = cli("models", "add", *arguments, status=status)
    return output if status else output.split()[0]
