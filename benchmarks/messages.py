"""Reading results from HL7 v2 and FHIR, and delivering alerts."""

import asyncio
import json
import time
from datetime import UTC, datetime
from functools import partial

import ecgscreen
from benchmarks.timing import COMMAND
from ecgscreen.events.outputs import Alert
from ecgscreen_stream.broker import reached
from ecgscreen_stream.mllp import framed, header_of, read_frame
from ecgscreen_stream.provision import create_topics
from ecgscreen_stream.servers import Cluster

RESULT = (
    "MSH|^~\\&|LAB|MAIN|ECG|HERE|20260304150000||ORU^R01|{0}|P|2.5.1\r"
    "PID|1||A{0}^^^HOSP^MR||||19600201|F\rOBR|1||{0}|3016-3^TSH^LN|||20260304110000\r"
    "OBX|1|NM|3016-3^TSH^LN||1.2|mIU/L|0.4-4.0|N|||F\r"
)


def show_rate(name: str, count: int, seconds: float) -> None:
    print(f"  {f'{name}, {count:,}':<44}{count / seconds:8.0f} a second", flush=True)


def _bundle(count: int) -> bytes:
    def resources(number: int) -> list[dict[str, object]]:
        who = {
            "resourceType": "Patient",
            "id": f"p{number}",
            "identifier": [{"value": f"A{number}"}],
        }
        result = {
            "resourceType": "Observation",
            "status": "final",
            "code": {"coding": [{"system": "http://loinc.org", "code": "3016-3"}]},
            "subject": {"reference": f"Patient/p{number}"},
            "effectiveDateTime": "2026-03-04T11:00:00Z",
            "valueQuantity": {"value": 1.2, "unit": "mIU/L"},
        }
        return [{"resource": who}, {"resource": result}]

    entries = [entry for number in range(count) for entry in resources(number)]
    return json.dumps({"resourceType": "Bundle", "entry": entries}).encode()


def measure_reading(sizes: tuple[int, ...]) -> None:
    read = partial(ecgscreen.read_labs, timezone="UTC")
    read(_bundle(1))
    for count in sizes:
        hl7 = "".join(map(RESULT.format, range(count))).encode()
        for name, data in ("HL7 v2", hl7), ("FHIR", _bundle(count)):
            start = time.perf_counter()
            show_rate(f"read_labs, {name}", len(read(data)), time.perf_counter() - start)


async def measure_delivery(bootstrap: str, count: int) -> None:
    """A backlog, to an MLLP receiver that answers at once."""
    cluster, done = Cluster(bootstrap, f"deliver{count}."), asyncio.Event()
    arrivals: list[float] = []

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while len(arrivals) < count and (message := header_of(await read_frame(reader))):
            writer.write(framed(f"MSH|^~\\&|\rMSA|AA|{message.header(10)}\r".encode()))
            arrivals.append(time.perf_counter())
        done.set()

    await create_topics(cluster, partitions=4)
    usual = {"state": "open", "model": "ht", "model_version": "1", "score": 1, "threshold": 0}
    usual |= {"test": True, "acquired_at": datetime.now(UTC)}
    ids = ("alert_id", "ecg_id", "patient_id", "patient_key")
    async with reached(cluster) as broker:
        await broker.send(
            [Alert.model_validate(usual | dict.fromkeys(ids, f"a{n}")) for n in range(count)]
        )
    async with await asyncio.start_server(receive, "127.0.0.1", 0) as server:
        to = f"--to-mllp=mllp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        options = [to, f"--kafka={bootstrap}", f"--prefix={cluster.prefix}", "--http-port=0"]
        process = await asyncio.create_subprocess_exec(
            *COMMAND,
            "deliver",
            "--name=bench",
            "--for-tests",
            *options,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            await asyncio.wait_for(done.wait(), 600)
        finally:
            process.kill()
            await process.wait()
    show_rate("deliver, MLLP", count, arrivals[-1] - arrivals[0])
