"""Thyroid results."""

import re
from collections.abc import Mapping
from typing import cast

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import Comparator
from ecgscreen.events.facts import Analyte, LabResult, ResultStatus
from ecgscreen.files import PathOrBytes
from ecgscreen.records.batch import Layout, read_rows
from ecgscreen.records.codes import FT4_LOINC, TSH_LOINC
from ecgscreen.records.files import file_rows
from ecgscreen.records.row import Row, simplified
from ecgscreen.records.site import DateOrder, Site, zone_named
from ecgscreen.rules.thyroid import in_ng_dl

TESTS: dict[Analyte, tuple[str, ...]] = {
    "tsh": (*TSH_LOINC, "TSH", "serum TSH", "thyroid stimulating hormone"),
    "ft4": (
        *FT4_LOINC,
        *("FT4", "free T4", "T4 free", "free thyroxine", "thyroxine free", "thyroxine (T4) free"),
    ),
}
STATUSES: dict[ResultStatus, tuple[str, ...]] = {
    "preliminary": ("preliminary", "prelim", "p"),
    "final": ("final", "f"),
    "corrected": ("corrected", "amended", "c"),
    "cancelled": ("cancelled", "canceled", "deleted", "enteredinerror", "d", "w", "x"),
}
PENDING = {"pending", "registered", "inprogress", "i"}
TSH_UNITS = {"miu/l", "mu/l", "uiu/ml", "uu/ml", "mciu/ml", "mcu/ml", "miu/liter", "mie/l", "mui/l"}
MAX_RESULT_ID_LENGTH = 256

_ANALYTE = {simplified(name): analyte for analyte, names in TESTS.items() for name in names}
_STATUS = {name: status for status, names in STATUSES.items() for name in names}
_CENSORED = re.compile(r"(<=|>=|<|>|)\s*(.*)", re.DOTALL)


def read_labs(
    source: PathOrBytes,
    *,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    local_codes: Mapping[str, str] | None = None,
    authorities: Mapping[str, str] | None = None,
) -> list[LabResult]:
    """The thyroid results in a table, HL7 v2 or FHIR. The last two arguments are as in the policy.

    Times without an offset are in `timezone`, or the machine's. A bad result raises, so that none
    is lost unseen.
    """
    zone = zone_named(timezone)
    site = Site(zone, authorities or {}, None, date_order, columns or {}, local_codes or {})
    batch = read_rows(file_rows(source, LABS, site), LABS)
    for reject in batch.rejects:
        raise InputError(reject.reason, f"{reject.source}: {reject.detail}")
    return batch.facts


def _result(row: Row) -> LabResult | str:
    test = row.required("test")
    analyte = _ANALYTE.get(simplified(row.site.meaning_of(test) or test))
    if analyte is None:
        return "other_analyte"
    written = simplified(row.text("status") or "final")
    status = _STATUS.get(written)
    if status != "cancelled" and _is_pending(row, written):
        return "pending"
    if status is None:
        raise InputError(Reason.BAD_VALUE, f"status is none of {', '.join(STATUSES)}, pending.")
    result_id = row.identifier("result_id")
    if len(result_id or "") > MAX_RESULT_ID_LENGTH:
        raise InputError(Reason.TOO_LARGE, f"result_id is over {MAX_RESULT_ID_LENGTH} characters.")
    comparator, value, molar = (None, None, False)
    if status != "cancelled":
        comparator, value = _censored(row, "value", _value_text(row))
        molar = _is_molar(row, analyte)
    return LabResult(
        **row.patient(),
        analyte=analyte,
        value=in_ng_dl(value) if value and molar else value,
        comparator=comparator,
        molar=molar,
        collected_at=row.moment("collected_at"),
        reported_at=row.moment_or_day("reported_at"),
        status=status,
        result_id=result_id,
        reference_low=_limit(row, "reference_low") if analyte == "tsh" else None,
        reference_high=_limit(row, "reference_high") if analyte == "tsh" else None,
    )


def _is_pending(row: Row, status: str) -> bool:
    value = row.text("value")
    if value is None:
        return status in PENDING or status in STATUSES["preliminary"]
    return status in PENDING or simplified(value) in PENDING


def _value_text(row: Row) -> str:
    value, apart = row.required("value"), row.text("comparator") or "="
    return value if apart == "=" or value.startswith(apart) else apart + value


def _censored(row: Row, name: str, text: str) -> tuple[Comparator | None, float]:
    parts = _CENSORED.fullmatch(text.replace("≤", "<=").replace("≥", ">="))
    assert parts is not None
    return cast(Comparator | None, parts[1] or None), row.number(name, parts[2])


def _limit(row: Row, name: str) -> float | None:
    text = row.text(name)
    return None if text is None else _censored(row, name, text)[1]


def _is_molar(row: Row, analyte: Analyte) -> bool:
    unit = "/".join(map(simplified, (row.text("unit") or "").split("/"))).replace("μ", "u")
    if unit not in (TSH_UNITS if analyte == "tsh" else ("ng/dl", "pmol/l")):
        known = "mIU/L or µIU/mL for TSH" if analyte == "tsh" else "ng/dL or pmol/L for free T4"
        raise InputError(Reason.UNKNOWN_UNIT, f"The unit is unknown: it must be {known}.")
    return unit == "pmol/l"


LABS = Layout(
    required=("patient_id", "test", "value", "unit", "collected_at"),
    optional=(
        *("result_id", "status", "reported_at", "birth_date"),
        *("reference_low", "reference_high", "comparator", "site"),
    ),
    dates=("collected_at", "reported_at", "birth_date"),
    read=_result,
    in_messages="labs",
)
