"""Reads the records of `screening.events`."""

from pydantic import ValidationError

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.log import LOG_EVENT, LogEvent
from ecgscreen.events.outputs import Reject
from ecgscreen_stream.record import Record


def parse_event(value: bytes) -> LogEvent | None:
    try:
        return LOG_EVENT.validate_json(value)
    except ValidationError:
        return None


def event_in(record: Record) -> LogEvent | Reject:
    if (event := parse_event(record.value)) is not None:
        return event
    detail = "The record is not an event that this release knows."
    return Reject.of(record.source, InputError(Reason.MALFORMED, detail))
