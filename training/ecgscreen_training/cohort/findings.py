"""What a study needs to know of the measurements of an ECG."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ecgscreen.ecg import SUMMARY, Samples
from ecgscreen.signal.measure import PARAMETERS, measure_normalised

Rhythm = Literal["sinus", "paced", "tachyarrhythmia"]
FASTEST_SINUS_BPM = 150
_R_AXIS = PARAMETERS.index("r_axis")


def summary_of(microvolts: Samples) -> list[float | None]:
    measured = measure_normalised(microvolts)
    return [getattr(measured, name) for name in SUMMARY]


@dataclass(frozen=True)
class Findings:
    parameters: Samples
    rhythm: Rhythm

    @classmethod
    def of(cls, microvolts: Samples) -> Self:
        measured = measure_normalised(microvolts)
        if measured.paced:
            return cls(measured.as_row(), "paced")
        sinus = measured.pr_ms is not None and (measured.rate_bpm or 0) <= FASTEST_SINUS_BPM
        return cls(measured.as_row(), "sinus" if sinus else "tachyarrhythmia")

    @property
    def empty(self) -> bool:
        return bool(np.isnan(self.parameters).all())

    @property
    def indeterminate_axis(self) -> bool:
        """Over 180 degrees on GE's scale, which runs from -90 to 270."""
        return bool(-180 < self.parameters[_R_AXIS] < -90)
