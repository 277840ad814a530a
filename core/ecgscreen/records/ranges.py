"""A reference range that is written as text."""

import re

_NUMBER = r"(\d*[.,]?\d+)"
_BETWEEN = re.compile(rf"{_NUMBER}\s*(?:-|\u2013|_|to|\.\.)\s*{_NUMBER}")
_ONE_SIDED = re.compile(rf"([<>])=?\s*{_NUMBER}")


def range_cells(text: str) -> dict[str, str]:
    """Nothing for prose or for several ranges: the policy's own limits then apply."""
    text = text[:200].strip("([ ")
    low = high = ""
    if (between := _BETWEEN.match(text)) and not _BETWEEN.search(text, between.end()):
        low, high = between.groups()
    elif one_sided := _ONE_SIDED.fullmatch(text):
        low, high = (one_sided[2], "") if one_sided[1] == ">" else ("", one_sided[2])
    return {"reference_low": low.replace(",", "."), "reference_high": high.replace(",", ".")}
