"""DICOM waveforms."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads

if TYPE_CHECKING:
    import pydicom
    from pydicom.dataelem import RawDataElement

SAMPLE_TYPES = {"SB": "i1", "UB": "u1", "SS": "i2", "US": "u2", "SL": "i4", "UL": "u4"}

_LEAD_CODE = re.compile(r"(?:5\.6\.3-9-|2:)(\d+)")  # SCPECG or MDC
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_REMEMBERED_BYTES = 32 * 1024


class _Definition(NamedTuple):
    lead: str
    step_uv: float
    baseline_uv: float


def recognises(data: bytes) -> bool:
    # Without a preamble, a file starts at its magic, its meta group or its first group.
    return b"DICM" in (data[128:132], data[:4]) or (
        data[:2] in (b"\x02\x00", b"\x08\x00") and data[3:4] == b"\x00"
    )


def read(data: bytes) -> Ecg:
    with opened(data) as dataset:
        return _read(dataset)


def has_whole_waveform(data: bytes) -> bool:
    with opened(data) as dataset:
        return "WaveformSequence" in dataset or "EncapsulatedDocument" in dataset


@contextmanager
def opened(data: bytes) -> Iterator[pydicom.Dataset]:
    import pydicom  # Slow to import, and many sites have no DICOM.
    from pydicom.dataelem import RawDataElement

    if _DEFLATED in data:
        # pydicom would inflate it without a limit.
        raise InputError(Reason.UNSUPPORTED, "Deflated DICOM is not supported.")
    if data.startswith(b"DICM") and data[128:132] != b"DICM":
        data = bytes(128) + data
    try:
        dataset = pydicom.dcmread(io.BytesIO(data), force=True)
        for element in dataset.values():
            sized = isinstance(element, RawDataElement) and element.length != _UNDEFINED_LENGTH
            if sized and len(element.value or b"") < element.length:  # type: ignore[union-attr]
                raise InputError(Reason.TRUNCATED, "The DICOM file is truncated.")
        yield dataset
    except InputError:
        raise
    except Exception:  # noqa: BLE001 (pydicom parses lazily and has no error class for damage)
        raise InputError(Reason.MALFORMED, "The DICOM file is truncated or damaged.") from None


def _read(dataset: pydicom.Dataset) -> Ecg:
    if "WaveformSequence" not in dataset:
        for element, kind in ("EncapsulatedDocument", "a PDF"), ("PixelData", "a picture"):
            if element in dataset:
                detail = f"The file is {kind} wrapped in DICOM, and has no waveform."
                raise InputError(Reason.NO_WAVEFORM, detail)
    group = _rhythm(dataset)
    age = fields.text(dataset.get("PatientAge")) or ""
    cart = dataset.get("StationName") or dataset.get("DeviceSerialNumber")
    return leads.assemble(
        _channels(group, big_endian=dataset.original_encoding[1] is False),
        fields.number(group.get("SamplingFrequency"), "SamplingFrequency"),
        "dicom",
        patient_id=fields.text(dataset.get("PatientID")),
        acquired_at=_acquired_at(dataset),
        birth_date=fields.day(fields.text(dataset.get("PatientBirthDate")), "%Y%m%d"),
        age_years=fields.age_years(age[:-1], age[-1:]),
        sex=fields.sex(dataset.get("PatientSex")),
        cart=fields.text(cart),
    )


def _rhythm(dataset: pydicom.Dataset) -> pydicom.Dataset:
    strips: list[pydicom.Dataset] = [
        group for group in dataset.get("WaveformSequence") or () if not _is_median(group)
    ]
    if not strips:
        detail = "The DICOM file has no rhythm waveform, or is truncated before it."
        raise InputError(Reason.NO_WAVEFORM, detail)
    if len(strips) == 1:
        return strips[0]
    names = [set(map(_lead, group.ChannelDefinitionSequence)) - {None} for group in strips]
    whole = [group for group, found in zip(strips, names, strict=True) if len(found) >= 8]
    if not whole:
        raise leads.leads_in_turn()
    return max(
        whole, key=lambda group: (_seconds(group), group.get("WaveformOriginality") == "ORIGINAL")
    )


def _seconds(group: pydicom.Dataset) -> float:
    return float(group.NumberOfWaveformSamples / group.SamplingFrequency)


def _is_median(group: pydicom.Dataset) -> bool:
    # Converters mark a whole strip DERIVED too, so the length has a say.
    derived = group.get("WaveformOriginality") == "DERIVED"
    return not group.get("WaveformData") or (derived and _seconds(group) < 2.5)


def _lead(definition: pydicom.Dataset) -> str | None:
    for source in definition.get("ChannelSourceSequence") or ():
        if code := _LEAD_CODE.fullmatch(fields.text(source.get("CodeValue")) or ""):
            return leads.BY_NUMBER.get(int(code[1]))
        if lead := leads.standard_name(source.get("CodeMeaning")):
            return lead
    return leads.standard_name(definition.get("ChannelLabel"))


def _counts(group: pydicom.Dataset, big_endian: bool) -> NDArray[Any]:
    kind = SAMPLE_TYPES.get(group.get("WaveformSampleInterpretation") or "SS")
    if kind is None:
        raise InputError(Reason.UNSUPPORTED, "The waveform's sample type is not supported.")
    dtype = np.dtype((">" if big_endian else "<") + kind)
    channels, samples = group.NumberOfWaveformChannels, group.NumberOfWaveformSamples
    if len(group.WaveformData) < channels * samples * dtype.itemsize:
        raise InputError(Reason.TRUNCATED, "The DICOM waveform is truncated.")
    counts = np.frombuffer(group.WaveformData, dtype, channels * samples).reshape(samples, -1).T
    padding = group.get("WaveformPaddingValue")
    # Some writers declare 0 as padding, which would wipe out real samples.
    if isinstance(padding, bytes) and len(padding) >= dtype.itemsize and any(padding):
        missing = counts == np.frombuffer(padding, dtype, 1)[0]
        if missing.any():
            return np.where(missing, np.nan, counts)
    return counts


def _channels(group: pydicom.Dataset, big_endian: bool) -> list[leads.Channel]:
    counts = _counts(group, big_endian)
    return [
        leads.Channel(each.lead, row, each.step_uv, each.baseline_uv)
        for each, row in zip(_definitions(group), counts, strict=True)
        if each
    ]


def _definitions(group: pydicom.Dataset) -> tuple[_Definition | None, ...]:
    """Parsing them is most of pydicom's time, and a cart writes the same ones in every file."""
    from pydicom.dataelem import RawDataElement

    raw = group.get_item("ChannelDefinitionSequence")
    if not isinstance(raw, RawDataElement) or raw.length > _MAX_REMEMBERED_BYTES:
        return tuple(map(_definition, group.ChannelDefinitionSequence))
    names = group.original_character_set
    encodings = (names,) if isinstance(names, str) else tuple(names)
    return _remembered(raw._replace(value_tell=0), encodings)


@lru_cache(maxsize=128)
def _remembered(raw: RawDataElement, encodings: tuple[str, ...]) -> tuple[_Definition | None, ...]:
    from pydicom.dataelem import convert_raw_data_element

    return tuple(map(_definition, convert_raw_data_element(raw, encoding=list(encodings)).value))


def _definition(definition: pydicom.Dataset) -> _Definition | None:
    if not (lead := _lead(definition)):
        return None

    def number(name: str, default: float | None = None) -> float:
        return fields.number(definition.get(name), f"{name} of lead {lead}", default)

    units = definition.get("ChannelSensitivityUnitsSequence")
    unit = leads.microvolts_per(units[0].get("CodeValue") if units else None, lead)
    step = number("ChannelSensitivity") * number("ChannelSensitivityCorrectionFactor", 1)
    return _Definition(lead, step * unit, number("ChannelBaseline", 0) * unit)


def _acquired_at(dataset: pydicom.Dataset) -> datetime | None:
    def text(name: str) -> str:
        return fields.text(dataset.get(name)) or ""

    # The study's time is no substitute: a study can span days.
    for written in (
        text("AcquisitionDateTime"),
        text("AcquisitionDate") + text("AcquisitionTime"),
        text("ContentDate") + text("ContentTime"),
    ):
        if taken := fields.compact_moment(written):
            offset = "" if taken.tzinfo else text("TimezoneOffsetFromUTC")
            return fields.compact_moment(written + offset)
    return None
