"""What `inspect` shows of a recording."""

from ecgscreen.ecg import LEADS, Ecg
from ecgscreen.errors import InputError
from ecgscreen.signal.quality import check_quality


def overview(ecg: Ecg) -> dict[str, object]:
    quality, detail = "ok", None
    try:
        check_quality(ecg)
    except InputError as error:
        quality, detail = error.reason.value, error.detail
    acquired = ecg.acquired_at and (ecg.acquired_at.date() if ecg.date_only else ecg.acquired_at)
    return {
        "format": ecg.format,
        "patient_id": ecg.patient_id,
        "acquired_at": acquired and acquired.isoformat(),
        "birth_date": ecg.birth_date and ecg.birth_date.isoformat(),
        "age_years": ecg.age_years,
        "sex": ecg.sex,
        "cart": ecg.cart,
        "sample_rate_hz": ecg.sample_rate_hz,
        "samples": ecg.microvolts.shape[1],
        "duration_s": ecg.duration_s,
        "leads_stored": list(ecg.step_uv),
        "leads_derived": [lead for lead in LEADS if lead not in ecg.step_uv],
        "quality": quality,
        "quality_detail": detail,
    }
