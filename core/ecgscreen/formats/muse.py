"""GE MUSE XML."""

import zlib

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads, xml

DATE_LAYOUTS = ("%m-%d-%Y", "%Y-%m-%d")
TIME_LAYOUTS = [f"{day} {clock}" for day in DATE_LAYOUTS for clock in ("%H:%M:%S", "%H:%M")]


def read(root: xml.Element) -> Ecg:
    rhythm = _rhythm(root)
    rate = fields.number(xml.text(rhythm, "SampleBase"), "SampleBase")
    exponent = fields.number(xml.text(rhythm, "SampleExponent"), "SampleExponent", 0)
    stored = [_children(element) for element in rhythm.iterfind("{*}LeadData")]
    named = [(lead, data) for data in stored if (lead := leads.standard_name(data.get("LeadID")))]
    starts = {fields.number(data.get("LeadTimeOffset"), "LeadTimeOffset", 0) for _, data in named}
    if len(starts) > 1:
        raise leads.leads_in_turn()
    patient = _children(xml.find(root, "PatientDemographics"))
    test = _children(xml.find(root, "TestDemographics"))
    cart = [test.get(name) for name in ("Site", "AcquisitionDevice", "CartNumber")]
    return leads.assemble(
        [_channel(lead, data) for lead, data in named],
        rate * 10 ** min(exponent, 9),
        "muse",
        patient_id=patient.get("PatientID"),
        acquired_at=fields.moment(
            f"{test.get('AcquisitionDate')} {test.get('AcquisitionTime')}", *TIME_LAYOUTS
        ),
        birth_date=fields.day(patient.get("DateofBirth"), *DATE_LAYOUTS),
        age_years=fields.age_years(patient.get("PatientAge"), patient.get("AgeUnits") or "YEARS"),
        sex=fields.sex(patient.get("Gender")),
        cart="/".join(filter(None, cart)) or None,
    )


def _children(parent: xml.Element | None) -> dict[str, str | None]:
    children = () if parent is None else parent
    return {xml.local_name(child): fields.text(child.text) for child in children}


def _rhythm(root: xml.Element) -> xml.Element:
    for waveform in root.iterfind("{*}Waveform"):
        if (xml.text(waveform, "WaveformType") or "").casefold() == "rhythm":
            return waveform
    raise InputError(Reason.NO_WAVEFORM, "The MUSE file has no rhythm waveform.")


def _channel(lead: str, data: dict[str, str | None]) -> leads.Channel:
    def number(name: str, default: float | None = None) -> float:
        return fields.number(data.get(name), f"{name} of lead {lead}", default)

    raw = xml.base64_bytes(data.get("WaveFormData"), f"Lead {lead}")
    if raw:
        # Readers disagree on what other values of these mean, so none is guessed.
        for name, usual in (
            ("FirstSampleBaseline", 0),
            ("LeadOffsetFirstSample", 0),
            ("LeadSampleSize", 2),
        ):
            if number(name, usual) != usual:
                detail = f"Lead {lead} has a {name} other than {usual}, which is not supported."
                raise InputError(Reason.UNSUPPORTED, detail, lead)
        declared = number("LeadSampleCountTotal", len(raw) // 2)
        if len(raw) < 2 * declared:
            detail = f"Lead {lead} is truncated: {len(raw) // 2} of {declared:g} samples."
            raise InputError(Reason.TRUNCATED, detail, lead)
        crc = zlib.crc32(raw)
        if number("LeadDataCRC32", crc) % 2**32 != crc:
            detail = f"Lead {lead} fails its CRC checksum: the samples are damaged."
            raise InputError(Reason.BAD_CHECKSUM, detail, lead)
    unit = leads.microvolts_per(data.get("LeadAmplitudeUnits") or "MICROVOLTS", lead)
    counts = xml.int16s(raw, f"Lead {lead}")
    return leads.Channel(lead, counts, number("LeadAmplitudeUnitsPerBit") * unit)
