"""JSON messages: one object, or a list of them, with a table's columns as fields."""

from datetime import datetime
from typing import Any

from pydantic_core import from_json

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.outputs import Reject
from ecgscreen.files import MIB, check_size
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import Row, simplified
from ecgscreen.records.site import Site

MAX_MESSAGE_BYTES = MIB
MAX_OBJECTS = 5_000


def message_rows(
    data: bytes, layout: Layout[Any], site: Site, source: str, arrived_at: datetime
) -> list[Row | Reject]:
    try:
        objects = _objects(data)
    except InputError as error:
        return [Reject.of(source, error)]
    ours = {simplified(name): name for name in layout.columns}
    rows: list[Row | Reject] = []
    for index, given in enumerate(objects):
        where = f"{source}#{index}" if len(objects) > 1 else source
        try:
            cells = {
                name: _cell(name, value)
                for key, value in given.items()
                if (name := ours.get(simplified(key)))
            }
            rows.append(Row(where, cells, site, arrived_at=arrived_at))
        except InputError as error:
            rows.append(Reject.of(where, error))
    return rows


def _objects(data: bytes) -> list[dict[str, Any]]:
    check_size(len(data), MAX_MESSAGE_BYTES)
    try:
        parsed = from_json(data.decode("utf-8-sig"))
    except ValueError:
        detail = "The message is not JSON in UTF-8, or is nested too deeply."
        raise InputError(Reason.MALFORMED, detail) from None
    objects = parsed if isinstance(parsed, list) else [parsed]
    if len(objects) > MAX_OBJECTS:
        raise InputError(Reason.TOO_LARGE, f"The message has over {MAX_OBJECTS} objects.")
    if not all(isinstance(each, dict) for each in objects):
        raise InputError(Reason.MALFORMED, "The message is not a JSON object or a list of them.")
    return objects


def _cell(name: str, value: object) -> str:
    values = value if isinstance(value, list) else [value]
    if any(isinstance(each, dict | list) for each in values):
        raise InputError(Reason.BAD_VALUE, f"{name} is nested; it must be text or a number.")
    return ";".join(str(each).strip() for each in values if each is not None)
