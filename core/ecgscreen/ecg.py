"""One 12-lead recording, whatever file it came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
# The other four follow from I and II.
INDEPENDENT_ROWS = [0, 1, 6, 7, 8, 9, 10, 11]
SUMMARY = ("rate_bpm", "pr_ms", "qrs_ms", "qt_ms", "qtc_ms", "p_axis", "r_axis", "t_axis")
"""The eight measurements that every cart prints."""

Samples = NDArray[np.float32]
Sex = Literal["female", "male"]


@dataclass(frozen=True, eq=False, repr=False)
class Ecg:
    microvolts: Samples
    """(12, n) in the order of LEADS, at the file's own rate. NaN where a sample is missing."""
    sample_rate_hz: float
    format: str
    step_uv: Mapping[str, float]
    """Microvolts per count of each lead that the file stores. The others are derived."""
    patient_id: str | None = None
    acquired_at: datetime | None = None
    """Naive unless the file gives an offset."""
    date_only: bool = False
    """The file gives no time of day, so `acquired_at` is too vague to pair."""
    birth_date: date | None = None
    age_years: float | None = None
    sex: Sex | None = None
    cart: str | None = None
    statement_codes: tuple[str, ...] = ()
    """Of the cart's interpretation. Only Philips files have them."""

    @property
    def duration_s(self) -> float:
        return float(self.microvolts.shape[1] / self.sample_rate_hz)

    def __repr__(self) -> str:
        return f"<Ecg {self.format}, {self.duration_s:g} s at {self.sample_rate_hz:g} Hz>"
