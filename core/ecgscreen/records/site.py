"""How one site writes its records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from tzlocal import get_localzone

from ecgscreen.errors import InputError, Reason, SetupError
from ecgscreen.events.base import FIRST_YEAR, LAST_YEAR
from ecgscreen.rules.identity import patient_key

DateOrder = Literal["dmy", "mdy"]


def zone_named(name: str | None) -> tzinfo:
    """The machine's own zone where no name is given."""
    try:
        return get_localzone() if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        which = "of this machine" if name is None else repr(name)
        raise SetupError(
            f"The time zone {which} is unknown. Give --timezone a name like Europe/London."
        ) from None


@dataclass(frozen=True)
class Site:
    zone: tzinfo
    authorities: Mapping[str, str] = field(default_factory=dict)
    name: str | None = None
    """The site of records that name none."""
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name of a column, to the site's."""
    local_codes: Mapping[str, str] = field(default_factory=dict)

    def meaning_of(self, code: str) -> str | None:
        wanted = code.strip().casefold()
        return next(
            (to for each, to in self.local_codes.items() if each.casefold() == wanted), None
        )

    def key_of(self, patient_id: str | None, site: str | None) -> str | None:
        wanted = (site or self.name or "").strip().casefold()
        mapped = (to for name, to in self.authorities.items() if name.casefold() == wanted)
        return patient_key(patient_id, next(mapped, None))

    def in_utc(self, moment: datetime, name: str) -> datetime:
        if not FIRST_YEAR < moment.year < LAST_YEAR:
            raise InputError(Reason.BAD_VALUE, f"The year of {name} is impossible.")
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(UTC)
