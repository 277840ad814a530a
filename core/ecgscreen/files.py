"""Reads a path or bytes within a size limit, and writes a file whole."""

import os
import uuid
from pathlib import Path

from ecgscreen.errors import InputError, Reason

MIB = 1024 * 1024
PARTIAL = ".partial"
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
                size = os.fstat(file.fileno()).st_size
                check_size(size, limit)
                # A read reserves all the memory that it may need. Only a pipe, or a file that is
                # growing, holds more than its size.
                data = file.read(size + 1)
                if len(data) > size:
                    data += file.read(limit - size)
        except OSError as error:
            detail = f"The file cannot be read: {error.strerror}."
            raise InputError(Reason.UNREADABLE, detail) from None
    check_size(len(data), limit)
    return data


def decoded(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit  # Slow to import, and no ECG needs it.

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def write_whole(path: Path, data: bytes) -> None:
    """After a crash or a power cut, the file is either the old one or the new one."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}{PARTIAL}")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def name_of(path: Path) -> str:
    """The path as text that JSON can hold, whatever bytes the file system allowed in it."""
    return os.fsencode(path).decode(errors="backslashreplace")
