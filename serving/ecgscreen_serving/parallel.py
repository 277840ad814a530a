"""Works through many ECGs on all cores, with a bounded number in memory."""

import logging
import multiprocessing
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice
from typing import TypeVar

ITEMS_PER_TASK = 16
TASKS_AHEAD = 3
"""For each process."""
# With fewer, starting a process costs more than it saves.
MIN_ITEMS_PER_PROCESS = 250
MAX_PROCESSES = 8

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """Fewer than the machine has, where this process is pinned to some."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[R]:
    """In the order of the `count` items. Each process imports the module of `work`."""
    processes = min(usable_cores(), MAX_PROCESSES, count // MIN_ITEMS_PER_PROCESS)
    if processes < 2:
        yield from map(work, items)
        return
    running: deque[Future[list[R]]] = deque()
    remaining = iter(items)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start) as pool:
        while batch := list(islice(remaining, ITEMS_PER_TASK)):
            running.append(pool.submit(_each, work, batch))
            if len(running) > TASKS_AHEAD * processes:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _each(work: Callable[[T], R], batch: list[T]) -> list[R]:
    return list(map(work, batch))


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
