"""Delimited text as people save it: any usual separator, title rows, empty rows."""

import csv
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from ecgscreen.errors import InputError, Reason, SetupError
from ecgscreen.events.outputs import Reject
from ecgscreen.files import decoded
from ecgscreen.records import times
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import Row, simplified
from ecgscreen.records.site import Site

MAX_TITLE_ROWS = 50
DELIMITERS = ",;\t|"

_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(0,\d+|\d+,(\d\d?|\d{4,}))(?![\d.,])")
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_FORCED_TEXT = re.compile(r"""="(.*)"|'(.*)""")

log = logging.getLogger(__name__)


def table_rows(data: bytes, name: str, layout: Layout[Any], site: Site) -> Iterator[Row | Reject]:
    """Raises SetupError, before any row, where the table as a whole cannot be trusted."""
    try:
        table = _Table(_text(data), layout, site)
        site, decimal_comma = table.conventions()
    except (InputError, csv.Error) as error:
        raise SetupError(f"{name}: {error}") from None
    if table.unused:
        log.warning("%s: these columns are not used: %s", name, table.unused)
    return (
        Row(f"{name}:{line}", cells, site, decimal_comma)
        if isinstance(cells, dict)
        else Reject.of(f"{name}:{line}", cells)
        for line, cells in table.records()
    )


def _text(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(Reason.UNSUPPORTED, "This is a workbook or an archive; save it as CSV.")
    return decoded(data)


def _clean(cell: str) -> str:
    cell = cell.rstrip("\0").strip()  # Fixed-width exports pad with NUL.
    forced = _FORCED_TEXT.fullmatch(cell) if cell.startswith(("=", "'")) else None
    return (forced[1] or forced[2] or "").strip("' ") if forced else cell


class _Table:
    def __init__(self, text: str, layout: Layout[Any], site: Site) -> None:
        self.text, self.layout, self.site = text, layout, site
        self.ours = {simplified(site.columns.get(name, name)): name for name in layout.columns}
        self.delimiter, self.header_line, self.titles = self._find_header()
        self.header = self._named(self.titles)
        self._check_header()
        self.unused = [each for each in self.titles if each and simplified(each) not in self.ours]

    def _find_header(self) -> tuple[str, int, list[str]]:
        """The separator and the line that give the most known columns."""
        lines = _LINE.findall(self.text[: 2**16])[:MAX_TITLE_ROWS] or [""]
        candidates = [
            (delimiter, number, next(csv.reader([line], delimiter=delimiter), []))
            for number, line in enumerate(lines, 1)
            for delimiter in DELIMITERS
        ]
        return max(candidates, key=lambda each: len(set(self._named(each[2])) - {None}))

    def _check_header(self) -> None:
        names, theirs = list(filter(None, self.header)), self.site.columns
        needed = [*self.layout.required, *filter(theirs.get, self.layout.optional)]
        missing = [theirs.get(name, name) for name in needed if name not in names]
        if missing or len(names) == 1:
            raise InputError(
                Reason.MALFORMED,
                f"The table has no column {', '.join(missing or self.layout.optional[:3])}. "
                "Map other names with --column OURS=YOURS.",
            )
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(Reason.AMBIGUOUS, f"The table has two columns {', '.join(twice)}.")

    def _named(self, cells: list[str]) -> list[str | None]:
        return [self.ours.get(simplified(cell)) for cell in cells]

    def records(self) -> Iterator[tuple[int, dict[str, str] | InputError]]:
        lines = (line[0] for line in islice(_LINE.finditer(self.text), self.header_line, None))
        # Strict, or one stray quote would swallow the rows after it.
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = self.header_line + 1
        try:
            for raw in reader:
                cells = list(map(_clean, raw))
                if any(cells[len(self.header) :]):
                    detail = "The row has more cells than the header; is a separator unquoted?"
                    yield line, InputError(Reason.MALFORMED, detail)
                elif any(cells) and not self._is_header(cells):
                    yield line, {n: c for n, c in zip(self.header, cells, strict=False) if n}
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(Reason.MALFORMED, f"Line {line} is not valid CSV: {error}.") from None

    def _is_header(self, cells: list[str]) -> bool:
        """Joined exports repeat it."""
        first = self.header.index(self.layout.required[0])
        return cells[first : first + 1] == [self.titles[first].strip()]

    def conventions(self) -> tuple[Site, bool]:
        """The date order and the decimal mark, from cells that can be read only one way."""
        orders = set()
        doubtful = None
        decimal_comma = self.delimiter == ";"
        for line, cells in self.records():
            if isinstance(cells, InputError):
                continue
            dates = {name: cells.get(name, "") for name in self.layout.dates}
            orders |= times.order_shown_by(dates.values())
            for name in (name for name, text in dates.items() if times.needs_order(text)):
                doubtful = doubtful or f"{name} on line {line}"
            for name in self.layout.numbers:
                decimal_comma |= bool(_DECIMAL_COMMA.search(cells.get(name, "")))
        order = self.site.date_order or (orders.pop() if len(orders) == 1 else None)
        if doubtful and order is None:
            raise InputError(
                Reason.AMBIGUOUS,
                f"The date in {doubtful} is ambiguous: day or month first? "
                "Set --date-order to dmy or mdy.",
            )
        return replace(self.site, date_order=order), decimal_comma
