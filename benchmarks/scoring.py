"""File to score with each HT size, against the published one on stock ONNX Runtime in float32."""

import os
import time
from collections.abc import Callable
from datetime import UTC
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from tqdm import trange

from benchmarks.timing import report, side_by_side
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site

SITE, ENVELOPE = Site(UTC), Envelope("benchmark")
FILES_A_TURN = 100
PUBLISHED_MULTIPLICATIONS = 8.65e9 / 2

Scorer = Callable[[list[Path]], None]


def compare(models: dict[str, Path], files: list[Path], count: int, one_core: bool) -> None:
    """In a process of its own, because both runtimes count the cores as they load."""
    if one_core:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from benchmarks.peak import multiplications_a_second
    from ecgscreen_serving.bundle import bundles_to_run
    from ecgscreen_serving.embedded import EmbeddedScorer

    bundles = {
        size: next(each for each in bundles_to_run(folder, demo=True) if each.card.model == "ht")
        for size, folder in models.items()
    }
    stock = _stock(bundles["published"].folder / "model.onnx", one_core)

    def ours(scorer: EmbeddedScorer, batch: list[Path]) -> None:
        list(scorer.score_files(batch, ENVELOPE, SITE))

    for batch in files[:1], list(islice(cycle(files), count)):
        scorers = [EmbeddedScorer([each], len(batch) == 1) for each in bundles.values()]
        *seconds, stock_s = _each_file_s([*(partial(ours, s) for s in scorers), stock], batch)
        for size, scorer, ours_s in zip(bundles, scorers, seconds, strict=True):
            (engine,) = scorer.engines.values()
            cores = "one core" if one_core else "all cores"
            report(f"{size}, {engine.form}, {len(batch):,} files, {cores}", ours_s, stock_s)
    for name, in_bytes in (("float32", False), ("int8", True)) if one_core else ():
        rate = multiplications_a_second(in_bytes)
        least_ms = 1000 * PUBLISHED_MULTIPLICATIONS / rate
        print(f"  {name} peaks at {rate / 1e9:.0f} G a second: {least_ms:.1f} ms for published")


def _stock(model: Path, one_core: bool) -> Scorer:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if one_core else 0
    session = onnxruntime.InferenceSession(model, options)

    def score(files: list[Path]) -> None:
        for file in files:
            if isinstance(recording := prepare(file, ENVELOPE, SITE), Recording):
                session.run(["score"], {"microvolts": recording.microvolts[None]})

    return score


def _each_file_s(scorers: list[Scorer], files: list[Path]) -> list[float]:
    if len(files) == 1:
        return side_by_side(*(partial(scorer, files) for scorer in scorers), rounds=25)
    seconds = np.zeros(len(scorers))
    for at in trange(0, len(files), FILES_A_TURN, unit="turn", delay=5, leave=False):
        for number, scorer in enumerate(scorers):
            start = time.perf_counter()
            scorer(files[at : at + FILES_A_TURN])
            seconds[number] += time.perf_counter() - start
    return list(seconds / len(files))
