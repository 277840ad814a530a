"""One row of a table or one JSON object, read cell by cell."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from ecgscreen.errors import InputError, Reason
from ecgscreen.records import times
from ecgscreen.records.site import Site

MAX_LABEL_LENGTH = 64
EMPTY = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"}
MAX_LIST_CHARACTERS = 40_000
MAX_NAME_LENGTH = 200

Cells = dict[str, str]
Draft = Callable[[], Cells | str]
"""Gives a row's cells, or why it is skipped. Called apart, so that each row fails alone."""

_NUMBER = re.compile(r"\+?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d\d?|e-\d{3})?", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_ROUNDED_ID = re.compile(r"\d[.,]\d+e\+?\d+|\de\+\d+", re.IGNORECASE)
_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "0.0"), False),
}


def simplified(name: str) -> str:
    """For comparing names, whatever their case, spaces and punctuation."""
    # Longer text is no name of ours, and must not sit in the cache.
    return _simplified(name) if len(name) <= MAX_NAME_LENGTH else name


@lru_cache(maxsize=1024)
def _simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Row:
    source: str
    cells: Mapping[str, str]
    site: Site
    decimal_comma: bool = False
    arrived_at: datetime | None = None

    def text(self, name: str) -> str | None:
        text = self.cells.get(name, "")
        return None if text.casefold() in EMPTY else text

    def required(self, name: str) -> str:
        if (text := self.text(name)) is None:
            raise InputError(Reason.MISSING_VALUE, f"{name} is empty.")
        return text

    def number(self, name: str, text: str, expected: str = "a number of zero or more") -> float:
        if len(text) > 32 or not _NUMBER.fullmatch(text):
            raise InputError(Reason.BAD_VALUE, f"{name} is not {expected}.")
        if _MAYBE_THOUSANDS.fullmatch(text) and not self.decimal_comma:
            detail = f"{name} is ambiguous: its comma may mark decimals or thousands."
            raise InputError(Reason.AMBIGUOUS, detail)
        return float(text.replace(",", "."))

    def signed_number(self, name: str) -> float:
        text = self.required(name).replace("\N{MINUS SIGN}", "-")
        size = self.number(name, text.removeprefix("-"), "a number")
        return -size if text.startswith("-") else size

    def optional_number(self, name: str) -> float | None:
        text = self.text(name)
        return None if text is None else self.number(name, text)

    def day(self, name: str) -> date | None:
        """As written, whatever time of day follows it."""
        text = self.text(name)
        return None if text is None else times.read_day(text, name, self.site.date_order)

    def moment(self, name: str) -> datetime:
        moment = times.read_moment(self.required(name), name, self.site.date_order)
        return self.site.in_utc(moment, name)

    def moment_or_day(self, name: str) -> datetime | None:
        if (text := self.text(name)) is None:
            return None
        return self.site.in_utc(times.read_moment_or_day(text, name, self.site.date_order), name)

    def flag(self, name: str) -> bool:
        text = (self.text(name) or "no").casefold()
        # numpy writes a 1 as 1.000000000000000000e+00.
        flag = _FLAGS.get(f"{float(text.replace(',', '.'))}" if _NUMBER.fullmatch(text) else text)
        if flag is None:
            raise InputError(Reason.BAD_VALUE, f"{name} is neither yes nor no.")
        return flag

    def entries(self, name: str, required: bool = False) -> tuple[str, ...]:
        text = self.required(name) if required else self.text(name) or ""
        if len(text) > MAX_LIST_CHARACTERS:
            raise InputError(Reason.TOO_LARGE, f"{name} has over {MAX_LIST_CHARACTERS} characters.")
        return tuple(filter(None, map(str.strip, re.split("[;|,\n]", text))))

    def identifier(self, name: str) -> str | None:
        text = self.text(name)
        if text and _ROUNDED_ID.fullmatch(text):
            detail = f"{name} was rounded by a spreadsheet; save that column as text."
            raise InputError(Reason.AMBIGUOUS, detail)
        # A column of ids with an empty cell comes out of pandas as floats.
        return text and re.sub(r"^(\d+)\.0$", r"\1", text)

    def patient(self) -> dict[str, Any]:
        """The fields that every fact about a patient has."""
        patient_id = self.identifier("patient_id")
        key = self.site.key_of(patient_id, self.text("site"))
        if key is None:
            raise InputError(Reason.MISSING_VALUE, "patient_id is empty or a placeholder.")
        return {
            "patient_id": patient_id,
            "patient_key": key,
            "birth_date": self._birth_date(),
            "arrived_at": self.arrived_at,
        }

    def _birth_date(self) -> date | None:
        text = self.text("birth_date")
        return times.read_birth_date(text, "birth_date", self.site.date_order) if text else None
