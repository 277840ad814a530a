"""HL7 v2 over MLLP."""

import asyncio
import socket
from datetime import UTC, datetime
from functools import partial

from ecgscreen.records.hl7_records import PATIENT_TYPES, RESULT_TYPES, UNSUPPORTED_TYPE
from ecgscreen.records.hl7v2 import Message
from ecgscreen.records.message import MAX_MESSAGE_BYTES
from ecgscreen_stream import metrics, topics
from ecgscreen_stream.gateway.door import Address, Door
from ecgscreen_stream.gateway.outbox import RETRY, Outbox
from ecgscreen_stream.mllp import framed, header_of, read_frame

TOPICS = dict.fromkeys(RESULT_TYPES, topics.LABS) | dict.fromkeys(PATIENT_TYPES, topics.PATIENTS)
# In the original mode, and in the enhanced.
ACCEPTED, REFUSED, TRY_AGAIN = ("AA", "CA"), ("AE", "CR"), ("AR", "CE")
UNREADABLE = Message(["MSH|^~\\&|||||||ACK||P|2.5.1"], ())


async def serve(address: Address, door: Door, outbox: Outbox) -> None:
    await door.serve("mllp", address.listen(), partial(_talk, door, outbox))


async def _talk(door: Door, outbox: Outbox, connection: socket.socket) -> None:
    reader = asyncio.StreamReader(MAX_MESSAGE_BYTES)
    protocol = asyncio.StreamReaderProtocol(reader)
    transport = await door.attach(connection, protocol)
    writer = asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())
    try:
        while True:
            async with asyncio.timeout(door.idle_s):
                await writer.drain()
                data = await read_frame(reader)
            writer.write(framed(await _answer(data, outbox)))
    except asyncio.LimitOverrunError:
        metrics.TURNED_AWAY.labels("mllp", "too_large").inc()
        header = header_of(await reader.read(4096)) or UNREADABLE
        writer.write(framed(_acknowledgement(header, REFUSED, "The message is too large.")))
        # Closing on unread bytes would reset the connection, and the answer with it.
        async with asyncio.timeout(door.idle_s):
            while (rest := await reader.read(2**16)) and b"\x1c" not in rest:
                pass
    finally:
        transport.abort()


async def _answer(data: bytes, outbox: Outbox) -> bytes:
    header = header_of(data)
    if header is None or header.type not in TOPICS:
        metrics.RECEIVED.labels("mllp", "refused").inc()
        why = UNSUPPORTED_TYPE if header else "The message has no valid MSH segment."
        return _acknowledgement(header or UNREADABLE, REFUSED, why)
    if await outbox.send("mllp", TOPICS[header.type], data):
        return _acknowledgement(header, ACCEPTED)
    return _acknowledgement(header, TRY_AGAIN, RETRY)


def _acknowledgement(message: Message, codes: tuple[str, str], text: str = "") -> bytes:
    """In the sender's own delimiters, with its own fields as it wrote them."""
    theirs = [*map(str, message.parsed[0]), *[""] * 12]
    field, delimiters = theirs[1:3]
    kind = delimiters[0].join(("ACK", message.parsed.escape(message.trigger), "ACK"))
    now = datetime.now(UTC)
    header = ["MSH", delimiters, *theirs[5:7], *theirs[3:5], f"{now:%Y%m%d%H%M%S%z}", "", kind]
    header += [f"{now:%y%m%d%H%M%S%f}", *theirs[11:13]]
    enhanced = message.header(15) in ("AL", "SU", "ER")
    answer = ["MSA", codes[enhanced], theirs[10], message.parsed.escape(text)]
    return "".join(field.join(each).rstrip(field) + "\r" for each in (header, answer)).encode(
        "latin-1"
    )
