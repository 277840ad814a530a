"""Makes PDFs in a process of its own, where neither a hang nor a crash can reach the alerts."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from math import ceil
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from tqdm import tqdm

from ecgscreen.events.outputs import Alert
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.servers import Cluster

NICENESS = 5
REAP_S = 1
# An alert can be revised for 45 days, and a TSH from 30 days before its ECG can answer it.
HISTORY = timedelta(days=75)


class NoPdfError(Exception):
    """The message quotes no patient data."""


class NotReadyError(NoPdfError):
    """It is no fault of this alert."""


@dataclass(frozen=True)
class PdfSettings:
    cluster: Cluster
    models: Path | None
    zone: tzinfo
    limit_s: float


class PdfMaker:
    """For one caller at a time."""

    def __init__(self, settings: PdfSettings) -> None:
        self._settings = settings
        self._running: tuple[BaseProcess, Connection] | None = None

    async def make(self, alert: Alert) -> bytes:
        return await asyncio.to_thread(self._make, alert)

    async def stop(self) -> None:
        self._kill()

    def _make(self, alert: Alert) -> bytes:
        pipe = self._ready()
        answer: bytes | str = f"it took over {self._settings.limit_s:g} s"
        try:
            pipe.send(alert)
            if pipe.poll(self._settings.limit_s):
                answer = pipe.recv()
        except (EOFError, OSError):
            answer = "its process ended"
        if isinstance(answer, str):
            self._kill()
            raise NoPdfError(answer)
        return answer

    def _ready(self) -> Connection:
        if self._running and self._running[0].is_alive():
            return self._running[1]
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._settings), daemon=True)
        fault: str | None = "its process ended"
        with suppress(EOFError, OSError), theirs:
            process.start()
            theirs.close()
            self._running = process, ours
            fault = ours.recv()
        if fault:
            self._kill()
            raise NotReadyError(fault)
        return ours

    def _kill(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].join(REAP_S)


def _serve(pipe: Connection, settings: PdfSettings) -> None:
    os.nice(NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Libraries' warnings and tracebacks may quote patient data.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    logging.disable()
    # Its own lock is a named semaphore, which would outlive this process when it is killed.
    tqdm.set_lock(threading.RLock())
    try:
        asyncio.run(_answer(pipe, settings))
    except Exception as error:  # noqa: BLE001
        pipe.send(type(error).__name__)


async def _answer(pipe: Connection, settings: PdfSettings) -> None:
    # Imported here, so that the deliverer's own process stays small and starts as fast.
    from ecgscreen_reports.evidence.content import content_of
    from ecgscreen_reports.evidence.examine import examine
    from ecgscreen_reports.evidence.models import Models
    from ecgscreen_reports.evidence.pdf import evidence_pdf
    from ecgscreen_stream.reporting.history import History

    models = Models(settings.models)
    async with Broker.connected(settings.cluster, topics.PIPELINE) as broker:
        history = History(broker, datetime.now(UTC) - HISTORY, None)
        await history.catch_up()
        pipe.send(None)
        while True:
            alert = await asyncio.to_thread(pipe.recv)
            # So that a hang ends also when the deliverer has died and cannot end it.
            signal.alarm(ceil(settings.limit_s) + 1)
            history.forget((now := datetime.now(UTC)) - HISTORY)
            await history.catch_up()
            (findings,) = examine([await history.case_of(alert, now)], models)
            pipe.send(evidence_pdf(content_of(findings, settings.zone)))
            signal.alarm(0)
