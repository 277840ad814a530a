"""Reads a table of measurements and deaths, for a study that has no waveforms."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from ecgscreen.archive.key import SiteKey
from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import derive_id
from ecgscreen.formats import fields
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import Row, simplified
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_training.cohort.candidates import UNKNOWN, UNNAMED_SITE, Candidate
from ecgscreen_training.cohort.chart import Chart
from ecgscreen_training.cohort.codes import cause_of_death
from ecgscreen_training.cohort.findings import Findings, Rhythm

ANY_DAY = date(2000, 1, 1)
"""The table has no dates, and only the days from the ECG count."""
LARGEST = 1e9
# Beyond these, a number is a code for "not measured", or in another unit.
PLAUSIBLE = {
    "followup_days": (0, 36_500),
    "age": (0, 150),
    "pr_ms": (20, 800),
    "qrs_ms": (20, 400),
    "qtc_ms": (100, 900),
    **dict.fromkeys(("p_axis", "r_axis", "t_axis"), (-360, 360)),
}
RHYTHMS: dict[str, Rhythm] = {
    **dict.fromkeys(("sinus", "sinusrhythm", "sr"), "sinus"),
    **dict.fromkeys(("paced", "pacemaker"), "paced"),
    **dict.fromkeys(("af", "afib", "atrialfibrillation", "fibrillation"), "tachyarrhythmia"),
    **dict.fromkeys(("flutter", "atrialflutter", "svt", "vt"), "tachyarrhythmia"),
}


@dataclass(frozen=True)
class MeasuredRow:
    source: str
    patient_key: str
    age: int | None
    site: str
    chart: Chart
    findings: Findings

    def candidate(self, key: SiteKey) -> Candidate:
        patient = key.patient(self.patient_key)
        return Candidate(
            patient=patient,
            ecg_id=derive_id(patient, self.findings.parameters.tobytes().hex()),
            acquired_at=None,
            day=ANY_DAY,
            age=self.age,
            sex=self.chart.sex or UNKNOWN,
            site=self.site,
            care_setting=UNKNOWN,
            simulated=False,
            unusable=None,
            eligible=False,
            pair=None,
            chart=self.chart,
        )


def _number(row: Row, name: str) -> float:
    if row.text(name) is None:
        return np.nan
    value, (lowest, highest) = row.signed_number(name), PLAUSIBLE.get(name, (-LARGEST, LARGEST))
    if not lowest <= value <= highest:
        detail = f"{name} is not from {lowest:g} to {highest:g}. Leave it empty if it is unknown."
        raise InputError(Reason.BAD_VALUE, detail)
    return 180 - (180 - value) % 360 if name.endswith("_axis") else value


def _read(row: Row) -> MeasuredRow:
    row.required("died"), row.required("followup_days")
    end = ANY_DAY + timedelta(days=round(_number(row, "followup_days")))
    if (rhythm := RHYTHMS.get(simplified(row.text("rhythm") or "sinus"))) is None:
        raise InputError(Reason.BAD_VALUE, "rhythm is none of sinus, paced, af, flutter, svt, vt.")
    age = _number(row, "age")
    return MeasuredRow(
        source=row.source,
        patient_key=row.patient()["patient_key"],
        age=None if np.isnan(age) else int(age),
        site=(row.text("site") or UNNAMED_SITE).casefold(),
        chart=Chart(
            sex=fields.sex(row.text("sex")),
            died_on=end if row.flag("died") else None,
            cause_of_death=cause_of_death(row.text("cause_of_death")),
            last_seen=end,
        ),
        findings=Findings(np.array([_number(row, n) for n in PARAMETERS], np.float32), rhythm),
    )


MEASURED = Layout(
    required=("patient_id", "died", "followup_days"),
    optional=("cause_of_death", "age", "sex", "rhythm", "site", *PARAMETERS),
    dates=(),
    read=_read,
    numbers=("followup_days", "age", *PARAMETERS),
)
