"""A file of records, whether it is a table or holds messages."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ecgscreen.errors import InputError, SetupError
from ecgscreen.events.outputs import Reject
from ecgscreen.files import MIB, PathOrBytes, load, name_of
from ecgscreen.records.batch import Layout
from ecgscreen.records.message import is_message, message_rows
from ecgscreen.records.row import Row
from ecgscreen.records.site import Site
from ecgscreen.records.table import table_rows

MAX_FILE_BYTES = 512 * MIB


def file_rows(source: PathOrBytes, layout: Layout[Any], site: Site) -> Iterator[Row | Reject | str]:
    """Raises SetupError, before any row, where the file as a whole cannot be trusted."""
    name = name_of(Path(source)) if isinstance(source, str | os.PathLike) else "table"
    try:
        data = load(source, MAX_FILE_BYTES)
    except InputError as error:
        raise SetupError(f"{name}: {error}") from None
    if layout.in_messages and is_message(data):
        return (row for _, row in message_rows(data, [layout], site, name, limit=MAX_FILE_BYTES))
    return table_rows(data, name, layout, site)
