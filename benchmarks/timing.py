"""Measures and reports."""

import multiprocessing
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
COMMAND = [sys.executable, "-m", "ecgscreen_cli"]


def side_by_side(*contenders: Callable[[], object], rounds: int) -> list[float]:
    """Median seconds of each, after a warm-up. They take turns, so noise hits all alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for contender, taken in zip(contenders, times, strict=True):
            time.sleep(0.02)  # Idle threads spin for a while, and would slow the next contender.
            start = time.perf_counter()
            contender()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def in_own_process(work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def report(name: str, ours_s: float, baseline_s: float) -> None:
    figures = f"{ours_s * 1000:8.1f} ms {baseline_s * 1000:8.1f} ms {baseline_s / ours_s:6.2f}x"
    print(f"  {name:<44}{figures}", flush=True)


def ecgscreen(*arguments: str | int | Path) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
