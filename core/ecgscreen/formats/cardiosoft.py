"""GE CardioSoft XML."""

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads, xml

DAY = ("Year", "Month", "Day")
CLOCK = ("Hour", "Minute", "Second")


def read(root: xml.Element) -> Ecg:
    def joined(parent: str, parts: tuple[str, ...]) -> str:
        return " ".join(xml.text(root, f"{parent}/{part}") or "" for part in parts)

    strip = xml.find(root, "StripData")
    if strip is None:
        raise InputError(Reason.NO_WAVEFORM, "The CardioSoft file has no rhythm waveform.")
    step = fields.number(xml.text(strip, "Resolution"), "Resolution")
    unit = (xml.attribute(strip, "Resolution", "units") or "").removesuffix("perLsb")
    declared = xml.text(strip, "ChannelSampleCountTotal")
    channels = [
        leads.Channel(
            lead,
            xml.integers(data.text, f"Lead {lead}", declared),
            step * leads.microvolts_per(unit, lead),
        )
        for data in strip.iterfind("{*}WaveformData")
        if (lead := leads.standard_name(data.get("lead")))
    ]
    return leads.assemble(
        channels,
        fields.number(xml.text(strip, "SampleRate"), "SampleRate"),
        "cardiosoft",
        patient_id=xml.text(root, "PatientInfo/PID"),
        acquired_at=fields.moment(joined("ObservationDateTime", DAY + CLOCK), "%Y %m %d %H %M %S"),
        birth_date=fields.day(joined("PatientInfo/BirthDateTime", DAY), "%Y %m %d"),
        age_years=fields.age_years(
            xml.text(root, "PatientInfo/Age"),
            xml.attribute(root, "PatientInfo/Age", "units") or "Y",
        ),
        sex=fields.sex(xml.text(root, "PatientInfo/Gender")),
        cart=xml.text(root, "ClinicalInfo/DeviceInfo/Desc"),
    )
