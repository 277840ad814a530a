"""What `inspect` shows of a recording."""

from collections.abc import Iterator, Mapping
from typing import Any

from ecgscreen.ecg import LEADS, SUMMARY, Ecg
from ecgscreen.errors import InputError
from ecgscreen.files import PathOrBytes
from ecgscreen.formats.cart_measurements import cart_measurements
from ecgscreen.signal.measure import Measurements
from ecgscreen.signal.quality import check_quality


def rejection_of(ecg: Ecg) -> InputError | None:
    try:
        check_quality(ecg)
    except InputError as error:
        return error
    return None


def header_of(ecg: Ecg) -> dict[str, Any]:
    acquired = ecg.acquired_at and (ecg.acquired_at.date() if ecg.date_only else ecg.acquired_at)
    return {
        "format": ecg.format,
        "patient_id": ecg.patient_id,
        "acquired_at": acquired and acquired.isoformat(),
        "birth_date": ecg.birth_date and ecg.birth_date.isoformat(),
        "age_years": ecg.age_years,
        "sex": ecg.sex,
        "cart": ecg.cart,
    }


def overview(file: PathOrBytes, ecg: Ecg, measured: Measurements) -> dict[str, Any]:
    rejection = rejection_of(ecg)
    return {
        **header_of(ecg),
        "sample_rate_hz": ecg.sample_rate_hz,
        "samples": ecg.microvolts.shape[1],
        "duration_s": ecg.duration_s,
        "leads_stored": list(ecg.step_uv),
        "leads_derived": [lead for lead in LEADS if lead not in ecg.step_uv],
        "quality": rejection.reason.value if rejection else "ok",
        "quality_detail": rejection and rejection.detail,
        "statement_codes": list(ecg.statement_codes),
        "beats": len(measured.waves),
        "paced": measured.paced,
        "measurements": {name: _rounded(getattr(measured, name)) for name in SUMMARY},
        "cart_measurements": cart_measurements(file, ecg),
        "parameters": {name: _rounded(value) for name, value in measured.parameters.items()},
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 1)


def overview_lines(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if not isinstance(value, dict):
            text = (
                " ".join(value) if isinstance(value, list) else "" if value is None else str(value)
            )
            # A file's text must not reach the terminal as control codes.
            yield f"{name:<16}{text if text.isprintable() else ascii(text)}".rstrip()
    yield f"\n{'':<16}{'ours':>5}{'cart':>7}"
    for name in SUMMARY:
        values = (fields[whose][name] for whose in ("measurements", "cart_measurements"))
        ours, carts = ("-" if value is None else round(value) for value in values)
        yield f"{name:<16}{ours:>5}{carts:>7}"
