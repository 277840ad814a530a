"""DICOM C-STORE and C-ECHO."""

import asyncio
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydicom import uid
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from ecgscreen.formats.leads import MAX_FILE_BYTES
from ecgscreen_stream import metrics, topics
from ecgscreen_stream.gateway.door import HANDSHAKE_TIMEOUT_S, Address, Door
from ecgscreen_stream.gateway.outbox import Outbox

AE_TITLE = "ECGSCREEN"
SOP_CLASSES = (
    Verification,
    uid.TwelveLeadECGWaveformStorage,
    uid.GeneralECGWaveformStorage,
    uid.General32bitECGWaveformStorage,
    uid.HemodynamicWaveformStorage,
    uid.EncapsulatedPDFStorage,  # So that a cart that is set to print shows among the rejects.
)
SYNTAXES: list[Any] = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
]
SUCCESS, OUT_OF_RESOURCES = 0x0000, 0xA700
MAX_PDU_BYTES = 2**20


async def serve(address: Address, door: Door, outbox: Outbox) -> None:
    # It logs what senders say, which may name a patient.
    _config.LOG_HANDLER_LEVEL = "none"
    logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)
    loop, threads = asyncio.get_running_loop(), ThreadPoolExecutor(door.max_connections)
    associations: dict[Any, Any] = {}

    def opened(event: Any) -> None:
        line = event.assoc.dul.socket
        line.recv = _Allowance(line.socket)
        associations[line.socket] = event.assoc

    def store(event: Any) -> int:
        sending = outbox.send("dicom", topics.RECORDINGS, event.encoded_dataset())
        confirmed = asyncio.run_coroutine_threadsafe(sending, loop).result()
        event.assoc.dul.socket.recv.renew()
        return SUCCESS if confirmed else OUT_OF_RESOURCES

    handlers: Any = [(evt.EVT_CONN_OPEN, opened), (evt.EVT_C_STORE, store)]
    try:
        server: Any = _entity(door).make_server((address.host, address.port), evt_handlers=handlers)
    except OSError as error:
        raise address.cannot_listen(error) from None
    server.socket.listen(door.max_connections)

    def talk(connection: socket.socket) -> None:
        sender = connection.getpeername()
        if door.context:
            connection.settimeout(HANDSHAKE_TIMEOUT_S)
            connection = door.context.wrap_socket(connection, server_side=True)
        with connection:
            connection.settimeout(door.idle_s)
            server.finish_request(connection, sender)
            associations.pop(connection).join()

    # pynetdicom's own loop would shake hands with one sender while all others wait.
    await door.serve("dicom", server.socket, lambda each: loop.run_in_executor(threads, talk, each))


def _entity(door: Door) -> AE:
    entity = AE(AE_TITLE)
    entity.maximum_associations, entity.maximum_pdu_size = door.max_connections, MAX_PDU_BYTES
    entity.network_timeout = entity.dimse_timeout = door.idle_s
    entity.acse_timeout = min(door.idle_s, 30)
    for sop_class in SOP_CLASSES:
        entity.add_supported_context(sop_class, SYNTAXES)
    return entity


class _Allowance:
    """Reads for pynetdicom, which would otherwise take in any amount that a sender announces."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.renew()

    def renew(self) -> None:
        self._left = MAX_FILE_BYTES

    def __call__(self, count: int) -> bytearray:
        self._left -= count
        if self._left < 0:
            metrics.TURNED_AWAY.labels("dicom", "too_large").inc()
            raise ConnectionAbortedError
        data = bytearray()
        while len(data) < count and (more := self._connection.recv(count - len(data))):
            data += more
        return data
