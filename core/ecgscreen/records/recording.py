"""From a cart's file to a network's input and the facts about it."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from ecgscreen.ecg import Ecg, Samples, Sex
from ecgscreen.errors import InputError, Reason
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Reject
from ecgscreen.files import PathOrBytes
from ecgscreen.formats import read
from ecgscreen.records.row import MAX_LABEL_LENGTH
from ecgscreen.records.site import Site
from ecgscreen.rules.identity import ecg_id
from ecgscreen.signal.normalise import normalise
from ecgscreen.signal.quality import check_quality

T = TypeVar("T")


@dataclass(frozen=True)
class Envelope:
    """What came with a file. It fills in what the file lacks, and may not contradict it."""

    source: str
    arrived_at: datetime | None = None
    """None outside the stream, where an ECG arrives as it is acquired."""
    patient_id: str | None = None
    acquired_at: datetime | None = None
    age_years: float | None = None
    site: str | None = None
    care_setting: str | None = None


@dataclass(frozen=True)
class Recording:
    fact: ScoredEcg
    """Without scores as yet."""
    microvolts: Samples
    sex: Sex | None = None
    site: str | None = None
    statement_codes: tuple[str, ...] = ()


def prepare(file: PathOrBytes, envelope: Envelope, site: Site) -> Recording | Reject:
    cart = None
    try:
        ecg = read(file)
        cart = _label(ecg.cart)
        check_quality(ecg)
        fact = _describe(ecg, envelope, site)
        place = _label(envelope.site or site.name)
        return Recording(fact, normalise(ecg), ecg.sex, place, ecg.statement_codes)
    except InputError as error:
        return Reject.of(envelope.source, error, cart=cart)


def _label(text: str | None) -> str | None:
    return (text or "").strip()[:MAX_LABEL_LENGTH] or None


def _agreed(name: str, in_file: T | None, given: T | None) -> T | None:
    if in_file is not None and given is not None and in_file != given:
        detail = f"The {name} given with the file differs from the one in it."
        raise InputError(Reason.IDENTITY_CONFLICT, detail)
    return given if in_file is None else in_file


def _describe(ecg: Ecg, envelope: Envelope, site: Site) -> ScoredEcg:
    own_key = site.key_of(ecg.patient_id, envelope.site)
    key = _agreed("patient id", own_key, site.key_of(envelope.patient_id, envelope.site))
    own_time, given_time = (
        moment and site.in_utc(moment, "the acquisition time")
        for moment in (None if ecg.date_only else ecg.acquired_at, envelope.acquired_at)
    )
    acquired_at = _agreed("acquisition time", own_time, given_time)
    return ScoredEcg(
        ecg_id=ecg_id(ecg, key, acquired_at),
        patient_id=envelope.patient_id if key and not own_key else ecg.patient_id,
        patient_key=key,
        acquired_at=acquired_at,
        acquired_on=acquired_at and acquired_at.astimezone(site.zone).date(),
        arrived_at=envelope.arrived_at or acquired_at,
        source=envelope.source,
        birth_date=ecg.birth_date,
        age_years=_agreed("age", ecg.age_years, envelope.age_years),
        care_setting=_label(envelope.care_setting),
        cart=_label(ecg.cart),
    )
