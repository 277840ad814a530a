"""Messages of results and patient events: HL7 v2, FHIR, or JSON with a table's columns."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic_core import from_json

from ecgscreen.errors import InputError, Reason, rejecting_damage
from ecgscreen.events.outputs import Reject
from ecgscreen.files import MIB, check_size, decoded
from ecgscreen.records import hl7v2
from ecgscreen.records.batch import Layout
from ecgscreen.records.fhir_records import FhirRecords
from ecgscreen.records.hl7_records import Hl7Records
from ecgscreen.records.row import Cells, Draft, Row, simplified
from ecgscreen.records.site import Site

MAX_MESSAGE_BYTES = 16 * MIB
MAX_OBJECTS = 5_000

Rows = Iterator[tuple[Layout[Any], Row | Reject | str]]
Drafts = list[tuple[Layout[Any], Draft]]


def is_message(data: bytes) -> bool:
    start = data[:256].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").replace(b"\0", b"")
    opens_json = start[:1] == b"{" or (start[:1] == b"[" and start[1:].lstrip()[:1] in b"{]")
    return opens_json or hl7v2.recognises(data)


def message_rows(
    data: bytes,
    layouts: Sequence[Layout[Any]],
    site: Site,
    source: str,
    arrived_at: datetime | None = None,
    limit: int = MAX_MESSAGE_BYTES,
) -> Rows:
    """Each with its layout; a string says why one is skipped. Plain JSON is of the first layout."""

    def rows(where: str, find: Callable[[], Drafts]) -> Rows:
        try:
            with rejecting_damage("message"):
                drafts = find()
        except InputError as error:
            yield layouts[0], Reject.of(where, error)
            return
        for index, (layout, draft) in enumerate(drafts):
            place = f"{where}#{index}" if len(drafts) > 1 else where
            try:
                with rejecting_damage("record"):
                    cells = draft()
                if isinstance(cells, str):
                    yield layout, cells
                else:
                    yield layout, Row(place, cells, site, arrived_at=arrived_at)
            except InputError as error:
                yield layout, Reject.of(place, error)

    def from_json_text() -> Drafts:
        check_size(len(data), limit)
        objects = _objects(data)
        if objects and all("resourceType" in each for each in objects):
            return _drafts(FhirRecords(objects, site), layouts)
        return [(layouts[0], partial(_plain, layouts[0], each)) for each in objects]

    def from_hl7(lines: list[str]) -> Drafts:
        return _drafts(Hl7Records(lines, site), layouts)

    if len(data) > limit or not hl7v2.recognises(data):
        yield from rows(source, from_json_text)
        return
    messages = list(hl7v2.split(decoded(data)))
    for number, lines in enumerate(messages, 1):
        yield from rows(
            f"{source}:{number}" if len(messages) > 1 else source, partial(from_hl7, lines)
        )


def _drafts(records: Hl7Records | FhirRecords, layouts: Sequence[Layout[Any]]) -> Drafts:
    finders = {"labs": records.labs, "patients": records.patient_events}
    return [(layout, draft) for layout in layouts for draft in finders[layout.in_messages]()]


def _objects(data: bytes) -> list[dict[str, Any]]:
    try:
        parsed = from_json(decoded(data))
    except ValueError:
        detail = "The message is neither HL7 v2 nor JSON, or is nested too deeply."
        raise InputError(Reason.MALFORMED, detail) from None
    objects = parsed if isinstance(parsed, list) else [parsed]
    if len(objects) > MAX_OBJECTS:
        raise InputError(Reason.TOO_LARGE, f"The message has over {MAX_OBJECTS} objects.")
    if not all(isinstance(each, dict) for each in objects):
        raise InputError(Reason.MALFORMED, "The message is not a JSON object or a list of them.")
    return objects


def _plain(layout: Layout[Any], given: dict[str, Any]) -> Cells:
    ours = {simplified(name): name for name in layout.columns}
    return {
        name: _cell(name, value)
        for key, value in given.items()
        if (name := ours.get(simplified(key)))
    }


def _cell(name: str, value: object) -> str:
    values = value if isinstance(value, list) else [value]
    if any(isinstance(each, dict | list) for each in values):
        raise InputError(Reason.BAD_VALUE, f"{name} is nested; it must be text or a number.")
    return ";".join(str(each).strip() for each in values if each is not None)
