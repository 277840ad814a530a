"""Philips Sierra and PageWriter XML, versions 1.03 and 1.04."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgscreen.ecg import LEADS, Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads, xli, xml

MAX_CHANNELS = 32
MAX_STATEMENTS = 64
PATIENT = "patient/generalpatientdata"

_CODE = re.compile(r"[A-Z0-9]{1,8}")


def read(root: xml.Element) -> Ecg:
    strip = xml.find(root, "waveforms/parsedwaveforms")
    if strip is None or not fields.text(strip.text):
        raise InputError(Reason.NO_WAVEFORM, "The Philips file has no rhythm waveform.")

    def setting(attribute: str, *elements: str, default: float | None = None) -> float:
        """1.04 has attributes on the strip where 1.03 has elements."""
        paths = (f"dataacquisition/signalcharacteristics/{name}" for name in elements)
        found = [strip.get(attribute), *(xml.text(root, path) for path in paths)]
        return fields.number(next(filter(fields.text, found), None), attribute, default)

    rate = setting("samplespersecond", "samplingrate")
    step = setting("resolution", "signalresolution", "resolution")
    zero = setting("signaloffset", "signaloffset", default=0)
    samples = max(setting("durationperchannel") * rate / 1000, 0)
    leads.check_length(samples)
    labels = (strip.get("leadlabels") or "").replace(",", " ").split() or list(LEADS)
    if len(labels) > MAX_CHANNELS:
        raise InputError(Reason.TOO_LARGE, f"The file has over {MAX_CHANNELS} channels.")
    channels = setting("numberofleads", "numberchannelsvalid", default=len(labels))
    counts = _counts(strip, labels, int(max(channels, len(labels))), round(samples))
    day, clock = (xml.attribute(root, "dataacquisition", name) for name in ("date", "time"))
    return leads.assemble(
        [leads.Channel(lead, each, step, -zero * step) for lead, each in counts.items()],
        rate,
        "philips",
        patient_id=xml.text(root, f"{PATIENT}/patientid"),
        acquired_at=fields.moment(f"{day} {clock}", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"),
        birth_date=fields.day(xml.text(root, f"{PATIENT}/age/dateofbirth"), "%Y-%m-%d"),
        age_years=_age_years(root),
        sex=fields.sex(xml.text(root, f"{PATIENT}/sex")),
        cart=xml.attribute(root, "dataacquisition/machine", "machineid"),
        statement_codes=_statement_codes(root),
    )


def _statement_codes(root: xml.Element) -> tuple[str, ...]:
    """Never free text, which can hold a name."""
    interpretation = xml.find(root, "interpretations/interpretation")
    statements = () if interpretation is None else interpretation.iterfind("{*}statement")
    codes = ((xml.text(each, "statementcode") or "").upper() for each in statements)
    return tuple(dict.fromkeys(filter(_CODE.fullmatch, codes)))[:MAX_STATEMENTS]


def _age_years(root: xml.Element) -> float | None:
    # The `defaultage` attribute is the cart's assumption, not the patient's age.
    for unit in ("years", "months", "weeks", "days", "hours"):
        if amount := xml.text(root, f"{PATIENT}/age/{unit}"):
            return fields.age_years(amount, unit)
    return None


def _counts(
    strip: xml.Element, labels: list[str], channels: int, samples: int
) -> dict[str, NDArray[Any]]:
    method = (strip.get("compression") or strip.get("compressmethod") or "").strip().casefold()
    if (strip.get("compressflag") or "").strip().casefold() in ("false", "0"):
        method = ""
    if method == "xli":
        rows = xli.decode(xml.base64_bytes(strip.text, "The waveform"), len(labels), samples)
    elif method in ("", "none", "uncompressed"):
        rows = _uncompressed(strip, len(labels), channels, samples)
    else:
        raise InputError(Reason.UNSUPPORTED, "The waveform's compression is not XLI.")
    names = [leads.standard_name(label) for label in labels]
    counts = {lead: row for lead, row in zip(names, rows, strict=True) if lead}
    if len(counts) < sum(map(bool, names)):
        raise InputError(Reason.MALFORMED, "A lead is stored twice.")
    if method == "xli":
        xli.restore_limb_leads(counts)
    return counts


def _uncompressed(
    strip: xml.Element, named: int, channels: int, samples: int
) -> list[NDArray[Any]]:
    if (strip.get("dataencoding") or "").strip().casefold() == "plain":
        try:
            values = np.array((strip.text or "").replace(",", " ").split(), np.int64)
        except (ValueError, OverflowError):
            raise InputError(Reason.MALFORMED, "A sample is not a whole number.") from None
    else:
        raw = xml.base64_bytes(strip.text, "The waveform")
        values = xml.int16s(raw, "The waveform").astype(np.int64)
    if len(values) < named * samples:
        raise InputError(Reason.TRUNCATED, "The waveform is truncated.")
    # A wrong duration would cut the leads at the wrong places.
    if not samples or len(values) % samples or len(values) // samples > max(channels, 16):
        raise InputError(Reason.MALFORMED, "The waveform is longer than the file declares.")
    return list(values.reshape(-1, samples)[:named])
