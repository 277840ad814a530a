"""From a simulated hospital to alerts from a model trained on it, on real servers."""

import asyncio
import json
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.commands import HTTP_PORT, PORTS, worker_has_sent
from benchmarks.timing import COMMAND
from ecgscreen_serving.bundle import DEMO_BUNDLES, list_bundles
from ecgscreen_stream import topics
from ecgscreen_stream.broker import reached
from ecgscreen_stream.servers import Cluster

FOLDER = Path("build/closed-loop")
FIRST_ECGS, LATER_ECGS = 3000, 300
EPOCHS = 4
WAIT_S = 240
KAFKA = f"--kafka=127.0.0.1:{PORTS.kafka}"
KEY, MODELS, ZONE = "--key-file=site.key", "--models=models", "--timezone=UTC"
STACK_UP = [
    *("stack", "up", "--stack-dir=stack", MODELS, "--demo"),
    *(f"--{name}-port={port}" for name, port in asdict(PORTS).items()),
]
START = time.monotonic()


def _run(*arguments: str) -> None:
    print(f"\n[{time.monotonic() - START:3.0f} s] ecgscreen {' '.join(arguments)}", flush=True)
    subprocess.run([*COMMAND, *arguments], cwd=FOLDER, check=True)


def _wait(what: str, done: Callable[[], bool]) -> None:
    print(f"Waiting for {what}.", flush=True)
    deadline = time.monotonic() + WAIT_S
    while not done():
        if time.monotonic() > deadline:
            raise SystemExit(f"Gave up on {what}. See {FOLDER / 'worker.log'}")
        time.sleep(0.5)


def _worker_uses(name: str, status: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{HTTP_PORT}/metrics") as page:
        return f'ecgscreen_model{{name="{name}",status="{status}"}} 1' in page.read().decode()
    return False


def _events(topic: str) -> list[dict[str, Any]]:
    async def read() -> list[dict[str, Any]]:
        async with reached(Cluster(f"127.0.0.1:{PORTS.kafka}")) as broker:
            extents = await broker.extents(topic, range(broker.partitions[topic]))
            return [
                json.loads(record.value)
                for partition, held in extents.items()
                async for record in broker.records(topic, partition, held)
            ]

    return asyncio.run(read())


def _accounted_for() -> int:
    scores = _events(topics.SCORES)
    live = {
        each["ecg_id"] for each in scores if (each["model"], each["model_status"]) == ("ht", "live")
    }
    return len(live) + len({each["reject_id"] for each in _events(topics.REJECTS)})


def _send(name: str, seed: int, ecgs: int, in_all: int) -> None:
    # A low TSH is made commoner than in life, so that minutes of training have enough cases.
    _run("simulate", f"--out={name}", f"--ecgs={ecgs}", f"--seed={seed}", "--ht-share=0.2", ZONE)
    tables = (f"--{kind}={name}/{kind}.csv" for kind in ("labs", "patients"))
    _run("publish", f"{name}/ecgs", *tables, KAFKA, ZONE)
    _wait("the worker", lambda: worker_has_sent(in_all))
    _wait(f"a live score or a reject of each of {in_all} ECGs", lambda: _accounted_for() == in_all)


def _alerts_of(version: str) -> int:
    alerts = _events(topics.ALERTS["ht"])
    return len({each["alert_id"] for each in alerts if each["model_version"] == version})


def _loop() -> None:
    _send("first", 0, FIRST_ECGS, FIRST_ECGS)
    _run("archive", "key", "site.key")
    _run("archive", "stream", KEY, KAFKA, ZONE)
    _run("cohort", "ht", KEY, "--patients=first/history/patients.csv", "--out=cohort")
    _run("train", "cohort", MODELS, "--size=tiny", f"--epochs={EPOCHS}")
    _run("evaluate", "cohort", MODELS, "--demo", "--out=evaluation")
    (new,) = (each.card for each in list_bundles(FOLDER / "models") if each.card.status == "shadow")
    _run(*STACK_UP)
    _wait("the shadow model", lambda: _worker_uses(new.name, "shadow"))
    _send("in-shadow", 1, LATER_ECGS, FIRST_ECGS + LATER_ECGS)
    if _alerts_of(new.version):
        raise SystemExit("The shadow model raised an alert.")
    _run("models", "promote", new.name, MODELS, KAFKA, "--by=make closed-loop", "--yes")
    _wait("the promotion", lambda: _worker_uses(new.name, "live"))
    _send("live", 2, LATER_ECGS, FIRST_ECGS + 2 * LATER_ECGS)
    _wait("its alerts", lambda: _alerts_of(new.version) > 0)
    _run("models", "rollback", new.name, MODELS, "--by=make closed-loop")
    _wait("the rollback", lambda: _worker_uses(new.name, "shadow"))
    print(f"\n{new.name} raised {_alerts_of(new.version)} alerts on simulated ECGs. None was lost.")


def main() -> None:
    if FOLDER.exists():
        _run("stack", "down", "--stack-dir=stack")
        shutil.rmtree(FOLDER)
    shutil.copytree(DEMO_BUNDLES, FOLDER / "models")
    servers = [f"--redis=redis://127.0.0.1:{PORTS.redis}", f"--triton=127.0.0.1:{PORTS.triton}"]
    command = [*COMMAND, "worker", MODELS, "--demo", ZONE, KAFKA, *servers]
    try:
        _run(*STACK_UP)
        with (FOLDER / "worker.log").open("w") as log:
            worker = subprocess.Popen(
                [*command, f"--http-port={HTTP_PORT}"], cwd=FOLDER, stderr=log
            )
        try:
            _loop()
        finally:
            worker.terminate()
            worker.wait()
    finally:
        _run("stack", "down", "--stack-dir=stack")
    print(
        f"The loop closed in {time.monotonic() - START:.0f} s. See {FOLDER}/evaluation/report.html"
    )


if __name__ == "__main__":
    main()
