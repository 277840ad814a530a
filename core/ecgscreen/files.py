"""Takes a path or bytes, within a size limit."""

import os
from pathlib import Path

from ecgscreen.errors import InputError, Reason

MIB = 1024 * 1024
PathOrBytes = str | os.PathLike[str] | bytes | bytearray | memoryview


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(Reason.TOO_LARGE, f"The input is too large: over {limit // MIB} MiB.")


def load(source: PathOrBytes, limit: int) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    else:
        try:
            with Path(source).open("rb") as file:
                check_size(os.fstat(file.fileno()).st_size, limit)
                data = file.read(limit + 1)
        except OSError as error:
            detail = f"The file cannot be read: {error.strerror}."
            raise InputError(Reason.UNREADABLE, detail) from None
    check_size(len(data), limit)
    return data


def name_of(path: Path) -> str:
    """The path as text that JSON can hold, whatever bytes the file system allowed in it."""
    return os.fsencode(path).decode(errors="backslashreplace")
