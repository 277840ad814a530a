"""Finds an alert's waveform, and proves that it is that ECG."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ecgscreen.ecg import Ecg, Samples
from ecgscreen.errors import InputError, SetupError
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.formats import read
from ecgscreen.rules.identity import ecg_id, id_and_authority, patient_key
from ecgscreen.signal.normalise import RATE_HZ, normalise, scored_part
from ecgscreen_reports.evidence.case import Case

if TYPE_CHECKING:
    from ecgscreen.archive.key import SiteKey
    from ecgscreen.archive.store import Archive


@dataclass(frozen=True, repr=False)
class Tracing:
    microvolts: Samples
    """As the networks take it."""
    origin: str
    proven: bool
    """Its samples give the ECG's id again. Resampled ones from the archive cannot."""


def _is_the_ecg(ecg: Ecg, case: Case) -> bool:
    """The id hashes the samples, the time, and the patient as they were known before any merge."""
    keys = {case.alert.patient_key, *(case.ecg.passed if case.ecg else ())}
    authorities = {"", *(id_and_authority(key)[1] for key in keys if key)}
    keys |= {patient_key(ecg.patient_id, authority) for authority in authorities}
    return bool(np.isfinite(scored_part(ecg)).all()) and any(
        ecg_id(ecg, key, case.alert.acquired_at) == case.alert.ecg_id for key in keys
    )


def from_source(case: Case) -> Tracing | str:
    """Or why there is none."""
    why = "its source is gone"
    for name, file in case.files:
        try:
            if _is_the_ecg(ecg := read(file), case):
                return Tracing(normalise(ecg), name, proven=True)
            why = "its source now holds another ECG"
        except InputError:
            why = "its source can no longer be read"
    return why


def from_archive(
    cases: Sequence[Case], archive: "Archive", key: "SiteKey"
) -> Iterator[tuple[str, Tracing]]:
    """With each ECG's id. One pass finds them all."""
    wanted = {_pseudonym(case, key): case for case in cases}
    # It ends with an error if it lacks some.
    with suppress(SetupError):
        for pseudonym, microvolts in archive.waveforms(wanted):
            case = wanted[pseudonym]
            proven = _is_the_ecg(Ecg(microvolts, RATE_HZ, "archive", {}), case)
            yield case.alert.ecg_id, Tracing(np.array(microvolts), "the archive", proven)


def _pseudonym(case: Case, key: "SiteKey") -> str:
    who = case.alert.model_dump(include={"ecg_id", "patient_id", "patient_key", "acquired_at"})
    return key.disguise(ScoredEcg(**who, acquired_on=None, arrived_at=None, source="")).ecg_id
