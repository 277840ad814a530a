"""From Kafka to the alert, with HT and PD, beside the same stream on stock ONNX Runtime."""

import asyncio
import shutil
from collections.abc import Awaitable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.installation import Backend, installation, serve, servers, worker
from benchmarks.latency import watching
from benchmarks.real_ecgs import new_patients, publish_backlog
from benchmarks.throughput import WARM_UP_S, work_off
from ecgscreen_serving.bundle import Bundle, bundles_to_run, list_bundles
from ecgscreen_stream import topics
from ecgscreen_stream.stack.servers import Stack

TARGETS = {"published": 35, "compact": 150}
BACKENDS: dict[Backend, str] = {"ours": "ecgscreen", "stock": "ONNX Runtime"}


def _alerting(models: Path, copy: Path) -> list[Bundle]:
    """Every ECG raises an HT alert, so that each can be timed. That is the most work, too."""
    shutil.copytree(models, copy)
    for bundle in list_bundles(copy):
        changes = {"status": "live"} | ({"threshold": 0.0} if bundle.card.model == "ht" else {})
        replace(bundle, card=bundle.card.model_copy(update=changes)).save_card()
    return bundles_to_run(copy, demo=True)


@dataclass(frozen=True)
class _Trial:
    stack: Stack
    models: Path
    patients: Iterator[tuple[str, bytes]]
    target: float
    seconds: float

    async def backlog(self) -> None:
        total = round(1.5 * self.target * (self.seconds + WARM_UP_S))
        async with installation(self.stack) as broker:
            await publish_backlog(broker, (file for _, file in self.patients), total)
            async with worker(self.stack, broker, f"--models={self.models}") as both_roles:
                alerts = partial(both_roles.count, 'alerts_total{model="ht"')
                figures = await work_off(self.stack, both_roles, alerts, total, self.seconds)
        print(f"    a backlog: {figures}", flush=True)

    async def latency(self) -> None:
        def publish() -> tuple[str, Awaitable[object]]:
            id, file = next(self.patients)
            return id, broker.enqueue(topics.RECORDINGS, file)

        async with (
            installation(self.stack) as broker,
            worker(self.stack, broker, f"--models={self.models}") as both_roles,
            watching(broker, topics.ALERTS["ht"], "patient_id", publish) as stopwatch,
        ):
            await both_roles.wait_ready()
            print(f"    one ECG: {await stopwatch.alone()}", flush=True)
            waits = await stopwatch.under_load(self.target / 2, self.seconds)
            print(f"    at {self.target / 2:g} a second: {waits}", flush=True)


def measure(scratch: Path, data: Path, models: Mapping[str, Path], seconds: float = 15) -> None:
    """`models` has a folder with an HT and a PD bundle for each name of TARGETS to be timed."""
    patients = new_patients(data)
    with servers(scratch / "kafka-to-alert") as stack:
        for name, folder in models.items():
            trial = _Trial(stack, stack.folder / name, patients, TARGETS[name], seconds)
            bundles = _alerting(folder, trial.models)
            for backend, runtime in BACKENDS.items():
                print(f"  {name} on {runtime} (target {trial.target} a second)", flush=True)
                serve(stack, bundles, backend)
                asyncio.run(trial.backlog())
                asyncio.run(trial.latency())
