"""HL7 annotated ECG."""

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads, xml

SUBJECT = "componentOf/timepointEvent/componentOf/subjectAssignment/subject/trialSubject"
PERSON = f"{SUBJECT}/subjectDemographicPerson"
LEAD_CODE = "MDC_ECG_LEAD_"
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6}


def read(root: xml.Element) -> Ecg:
    series = _rhythm(root)
    sets = series.findall("{*}component/{*}sequenceSet")
    sequences = {
        (xml.attribute(sequence, "code", "code") or "").upper(): sequence
        for sequence in max(sets, key=len).iterfind("{*}component/{*}sequence")
    }
    channels = [
        _channel(lead, sequence)
        for code, sequence in sequences.items()
        if code.startswith(LEAD_CODE) and (lead := leads.standard_name(code[len(LEAD_CODE) :]))
    ]
    if len(sets) > 1 and len(channels) < 8:
        raise leads.leads_in_turn()
    times = (
        xml.attribute(parent, f"effectiveTime/{point}", "value")
        for parent in (root, series)
        for point in ("center", "low")
    )
    author = "author/seriesAuthor"
    return leads.assemble(
        channels,
        _rate_hz(sequences.get("TIME_ABSOLUTE", sequences.get("TIME_RELATIVE"))),
        "aecg",
        patient_id=xml.attribute(root, f"{SUBJECT}/id", "extension"),
        acquired_at=fields.compact_moment(next(filter(None, times), None)),
        birth_date=fields.day((xml.attribute(root, f"{PERSON}/birthTime", "value") or "")[:8]),
        sex=fields.sex(xml.attribute(root, f"{PERSON}/administrativeGenderCode", "code")),
        cart=xml.attribute(series, f"{author}/id", "extension")
        or xml.text(series, f"{author}/manufacturedSeriesDevice/manufacturerModelName"),
    )


def _rhythm(root: xml.Element) -> xml.Element:
    for series in root.iterfind("{*}component/{*}series"):
        is_rhythm = xml.attribute(series, "code", "code") == "RHYTHM"
        if is_rhythm and xml.find(series, "component/sequenceSet") is not None:
            return series
    raise InputError(Reason.NO_WAVEFORM, "The aECG file has no rhythm waveform.")


def _rate_hz(time: xml.Element | None) -> float:
    if time is None:
        raise InputError(Reason.MALFORMED, "The aECG rhythm has no time sequence.")
    per_second = PER_SECOND.get(xml.attribute(time, "value/increment", "unit") or "")
    if per_second is None:
        raise InputError(Reason.UNKNOWN_UNIT, "The sampling interval has no known unit.")
    step = fields.number(xml.attribute(time, "value/increment", "value"), "increment")
    return round(per_second / step, 3)


def _channel(lead: str, sequence: xml.Element) -> leads.Channel:
    def microvolts(name: str) -> float:
        value, unit = (xml.attribute(sequence, f"value/{name}", each) for each in ("value", "unit"))
        number = fields.number(value, f"{name} of lead {lead}")
        return number and number * leads.microvolts_per(unit, lead)

    counts = xml.integers(xml.text(sequence, "value/digits"), f"Lead {lead}")
    return leads.Channel(lead, counts, microvolts("scale"), microvolts("origin"))
