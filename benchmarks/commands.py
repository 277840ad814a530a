"""Whole commands on simulated ECGs with the demo models: time, and peak memory."""

import re
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.timing import COMMAND, ecgscreen, side_by_side
from ecgscreen.files import MIB
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream.stack.install import ServerUnavailableError
from ecgscreen_stream.stack.servers import Ports, Stack

PORTS = Ports(29092, 29093, 26379, 28001)
HTTP_PORT = 29464
TIMEOUT_S = 1800


def watch(
    name: str, ecgs: int, *arguments: str | int | Path, done: Callable[[], bool] = bool
) -> None:
    """Until the command ends or `done`."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None and not done():
            if time.perf_counter() - start > TIMEOUT_S:
                raise TimeoutError(name)
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    if process.wait():
        raise RuntimeError(f"{name} failed")
    figures = f"{seconds:8.1f} s {ecgs / seconds:7.0f} ECG/s {peak / MIB:5.0f} MiB"
    print(f"  {f'{name}, {ecgs:,} ECGs':<44}{figures}", flush=True)


def worker_has_sent(ecgs: int) -> bool:
    """Every ECG ends as a score of each model or as a reject."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{HTTP_PORT}/metrics", timeout=10) as reply:
            text = reply.read().decode()
    except OSError:
        return False
    counts = re.findall(
        r'^ecgscreen_(?:scores_total{model="ht"|rejects_total).* (\S+)$', text, re.M
    )
    return sum(map(float, counts)) >= ecgs


def _stream(ecgs: int, inputs: list[str | Path]) -> None:
    kafka = [f"--kafka=127.0.0.1:{PORTS.kafka}", f"--prefix={ecgs}."]
    ecgscreen("topics", "create", *kafka)
    watch("publish", ecgs, "publish", *inputs, *kafka)
    servers = [f"--redis=redis://127.0.0.1:{PORTS.redis}", f"--triton=127.0.0.1:{PORTS.triton}"]
    options = ["--demo", "--timezone=UTC", f"--http-port={HTTP_PORT}", *kafka, *servers]
    watch("worker", ecgs, "worker", *options, done=lambda: worker_has_sent(ecgs))


def measure(scratch: Path, sizes: tuple[int, ...]) -> None:
    (seconds,) = side_by_side(lambda: ecgscreen("--help"), rounds=9)
    print(f"  {'--help':<44}{seconds:8.2f} s")
    stack = Stack(scratch / "stack", PORTS)
    for ecgs in sizes:
        folder = scratch / str(ecgs)
        watch("simulate", ecgs, "simulate", "--out", folder, "--ecgs", ecgs)
        inputs: list[str | Path] = [folder / "ecgs", "--labs", folder / "labs.csv"]
        inputs += ["--patients", folder / "patients.csv"]
        watch("screen", ecgs, "screen", *inputs, "--demo", "--out", folder / "out")
        try:
            stack.up(bundles_to_run(None, demo=True))
            _stream(ecgs, inputs)
        except ServerUnavailableError as error:
            print(f"  The stream was not timed: {error}")
        finally:
            stack.down()
