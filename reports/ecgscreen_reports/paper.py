"""Drawings as PDF and PNG at true size, and the fitting of text to a width."""

import io
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from ecgscreen_reports.drawing import Box, Drawing, Line, Text
from ecgscreen_reports.text import spelt_out

# A4, landscape. What is drawn on it also fits on US Letter.
PAGE_WIDTH, PAGE_HEIGHT = 297, 210
MM_PER_INCH = 25.4
POINTS_PER_MM = 72 / MM_PER_INCH
PIXELS_PER_MM = 10
LINE_SPACING = 1.3
STYLE: dict[Any, Any] = {
    "path.simplify": False,
    "path.snap": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
_MEASURING_SIZE = 100
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}


def _font_file(bold: bool) -> Path:
    return Path(matplotlib.get_data_path(), f"fonts/ttf/DejaVuSans{'-Bold' * bold}.ttf")


@cache
def _font(bold: bool) -> FT2Font:
    font = FT2Font(str(_font_file(bold)))
    font.set_size(_MEASURING_SIZE, 72)
    return font


def _printed(text: str, bold: bool) -> str:
    """Letters that the font lacks would all look alike."""
    return spelt_out(spelt_out(text), lambda each: _font(bold).get_char_index(ord(each)) > 0)


@cache
def _advance(character: str, bold: bool) -> float:
    """In ems."""
    font = _font(bold)
    glyphs = (font.load_char(ord(each), LoadFlags.NO_HINTING) for each in _printed(character, bold))
    return sum(glyph.linearHoriAdvance for glyph in glyphs) / 2**16 / _MEASURING_SIZE


def wrapped(text: str, width: float, size: float, bold: bool = False) -> Iterator[str]:
    """A word is broken only if it is wider than a line."""
    start, used, space = 0, 0.0, -1
    advances = [size * _advance(character, bold) for character in text]
    for at, character in enumerate(text):
        space = at if character == " " else space
        used += advances[at]
        if used > width and at > start:
            end, after = (space, space + 1) if space > start else (at, at)
            yield text[start:end]
            start, used = after, sum(advances[after : at + 1])
    yield text[start:]


def paragraph(text: str, width: float, size: float = 2.5, bold: bool = False) -> Drawing:
    lines = list(wrapped(text, width, size, bold))
    pitch = LINE_SPACING * size
    drawing = Drawing(width, pitch * len(lines))
    drawing.add(*(Text(0, size + pitch * n, line, size, bold) for n, line in enumerate(lines)))
    return drawing


def stacked(parts: Sequence[Drawing], gap: float = 0) -> Drawing:
    stack = Drawing(max(part.width for part in parts), 0)
    for part in parts:
        stack.place(part, 0, stack.height)
        stack.height += part.height + gap
    return stack


def as_pdf(pages: Sequence[Drawing]) -> bytes:
    from matplotlib.backends.backend_pdf import PdfPages

    about = {"Title": spelt_out(pages[0].description), "Creator": "ecgscreen", "CreationDate": None}
    with matplotlib.rc_context(_settings()), PdfPages(file := io.BytesIO(), metadata=about) as pdf:
        for page in pages:
            pdf.savefig(_figure(page))
    return file.getvalue()


def as_png(drawing: Drawing) -> bytes:
    with matplotlib.rc_context(_settings()):
        _figure(drawing).savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def _settings() -> dict[Any, Any]:
    """A user's matplotlibrc could crop or scale the page."""
    defaults = {name: to for name, to in matplotlib.rcParamsDefault.items() if name != "backend"}
    return defaults | STYLE


def _figure(drawing: Drawing) -> Figure:
    inches = drawing.width / MM_PER_INCH, drawing.height / MM_PER_INCH
    figure = Figure(inches, dpi=PIXELS_PER_MM * MM_PER_INCH)
    to_inches = Affine2D().translate(0, -drawing.height).scale(1 / MM_PER_INCH, -1 / MM_PER_INCH)
    in_mm = to_inches + figure.dpi_scale_trans
    for layer, (left, top, shape) in enumerate(drawing.shapes):
        x: Any = np.add(left, shape.x)
        y: Any = np.add(top, shape.y)
        style: dict[str, Any] = {"transform": in_mm, "zorder": layer}
        if not isinstance(shape, Text):
            style["linewidth"] = shape.thickness * POINTS_PER_MM
            style["linestyle"] = (0, (4, 2)) if shape.dashed else "-"
        match shape:
            case Line():
                figure.add_artist(Line2D(x, y, color=shape.colour, solid_capstyle="butt", **style))
            case Box():
                style |= {"facecolor": shape.fill or "none", "edgecolor": shape.edge or "none"}
                figure.add_artist(Rectangle((x, y), shape.width, shape.height, **style))
            case Text():
                font = FontProperties(fname=_font_file(shape.bold), size=shape.size * POINTS_PER_MM)
                style |= {"color": shape.colour, "ha": _ALIGNMENT[shape.anchor]}
                figure.text(x, y, _printed(shape.text, shape.bold), fontproperties=font, **style)
    return figure
