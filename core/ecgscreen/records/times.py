"""Dates and times as people write them. What could mean two things is refused."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time

from dateutil import parser

from ecgscreen.errors import InputError, Reason
from ecgscreen.records.site import DateOrder

_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d{8}")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_COMPACT = re.compile(r"(\d{8})(\d{4}(?:\d\d)?(?:\.\d+)?(?:[+-]\d{4})?)")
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


def read_birth_date(text: str, name: str, order: DateOrder | None) -> date:
    day, _ = _parse(text, name, order)
    if str(day.year) not in text:
        raise InputError(Reason.AMBIGUOUS, f"{name} needs a year of four digits.")
    return day


def _parse(text: str, name: str, order: DateOrder | None) -> tuple[date, time | None]:
    if compact := _COMPACT.fullmatch(text):
        text = "T".join(compact.groups())
    unreadable = InputError(Reason.BAD_VALUE, f"{name} is not a date such as 2024-03-25 14:30.")
    try:
        if (
            _YEAR_FIRST.match(text)
            and len(text) > 10
            and text[8 if text[4].isdigit() else 10] in "T "
        ):
            moment = datetime.fromisoformat(text)
            return moment.date(), moment.timetz()
    except ValueError:
        pass  # Not ISO 8601, so it takes the slower way.
    year_last = _YEAR_LAST.match(text)
    if len(text) > 64 or not (year_last or _YEAR_FIRST.match(text) or _MONTH_NAME.search(text)):
        raise unreadable
    if order is None and needs_order(text):
        raise InputError(
            Reason.AMBIGUOUS, f"{name} is ambiguous: day or month first? Set --date-order."
        )
    day_first = year_last is not None and (order == "dmy" or (year_last[2] == "." and not order))

    def zone(abbreviation: str | None, offset: int | None) -> int | None:
        if abbreviation and offset is None:
            detail = f"{name} names its time zone by an abbreviation; give an offset or none."
            raise InputError(Reason.AMBIGUOUS, detail)
        return offset

    # dateutil would read GMT+3 as three hours behind.
    text = _NAMED_OFFSET.sub("", text)
    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=zone)
            for default in _DEFAULTS
        )
        one.utcoffset()
    except (ValueError, OverflowError):
        raise unreadable from None
    if one.date() != other.date():
        raise unreadable
    if year_last and order and one.day != int(year_last[1 if day_first else 3]):
        raise InputError(Reason.AMBIGUOUS, f"{name} is not in the date order {order}.")
    return one.date(), one.timetz() if one.hour == other.hour else None
