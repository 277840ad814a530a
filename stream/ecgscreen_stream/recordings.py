"""Reads a record of `ecg.recordings`."""

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site
from ecgscreen_stream.record import Record

HEADERS = ("patient_id", "site", "care_setting")


def recording_in(record: Record, site: Site) -> Recording | Reject:
    try:
        given = {
            name: value.decode().strip()
            for name, value in record.headers
            if name in HEADERS and value
        }
    except UnicodeDecodeError:
        return Reject.of(record.source, InputError(Reason.MALFORMED, "A header is not UTF-8."))
    envelope = Envelope(
        record.source,
        record.arrived_at(),
        patient_id=given.get("patient_id"),
        site=given.get("site"),
        care_setting=given.get("care_setting"),
    )
    return prepare(record.value, envelope, site)
