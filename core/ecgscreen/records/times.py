"""Dates and times as people write them. What could mean two things is refused."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time

from dateutil import parser

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import FIRST_YEAR, LAST_YEAR
from ecgscreen.records.site import DateOrder

_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d{8}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<clock>[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_COMPACT = re.compile(r"(\d{8})(\d{4}(?:\d\d)?(?:\.\d+)?(?:[+-]\d{4})?)")
_BASIC_ISO = re.compile(r"[12]\d{7}(?P<clock>T\d{4}(\d\d)?([+-]\d\d[0-5]\d)?)?")
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT)\s*(?=[+-]\d)")
# Parsing against both shows which parts the text left out.
_DEFAULTS = datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1)


def order_shown_by(texts: Iterable[str]) -> set[DateOrder]:
    """The orders that some date proves, as 25/03/2024 does."""
    orders: set[DateOrder] = set()
    for parts in filter(None, map(_YEAR_LAST.match, texts)):
        first, second = int(parts[1]), int(parts[3])
        if first > 12 >= second:
            orders.add("dmy")
        elif second > 12 >= first:
            orders.add("mdy")
    return orders


def needs_order(text: str) -> bool:
    parts = _YEAR_LAST.match(text)
    # With dots, the day always comes first.
    if parts is None or parts[2] == ".":
        return False
    first, second = int(parts[1]), int(parts[3])
    return first != second and max(first, second) <= 12


def read_moment(text: str, name: str, order: DateOrder | None) -> datetime:
    day, clock = _parse(text, name, order)
    if clock is None:
        raise InputError(Reason.AMBIGUOUS, f"{name} has a date but no time of day.")
    return datetime.combine(day, clock)


def read_moment_or_day(text: str, name: str, order: DateOrder | None) -> datetime:
    day, clock = _parse(text, name, order)
    return datetime.combine(day, clock or time())


def read_day(text: str, name: str, order: DateOrder | None) -> date:
    day, _ = _parse(text, name, order)
    if not FIRST_YEAR < day.year < LAST_YEAR:
        raise InputError(Reason.BAD_VALUE, f"The year of {name} is impossible.")
    return day


def read_birth_date(text: str, name: str, order: DateOrder | None) -> date:
    day, _ = _parse(text, name, order)
    if str(day.year) not in text:
        raise InputError(Reason.AMBIGUOUS, f"{name} needs a year of four digits.")
    return day


def _parse(text: str, name: str, order: DateOrder | None) -> tuple[date, time | None]:
    if compact := _COMPACT.fullmatch(text):
        text = "T".join(compact.groups())
    elif parts := _YEAR_LAST.match(text):
        text = _year_first(parts, name, order) + text[parts.end() :]
    try:
        if iso := _ISO.fullmatch(text) or _BASIC_ISO.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return moment.date(), moment.timetz() if iso["clock"] else None
        if len(text) <= 64 and (_YEAR_FIRST.match(text) or _MONTH_NAME.search(text)):
            return _parse_freely(text, name)
    except (ValueError, OverflowError):
        pass
    raise InputError(Reason.BAD_VALUE, f"{name} is not a date such as 2024-03-25 14:30.")


def _year_first(parts: re.Match[str], name: str, order: DateOrder | None) -> str:
    if order is None and needs_order(parts[0]):
        detail = f"{name} is ambiguous: day or month first? Set --date-order."
        raise InputError(Reason.AMBIGUOUS, detail)
    day, month, year = int(parts[1]), int(parts[3]), int(parts[4])
    if order == "mdy" or (order is None and month > 12):
        day, month = month, day
    if month > 12:
        raise InputError(Reason.BAD_VALUE, f"{name} has no such month; is the date order right?")
    if len(parts[4]) == 2:
        year += 2000 if year < 69 else 1900  # As POSIX reads them.
    return f"{year:04d}-{month:02d}-{day:02d}"


def _parse_freely(text: str, name: str) -> tuple[date, time | None]:
    def zone(abbreviation: str | None, offset: int | None) -> int | None:
        if abbreviation and offset is None:
            detail = f"{name} names its time zone by an abbreviation; give an offset or none."
            raise InputError(Reason.AMBIGUOUS, detail)
        return offset

    # dateutil would read GMT+3 as three hours behind.
    text = _NAMED_OFFSET.sub("", text)
    one, other = (parser.parse(text, default=default, tzinfos=zone) for default in _DEFAULTS)
    one.utcoffset()  # Raises for an offset of a day or more.
    if one.date() != other.date():
        raise ValueError("part of the date is missing")
    return one.date(), one.timetz() if one.hour == other.hour else None
