"""Each gateway's rate of confirmed messages. The senders and Kafka share its cores."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import aiohttp

from benchmarks.commands import HTTP_PORT, PORTS
from benchmarks.messages import RESULT, measure_delivery, show_rate
from benchmarks.timing import COMMAND, ecgscreen, report, side_by_side
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream.mllp import framed, read_frame
from ecgscreen_stream.stack.process import is_listening
from ecgscreen_stream.stack.servers import Stack

DICOM, HTTP, MLLP, PEER = range(29100, 29104)
CONNECTIONS = 8
SETTLE_S = 0.1


@contextmanager
def _running(port: int, *command: str | Path) -> Iterator[None]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_listening(port) and process.poll() is None:
                time.sleep(0.1)
            time.sleep(2)  # For it to reach Kafka.
            yield
        finally:
            process.terminate()


def _rate(name: str, count: int, send: Callable[[], object]) -> None:
    start = time.perf_counter()
    send()
    show_rate(name, count, time.perf_counter() - start)


def _in_parallel(sender: Callable[[Sequence[bytes]], Awaitable[None]], bodies: list[bytes]) -> None:
    async def send_all() -> None:
        await asyncio.gather(*(sender(bodies[n::CONNECTIONS]) for n in range(CONNECTIONS)))

    asyncio.run(send_all())


async def _post(bodies: Sequence[bytes]) -> None:
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for body in bodies:
            async with session.post(f"http://127.0.0.1:{HTTP}/ecg", data=body) as reply:
                await reply.read()


async def _mllp(bodies: Sequence[bytes]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", MLLP)
    for body in bodies:
        writer.write(framed(body))
        if b"MSA|AA" not in await read_frame(reader):
            raise RuntimeError("a result was not accepted")
    writer.close()


def _drop(ready: Path, watched: Path) -> None:
    arrived = ready.rename(watched / ready.name)
    while any(arrived.iterdir()):
        time.sleep(0.1)
    arrived.rmdir()


def _compare_c_store(storescu: Path, files: list[Path], scratch: Path) -> None:
    def send(port: int) -> None:
        quick = os.environ | {"TCP_NODELAY": "1"}
        subprocess.run([storescu, "127.0.0.1", str(port), *files], check=True, env=quick)

    peer = [sys.executable, "-m", "pynetdicom", "storescp", str(PEER), "-ba", "127.0.0.1"]
    for name, options in (
        ("keeping files", ["-od", str(scratch / "kept")]),
        ("keeping none", ["--ignore"]),
    ):
        with _running(PEER, *peer, *options):
            ours, theirs = side_by_side(lambda: send(DICOM), lambda: send(PEER), rounds=3)
        report(f"C-STORE, beside storescp {name}", ours / len(files), theirs / len(files))


def measure(scratch: Path, data: Path, sizes: tuple[int, ...]) -> None:
    ecgscreen("simulate", "--out", scratch / "carts", "--ecgs", 100)
    simulated, watched = sorted(scratch.glob("carts/ecgs/*")), scratch / "watched"
    kinds = {"simulated DICOM": simulated, "real MUSE": sorted(data.glob("vendor-files/muse/*"))}
    watched.mkdir()
    stack = Stack(scratch / "gateway-stack", PORTS)
    options = [f"--dicom={DICOM}", f"--http={HTTP}", f"--mllp={MLLP}", f"--folder={watched}"]
    options += [f"--settle-seconds={SETTLE_S}", "--delete-sent", f"--http-port={HTTP_PORT}"]
    try:
        stack.up(bundles_to_run(None, demo=True))
        with _running(HTTP, *COMMAND, "gateway", f"--kafka=127.0.0.1:{PORTS.kafka}", *options):
            _in_parallel(
                _post, [simulated[0].read_bytes()] * 1000
            )  # Java is slow until it is warm.
            for count in sizes:
                for kind, files in kinds.items():
                    if files:
                        _ecgs(kind, [each.read_bytes() for each in files], count, scratch)
                results = [RESULT.format(number).encode() for number in range(5 * count)]
                _rate("MLLP results", len(results), partial(_in_parallel, _mllp, results))
            if dcmdump := shutil.which("dcmdump"):  # pynetdicom has a storescu too.
                _compare_c_store(Path(dcmdump).with_name("storescu"), simulated, scratch)
            else:
                print("  C-STORE was not timed: dcmtk is not installed.")
        for count in sizes:
            asyncio.run(measure_delivery(f"127.0.0.1:{PORTS.kafka}", count))
    finally:
        stack.down()


def _ecgs(kind: str, samples: list[bytes], count: int, scratch: Path) -> None:
    bodies = [samples[number % len(samples)] for number in range(count)]
    _rate(f"HTTP, {kind}", count, lambda: _in_parallel(_post, bodies))
    (ready := scratch / "ready").mkdir()
    for number, body in enumerate(bodies):
        (ready / str(number)).write_bytes(body)
    _rate(f"folder, {kind}", count, lambda: _drop(ready, scratch / "watched"))
