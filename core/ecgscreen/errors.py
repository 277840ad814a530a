"""Errors for bad input. Messages name the cause and never quote a name or a record number."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)

# What a parser raises on damage that nobody foresaw. It must not stop the inputs behind it.
DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Reason(StrEnum):
    """Why an input was rejected. The values are stable."""

    UNREADABLE = "unreadable"
    TOO_LARGE = "too_large"
    UNKNOWN_FORMAT = "unknown_format"
    UNSUPPORTED = "unsupported"
    MALFORMED = "malformed"
    TRUNCATED = "truncated"
    BAD_CHECKSUM = "bad_checksum"
    NO_WAVEFORM = "no_waveform"
    MISSING_LEAD = "missing_lead"
    LEADS_IN_TURN = "leads_in_turn"
    TOO_SHORT = "too_short"
    GAP = "gap"
    FLAT_LEAD = "flat_lead"
    SATURATED = "saturated"
    CALIBRATION_PULSE = "calibration_pulse"
    NOISE = "noise"
    AMPLITUDE = "amplitude"
    SWAPPED_ELECTRODES = "swapped_electrodes"
    UNSCORABLE = "unscorable"
    UNKNOWN_UNIT = "unknown_unit"
    MISSING_VALUE = "missing_value"
    BAD_VALUE = "bad_value"
    AMBIGUOUS = "ambiguous"
    IDENTITY_CONFLICT = "identity_conflict"
    BIRTH_DATE_MISMATCH = "birth_date_mismatch"


class EcgScreenError(Exception):
    """Base of every error that bad input raises."""


class InputError(EcgScreenError):
    """One file, row or message is unusable; the others can go on."""

    def __init__(self, reason: Reason, detail: str, lead: str | None = None) -> None:
        super().__init__(reason, detail, lead)
        self.reason = reason
        self.detail = detail
        self.lead = lead

    def __str__(self) -> str:
        return self.detail


class SetupError(EcgScreenError):
    """A setting, a model or a whole table is unusable, so the job cannot start."""


@contextmanager
def rejecting_damage(what: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        detail = f"The {what} is damaged ({type(error).__name__})."
        raise InputError(Reason.MALFORMED, detail) from None


def parse_stored(kind: type[M], data: bytes, what: str) -> M:
    """For a JSON file without which the job cannot start."""
    try:
        return kind.model_validate_json(data.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise SetupError(f"{what} is invalid: {explain(error)}.") from None


def explain(error: ValidationError) -> str:
    """Each field and its broken rule, without the values that pydantic would quote."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'content'}: {fault['msg']}"
        for fault in error.errors(include_input=False)[:5]
    )
