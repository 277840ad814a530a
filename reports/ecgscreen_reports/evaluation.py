"""An evaluation as one page that loads nothing from outside."""

import base64
import warnings
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ecgscreen_reports import plots

NOTHING = "\N{EN DASH}"


def _formatted(pattern: str, scale: float = 1) -> Any:
    return lambda value: NOTHING if value is None else pattern.format(scale * value)


def _data_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _groups_with_auc(figures: Mapping[str, Any]) -> dict[str, Any]:
    subgroups = {f"{each['trait']}: {each['level']}": each for each in figures["subgroups"]}
    groups = figures["kinds"] | subgroups
    return {name: group for name, group in groups.items() if group["auc"] is not None}


def evaluation_page(metrics: Mapping[str, Any]) -> str:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "number": _formatted("{:.3f}"),
        "ratio": _formatted("{:.2f}"),
        "percent": _formatted("{:.1f}\N{NO-BREAK SPACE}%", 100),
        "general": _formatted("{:.4g}"),
        "data_url": _data_url,
        "groups_with_auc": _groups_with_auc,
    }
    # The browser draws the text, so a glyph that matplotlib's font lacks does not matter.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        return pages.get_template("evaluation.html").render(m=metrics, plots=plots)
