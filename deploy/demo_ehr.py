"""Stands in for an EHR in compose.yaml: it prints each alert that it gets, and accepts it."""

import asyncio
import sys
from contextlib import suppress

from hl7.mllp import start_hl7_server


async def receive(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            alert = await reader.readmessage()
            print(f"Patient {alert['PID.3']}, {alert['OBX2.5']}: {alert['OBX.5']}", flush=True)
            writer.writemessage(alert.create_ack())
            await writer.drain()
    writer.close()


async def serve(host, port):
    async with await start_hl7_server(receive, host, int(port), encoding="utf-8") as server:
        await server.serve_forever()


asyncio.run(serve(*sys.argv[1:]))
