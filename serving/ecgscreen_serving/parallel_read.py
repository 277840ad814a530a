"""Reads many ECG files on all cores, with a bounded number in memory."""

import logging
import multiprocessing
import os
import threading
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site

FILES_PER_TASK = 16
# Below this, starting the processes costs more than they save.
MIN_FILES = 300
MAX_PROCESSES = 8

Job = tuple[Path, Envelope]


def read_all(jobs: Sequence[Job], site: Site) -> Iterator[Recording | Reject]:
    """In the order of `jobs`."""
    processes = min(os.cpu_count() or 1, MAX_PROCESSES)
    if len(jobs) < MIN_FILES or processes == 1:
        yield from (prepare(file, envelope, site) for file, envelope in jobs)
        return
    running: deque[Future[list[Recording | Reject]]] = deque()
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start) as pool:
        for start in range(0, len(jobs), FILES_PER_TASK):
            running.append(pool.submit(_read, jobs[start : start + FILES_PER_TASK], site))
            if len(running) > 8 * processes:
                yield from running.popleft().result()
        for task in running:
            yield from task.result()


def _read(jobs: Sequence[Job], site: Site) -> list[Recording | Reject]:
    return [prepare(file, envelope, site) for file, envelope in jobs]


def _start() -> None:
    def die_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    # A library's complaints may quote a patient id.
    warnings.simplefilter("ignore")
    logging.disable()
    threading.Thread(target=die_with_parent, daemon=True).start()
