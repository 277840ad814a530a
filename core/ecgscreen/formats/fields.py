"""Header fields. An optional one that is empty, masked or unreadable is None."""

import math
import re
from datetime import date, datetime

from ecgscreen.ecg import Sex
from ecgscreen.errors import InputError, Reason

_COMPACT = re.compile(r"(\d{12})(\d\d)?(?:\.\d*)?([+-]\d{4})?")
_YEARS_PER = {"Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25, "H": 1 / 8766}
_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("f", "female", "woman", "w"), "female"),
    **dict.fromkeys(("m", "male", "man"), "male"),
}


def text(value: object) -> str | None:
    return None if value is None else str(value).strip(" \t\r\n\0") or None


def optional_number(value: object) -> float | None:
    try:
        parsed = float(str(value))
    except ValueError:
        return None
    return parsed if math.isfinite(parsed) else None


def number(value: object, name: str, default: float | None = None) -> float:
    """A number that the samples depend on, so an unreadable one is an error."""
    parsed = default if text(value) is None else optional_number(value)
    if parsed is None:
        raise InputError(Reason.MALFORMED, f"{name} is missing or not a number.")
    return parsed


def moment(value: str | None, *layouts: str) -> datetime | None:
    """Every layout ends in a number."""
    if not value or not value[-1].isdigit():
        return None  # Spares strptime, which is slow to fail, a value that is absent or masked.
    for layout in layouts:
        try:
            return datetime.strptime(value, layout)
        except ValueError:
            continue
    return None


def compact_moment(value: str | None) -> datetime | None:
    """As DICOM and HL7 write it, to the minute at least."""
    parts = _COMPACT.fullmatch(value or "")
    if parts is None:
        return None
    return moment(
        parts[1] + (parts[2] or "00") + (parts[3] or ""), "%Y%m%d%H%M%S%z", "%Y%m%d%H%M%S"
    )


def day(value: str | None, *layouts: str) -> date | None:
    if not layouts and len(value or "") != 8:
        return None  # strptime would read 195358 as a whole date.
    parsed = moment(value, *layouts or ["%Y%m%d"])
    return parsed.date() if parsed else None


def age_years(value: object, unit: str) -> float | None:
    amount, years = optional_number(value), _YEARS_PER.get(unit[:1].upper())
    return None if amount is None or years is None or amount < 0 else amount * years


def sex(value: object) -> Sex | None:
    return _SEXES.get((text(value) or "").casefold())
