"""`report` on a simulated hospital's output, and on copies of it that make 100,000 ECGs."""

import resource
import time
from datetime import UTC, timedelta
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from benchmarks.commands import watch
from benchmarks.timing import ecgscreen
from ecgscreen.events.base import derive_id
from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.log import LOG_EVENT
from ecgscreen.events.outputs import Alert, Pair, Reject, Score
from ecgscreen_reports.evidence.models import Model
from ecgscreen_reports.evidence.occlusion import MOST_RUNS
from ecgscreen_serving import screen_output
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_serving.screen import Screening
from ecgscreen_serving.screen_output import FACTS_FILE, OUTPUT_FILES, REPORT_FILE, read_lines

M = TypeVar("M", bound=BaseModel)

SCREENED, DAYS, COPIES = 2_000, 4, 50
EVIDENCE = 50
KINDS: dict[str, Any] = {"scores": Score, "pairs": Pair, "alerts": Alert, "rejects": Reject}


def measure(scratch: Path) -> None:
    hospital, small, large = (scratch / f"report-{name}" for name in ("in", "small", "large"))
    ecgscreen("simulate", "--out", hospital, "--ecgs", SCREENED, "--days", DAYS)
    tables = [f"--labs={hospital / 'labs.csv'}", f"--patients={hospital / 'patients.csv'}"]
    ecgscreen("screen", hospital / "ecgs", *tables, "--demo", "--out", small)
    _multiply(small, large)
    _report(small, SCREENED)
    _report(large, SCREENED * COPIES)
    _published(scratch / "report-models")


def _multiply(small: Path, large: Path) -> None:
    """The copies are older, so the alerts that get evidence have their files."""
    run = screen_output.read_run(small)
    assert run is not None
    screening = Screening(run.as_of)
    for name, kind in KINDS.items():
        for event in read_lines(small / OUTPUT_FILES[name], kind.model_validate_json):
            for number in range(COPIES):
                screening.events.record(_copy(event, number))
    for fact in read_lines(small / FACTS_FILE, LOG_EVENT.validate_json):
        assert isinstance(fact, ScoredEcg | LabResult)
        screening.behind_alerts += [_copy(fact, number) for number in range(COPIES)]
    large.mkdir()
    screen_output.write(large, screening, bundles_to_run(None, demo=True), None, UTC)


def _copy(event: M, number: int) -> M:
    changes = {}
    for name, value in event if number else ():
        if value and name.endswith("_at"):
            changes[name] = value - timedelta(days=number * DAYS)
        elif value and name in ("patient_id", "patient_key", "source"):
            changes[name] = f"{number}{value}"
        elif value and name.endswith("_id"):
            changes[name] = derive_id(value, number)
    return event.model_copy(update=changes)


def _report(out: Path, ecgs: int) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    watch("report", ecgs, "report", out)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    page = (out / REPORT_FILE).read_bytes()
    if (explained := page.count(b"the model scores it")) != EVIDENCE:
        raise RuntimeError(f"{explained} alerts have their whole evidence, not {EVIDENCE}")
    print(f"  {'':<44}{cpu_s:8.1f} s of CPU, {len(page) / 1e6:.1f} MB", flush=True)


def _published(models: Path) -> None:
    """Timed by its runs: an untrained network marks no stretch, and would be spared some."""
    ecgscreen("models", "init", "ht", "--size", "published", "--models", models)
    network = Model(bundles_to_run(models, demo=True)[0]).network
    rows = np.random.default_rng(0).normal(0, 200, (1 + MOST_RUNS, 12, 5000)).astype(np.float32)
    network(rows[:2])
    start, cpu_start = time.perf_counter(), time.process_time()
    network(rows)
    seconds, cpu_s = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"  {'runs of published HT for one alert':<44}{seconds:8.1f} s {cpu_s:5.1f} s of CPU")
