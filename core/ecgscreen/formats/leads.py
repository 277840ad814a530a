"""Turns the channels that a file stores into the twelve standard leads, in microvolts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ecgscreen.ecg import LEADS, Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.files import MIB

MAX_FILE_BYTES = 16 * MIB
MAX_SAMPLES_PER_LEAD = 1_000_000
MIN_RATE_HZ, MAX_RATE_HZ = 100, 32_000
MAX_STEP_UV = 1e7

LIMB_LEADS = LEADS[:6]
# DICOM and SCP-ECG share these.
NUMBERS = dict(zip(LEADS, (1, 2, 61, 62, 63, 64, 3, 4, 5, 6, 7, 8), strict=True))
BY_NUMBER = {number: lead for lead, number in NUMBERS.items()}

_BY_NAME = {lead.casefold(): lead for lead in LEADS}
_MICROVOLTS_PER = {
    **dict.fromkeys(("nv", "nanovolt"), 1e-3),
    **dict.fromkeys(("uv", "μv", "microvolt"), 1.0),
    **dict.fromkeys(("mv", "millivolt"), 1e3),
    **dict.fromkeys(("v", "volt"), 1e6),
}


@dataclass(frozen=True)
class Channel:
    lead: str
    counts: NDArray[Any]
    step_uv: float
    baseline_uv: float = 0.0

    def microvolts(self) -> NDArray[np.float64]:
        scaled = self.counts.astype(np.float64)
        scaled *= self.step_uv
        scaled += self.baseline_uv
        return scaled


class MissingLeadError(InputError):
    rest: Ecg
    """With NaN in the leads that are missing. It can be looked at, but not scored."""

    @classmethod
    def of(cls, missing: list[str], rest: Ecg) -> Self:
        detail = f"The recording is missing lead {', '.join(missing)}."
        error = cls(Reason.MISSING_LEAD, detail, missing[0])
        error.rest = rest
        return error


def standard_name(label: str | None) -> str | None:
    """The standard spelling of a lead, or None for an extra one such as V3R."""
    name = (label or "").partition("(")[0].partition(",")[0].replace("\0", "").casefold()
    return _BY_NAME.get(name.strip().removeprefix("lead").strip(" _"))


def microvolts_per(unit: str | None, lead: str) -> float:
    factor = _MICROVOLTS_PER.get((unit or "").strip().casefold().removesuffix("s"))
    if factor is None:
        raise InputError(Reason.UNKNOWN_UNIT, f"Lead {lead} has no known unit of voltage.", lead)
    return factor


def leads_in_turn() -> InputError:
    return InputError(
        Reason.LEADS_IN_TURN,
        "The leads were recorded in turn (as in a 3 × 4 layout), not simultaneously.",
    )


def check_length(samples: float) -> None:
    if samples > MAX_SAMPLES_PER_LEAD:
        detail = f"The recording is too large: over {MAX_SAMPLES_PER_LEAD:,} samples a lead."
        raise InputError(Reason.TOO_LARGE, detail)


def assemble(channels: Iterable[Channel], rate_hz: float, format: str, **header: Any) -> Ecg:
    """`header` holds the optional fields of Ecg."""
    stored = _by_lead(channels)
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise InputError(
            Reason.UNSUPPORTED,
            f"The sample rate of {rate_hz:g} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz.",
        )
    limbs = {lead: stored[lead].microvolts() for lead in LIMB_LEADS if lead in stored}
    _derive_limb_leads(limbs)
    length = len(next(iter(stored.values())).counts)
    microvolts, missing = np.empty((len(LEADS), length), np.float32), []
    for row, lead in enumerate(LEADS):
        if lead in limbs:
            microvolts[row] = limbs.pop(lead)
        elif lead in stored:
            microvolts[row] = stored[lead].microvolts()
        else:
            microvolts[row] = np.nan
            missing.append(lead)
    steps = {lead: stored[lead].step_uv for lead in LEADS if lead in stored}
    ecg = Ecg(microvolts, float(rate_hz), format, steps, **header)
    if missing:
        raise MissingLeadError.of(missing, ecg)
    return ecg


def _by_lead(channels: Iterable[Channel]) -> dict[str, Channel]:
    stored: dict[str, Channel] = {}
    for channel in channels:
        lead = channel.lead
        if lead in stored:
            raise InputError(Reason.MALFORMED, f"Lead {lead} is stored twice.", lead)
        if not 0 < abs(channel.step_uv) < MAX_STEP_UV or not math.isfinite(channel.baseline_uv):
            raise InputError(Reason.MALFORMED, f"Lead {lead} has no usable gain.", lead)
        check_length(len(channel.counts))
        if len(channel.counts):
            stored[lead] = channel
    if not stored:
        raise InputError(Reason.NO_WAVEFORM, "The file has no waveform for any standard lead.")
    lengths = [len(channel.counts) for channel in stored.values()]
    if max(lengths) >= 2 * min(lengths):
        raise leads_in_turn()
    if max(lengths) != min(lengths):
        raise InputError(Reason.MALFORMED, "The leads differ in length.")
    return stored


def _derive_limb_leads(signals: dict[str, NDArray[np.float64]]) -> None:
    if "III" in signals and "I" in signals:
        signals.setdefault("II", signals["I"] + signals["III"])
    if "III" in signals and "II" in signals:
        signals.setdefault("I", signals["II"] - signals["III"])
    if "I" in signals and "II" in signals:
        one, two = signals["I"], signals["II"]
        signals.setdefault("III", two - one)
        signals.setdefault("aVR", -(one + two) / 2)
        signals.setdefault("aVL", one - two / 2)
        signals.setdefault("aVF", two - one / 2)
