"""Schiller SEMA XML."""

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads, xml

ROOT = "com.xiriuz.sema.xml.schillerEDI.SchillerEDI"


def read(root: xml.Element) -> Ecg:
    waves = root.iterfind("{*}eventdata/{*}event/{*}wavedata")
    rhythm = next((each for each in waves if xml.text(each, "type") == "ECG_RHYTHMS"), None)
    if rhythm is None:
        raise InputError(Reason.NO_WAVEFORM, "The Schiller file has no rhythm waveform.")
    day, clock = (xml.text(root, f"examdescript/startdatetime/{part}") for part in ("date", "time"))
    step, unit = (xml.text(rhythm, f"resolution/yres/{name}") for name in ("unitperbit", "units"))
    return leads.assemble(
        [
            _channel(lead, channel, step, unit)
            for channel in rhythm.iterfind("{*}channel")
            if (lead := leads.standard_name(xml.text(channel, "name")))
        ],
        # The exponent beside it is no power of ten.
        fields.number(xml.text(rhythm, "resolution/samplerate/value"), "samplerate"),
        "schiller",
        patient_id=xml.text(root, "patdata/id"),
        acquired_at=fields.compact_moment(f"{day}{(clock or '')[:6]}"),
        birth_date=fields.day(xml.text(root, "patdata/birthdate")),
        sex=fields.sex(xml.text(root, "patdata/gender")),
        cart=xml.text(root, "examdescript/aquiringdevice/hardware/model"),
    )


def _channel(lead: str, channel: xml.Element, step: str | None, unit: str | None) -> leads.Channel:
    if xml.text(channel, "datastype") not in (None, "COMMASEPARATE"):
        detail = "Schiller samples are supported only as numbers with commas between."
        raise InputError(Reason.UNSUPPORTED, detail, lead)
    step_uv = fields.number(step, "unitperbit") * leads.microvolts_per(unit, lead)
    counts = xml.integers(
        xml.text(channel, "data"), f"Lead {lead}", xml.text(channel, "samplecount")
    )
    return leads.Channel(lead, counts, step_uv)
