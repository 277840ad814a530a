"""The templates of pages that load nothing from outside."""

import base64
import hashlib
import warnings
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ecgscreen_reports import text
from ecgscreen_reports.svg import as_svg


def _formatted(pattern: str, scale: float = 1) -> Any:
    return lambda value: text.NOTHING if value is None else pattern.format(scale * value)


def _data_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _checksum(script: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _visible(value: object) -> object:
    return text.spelt_out(value) if type(value) is str else value


def render(template: str, **context: Any) -> str:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals["text"] = text
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    pages.filters |= {
        "whole": _formatted("{:,}"),
        "number": _formatted("{:.3f}"),
        "ratio": _formatted("{:.2f}"),
        "percent": _formatted("{:.1f}\N{NO-BREAK SPACE}%", 100),
        "general": _formatted("{:.4g}"),
        "data_url": _data_url,
        "checksum": _checksum,
        "svg": lambda drawing: Markup(as_svg(drawing)),
    }
    # The browser draws the text, so a glyph that matplotlib's font lacks does not matter.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        return pages.get_template(template).render(context)
