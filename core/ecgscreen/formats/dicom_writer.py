"""Writes an Ecg as 12-lead DICOM that reads back to the same samples."""

import hashlib
import io
from functools import lru_cache

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from ecgscreen.ecg import LEADS, Ecg
from ecgscreen.formats.dicom import SAMPLE_TYPES
from ecgscreen.formats.leads import NUMBERS


def to_dicom(ecg: Ecg) -> bytes:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SOPClassUID = uid.TwelveLeadECGWaveformStorage
    content = [hashlib.sha256(ecg.microvolts.tobytes()).hexdigest(), f"{ecg.patient_id}"]
    for name in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"):
        setattr(
            dataset, name, uid.generate_uid(entropy_srcs=[name, *content, f"{ecg.acquired_at}"])
        )
    dataset.Modality = "ECG"
    dataset.PatientID = ecg.patient_id
    dataset.StationName = ecg.cart
    if ecg.acquired_at and not ecg.date_only:
        dataset.AcquisitionDateTime = f"{ecg.acquired_at:%Y%m%d%H%M%S%z}"
    if ecg.birth_date:
        dataset.PatientBirthDate = f"{ecg.birth_date:%Y%m%d}"
    if ecg.age_years is not None:
        dataset.PatientAge = f"{min(int(ecg.age_years), 999):03d}Y"
    if ecg.sex:
        dataset.PatientSex = ecg.sex[0].upper()
    dataset.WaveformSequence = [_rhythm(ecg)]
    # Or pydicom would decode the channels' definitions, only to encode them again.
    dataset.set_original_encoding(False, True, convert_encodings(dataset.SpecificCharacterSet))
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def _rhythm(ecg: Ecg) -> Dataset:
    stored = ecg.microvolts[[LEADS.index(lead) for lead in ecg.step_uv]]
    counts = np.rint(stored / np.array([*ecg.step_uv.values()])[:, None])
    kind = "SS" if np.abs(np.nan_to_num(counts)).max() < 2**15 else "SL"
    dtype = np.dtype("<" + SAMPLE_TYPES[kind])
    padding = np.iinfo(dtype).min
    group = Dataset()
    group.MultiplexGroupLabel = "RHYTHM"
    group.WaveformOriginality = "ORIGINAL"
    group.NumberOfWaveformChannels, group.NumberOfWaveformSamples = counts.shape
    group.SamplingFrequency = format_number_as_ds(float(ecg.sample_rate_hz))
    group.WaveformBitsAllocated = 8 * dtype.itemsize
    group.WaveformSampleInterpretation = kind
    group["ChannelDefinitionSequence"] = _definitions(
        tuple(ecg.step_uv.items()), 8 * dtype.itemsize
    )
    group.add_new("WaveformPaddingValue", "OW", np.array(padding, dtype).tobytes())
    group.add_new(
        "WaveformData", "OW", np.nan_to_num(counts.T, nan=padding).astype(dtype).tobytes()
    )
    group.set_original_encoding(False, True, default_encoding)
    return group


@lru_cache(maxsize=16)
def _definitions(steps_uv: tuple[tuple[str, float], ...], bits: int) -> RawDataElement:
    """Encoding them is most of the time that a file takes, and few ECGs differ in them."""
    items = DicomBytesIO()
    items.is_implicit_VR, items.is_little_endian = False, True
    for lead, step_uv in steps_uv:
        write_sequence_item(items, _channel(lead, step_uv, bits), ["ascii"])
    value = items.getvalue()
    return RawDataElement(Tag("ChannelDefinitionSequence"), "SQ", len(value), value, 0, False, True)


def _channel(lead: str, step_uv: float, bits: int) -> Dataset:
    channel = Dataset()
    channel.ChannelSourceSequence = [_code(f"2:{NUMBERS[lead]}", "MDC", f"Lead {lead}")]
    channel.ChannelSensitivity = format_number_as_ds(float(step_uv))
    channel.ChannelSensitivityUnitsSequence = [_code("uV", "UCUM", "microvolt")]
    channel.ChannelSensitivityCorrectionFactor = "1"
    channel.ChannelBaseline = "0"
    channel.ChannelSampleSkew = "0"
    channel.WaveformBitsStored = bits
    return channel


def _code(value: str, scheme: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, scheme, meaning
    return code
