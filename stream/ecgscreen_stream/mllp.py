"""MLLP's frames."""

import asyncio

from hl7.mllp.streams import CARRIAGE_RETURN, END_BLOCK, START_BLOCK

from ecgscreen.errors import DAMAGE, InputError
from ecgscreen.records import hl7v2

MAX_HEADER_BYTES = 4096


def framed(message: bytes) -> bytes:
    frame: bytes = START_BLOCK + message + END_BLOCK + CARRIAGE_RETURN
    return frame


async def read_frame(reader: asyncio.StreamReader) -> bytes:
    """Some senders put a line end between frames, and some leave the last byte of one out."""
    block = await reader.readuntil(END_BLOCK)
    return block[block.find(START_BLOCK) + 1 : -1]


def header_of(data: bytes, wanted: tuple[str, ...] = ()) -> hl7v2.Message | None:
    """The start of a message. Latin-1 keeps every byte, whatever the real encoding is."""
    text = data[:MAX_HEADER_BYTES].replace(b"\xef\xbb\xbf", b"").decode("latin-1")
    try:
        return hl7v2.Message(next(hl7v2.split(text), [""]), wanted)
    except (InputError, *DAMAGE):
        return None
