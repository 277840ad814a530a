"""Picks the record number from a patient's identifiers, or refuses to guess."""

from collections.abc import Iterable
from dataclasses import dataclass

from ecgscreen.errors import InputError, Reason
from ecgscreen.records.site import Site

RECORD_NUMBER = {"MR", "MRN"}
# Social security, licence, passport, account and visit numbers.
NEVER = {"SS", "DL", "PPN", "AN", "VN"}


@dataclass(frozen=True)
class Identifier:
    value: str
    issuers: tuple[str, ...] = ()
    """Its assigning authority, by each name that the message gives."""
    kind: str = ""


def record_number(
    identifiers: Iterable[Identifier], site: Site, sender: str = ""
) -> tuple[str, str]:
    """The id, and the name under which the policy maps its authority."""
    usable = [each for each in identifiers if each.value and each.kind.upper() not in NEVER]
    for name in site.authorities:
        issued = [each for each in usable if name.casefold() in map(str.casefold, each.issuers)]
        if issued:
            return _only(issued), name
    if site.authorities and usable:
        usable = [each for each in usable if not any(each.issuers)]
        if not usable:
            detail = "No patient id is from an assigning authority in the policy's [authorities]."
            raise InputError(Reason.AMBIGUOUS, detail)
    known_sender = sender.casefold() in map(str.casefold, site.authorities)
    return _only(usable), sender if known_sender else ""


def _only(identifiers: list[Identifier]) -> str:
    preferred = [each for each in identifiers if each.kind.upper() in RECORD_NUMBER] or identifiers
    values = {each.value for each in preferred}
    if not values:
        raise InputError(
            Reason.MISSING_VALUE, "The message gives no record number for the patient."
        )
    if len(values) > 1:
        detail = "The patient has several ids. Name the right one's issuer in [authorities]."
        raise InputError(Reason.AMBIGUOUS, detail)
    return values.pop()
