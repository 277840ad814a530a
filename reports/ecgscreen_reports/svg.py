"""A drawing as SVG. Written here, as matplotlib's takes five times the bytes for a tracing."""

import numpy as np
from lxml import etree

from ecgscreen_reports.drawing import Box, Drawing, Line, Shape, Text
from ecgscreen_reports.text import spelt_out

UNITS_PER_MM = 100
NAMESPACE = "http://www.w3.org/2000/svg"


def as_svg(drawing: Drawing) -> str:
    root = etree.Element(
        "svg",
        {
            "xmlns": NAMESPACE,
            "width": f"{drawing.width:g}mm",
            "height": f"{drawing.height:g}mm",
            "viewBox": f"0 0 {_units(drawing.width)} {_units(drawing.height)}",
            "role": "img",
            "aria-label": spelt_out(drawing.description),
            "font-family": "DejaVu Sans, Verdana, sans-serif",
            "stroke-linejoin": "round",
        },
    )
    for left, top, shape in drawing.shapes:
        root.append(_element(shape, left, top))
    return etree.tostring(root, encoding="unicode")


def _units(mm: float) -> str:
    return str(round(mm * UNITS_PER_MM))


def _stroke(colour: str | None, shape: Line | Box) -> dict[str, str]:
    dashes = f"{_units(4 * shape.thickness)} {_units(2 * shape.thickness)}"
    stroke = {"stroke": colour or "none", "stroke-width": _units(shape.thickness)}
    return stroke | ({"stroke-dasharray": dashes} if shape.dashed else {})


def _element(shape: Shape, left: float, top: float) -> etree._Element:
    if isinstance(shape, Line):
        outline = {"d": _path(shape, left, top), "fill": "none"}
        return etree.Element("path", outline | _stroke(shape.colour, shape))
    place = {"x": _units(left + shape.x), "y": _units(top + shape.y)}
    if isinstance(shape, Text):
        style = {"font-size": _units(shape.size), "fill": shape.colour, "text-anchor": shape.anchor}
        text = etree.Element(
            "text", place | style | ({"font-weight": "bold"} if shape.bold else {})
        )
        text.text = spelt_out(shape.text)
        return text
    size = {"width": _units(shape.width), "height": _units(shape.height)}
    paint = {"fill": shape.fill or "none"} | _stroke(shape.edge, shape)
    return etree.Element("rect", place | size | paint)


def _path(line: Line, left: float, top: float) -> str:
    """In steps between rounded points, so that it is short and no error adds up."""
    points = np.rint((np.column_stack([line.x, line.y]) + np.array([left, top])) * UNITS_PER_MM)
    edges = np.flatnonzero(np.diff(np.isfinite(points).all(axis=1), prepend=False, append=False))
    parts = []
    for start, end in zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True):
        if end - start > 1:
            run = points[start:end].astype(int)
            steps = " ".join(map(str, (run[1:] - run[:-1]).ravel().tolist()))
            parts.append(f"M{run[0, 0]} {run[0, 1]}l{steps}")
    return "".join(parts).replace(" -", "-")
