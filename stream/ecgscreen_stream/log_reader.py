"""Reads the records of `screening.events`."""

from pydantic import ValidationError

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.log import LOG_EVENT, LogEvent
from ecgscreen.events.outputs import Reject
from ecgscreen_stream.broker import Record


def event_in(record: Record) -> LogEvent | Reject:
    try:
        return LOG_EVENT.validate_json(record.value)
    except ValidationError:
        detail = "The record is not an event that this release knows."
        return Reject.of(record.source, InputError(Reason.MALFORMED, detail))
