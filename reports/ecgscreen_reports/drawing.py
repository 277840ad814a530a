"""Shapes at true size, in millimetres from the top left. Pages and PDFs show the same ones."""

from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

INK, GREY, PALE, WHITE = "#111111", "#666666", "#dddddd", "#ffffff"
BLUE, ORANGE = "#0072b2", "#b84a00"


@dataclass(frozen=True)
class Line:
    """NaN breaks it."""

    x: ArrayLike
    y: ArrayLike
    thickness: float = 0.2
    colour: str = INK
    dashed: bool = False


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str | None = None
    edge: str | None = None
    thickness: float = 0.25
    dashed: bool = False


@dataclass(frozen=True)
class Text:
    x: float
    y: float
    """Of its baseline."""
    text: str
    size: float = 2.5
    bold: bool = False
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = INK


Shape = Line | Box | Text


@dataclass
class Drawing:
    width: float
    height: float
    description: str = ""
    shapes: list[tuple[float, float, Shape]] = field(default_factory=list)
    """Each with its origin, the lowest first."""

    def add(self, *shapes: Shape) -> None:
        self.shapes += [(0, 0, shape) for shape in shapes]

    def place(self, other: "Drawing", left: float, top: float) -> None:
        self.shapes += [(left + x, top + y, shape) for x, y, shape in other.shapes]
