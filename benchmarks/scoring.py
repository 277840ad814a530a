"""File to score with the published HT network, against stock ONNX Runtime in float32."""

import os
from datetime import UTC
from functools import partial
from pathlib import Path

from benchmarks.timing import report, side_by_side
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site

SITE, ENVELOPE = Site(UTC), Envelope("benchmark")


def compare(models: Path, files: list[Path], one_core: bool) -> None:
    """In a process of its own, because both runtimes count the cores as they load."""
    if one_core:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    from ecgscreen_serving.bundle import list_bundles
    from ecgscreen_serving.embedded import EmbeddedScorer

    (bundle,) = list_bundles(models)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if one_core else 0
    session = onnxruntime.InferenceSession(bundle.folder / "model.onnx", options)

    def stock(batch: list[Path]) -> None:
        for file in batch:
            if isinstance(recording := prepare(file, ENVELOPE, SITE), Recording):
                session.run(["score"], {"microvolts": recording.microvolts[None]})

    def ours(scorer: EmbeddedScorer, batch: list[Path]) -> None:
        list(scorer.score_files(batch, ENVELOPE, SITE))

    for batch, rounds in (files[:1], 25), (files, 3):
        scorer = EmbeddedScorer([bundle], one_at_a_time=len(batch) == 1)
        seconds = side_by_side(partial(ours, scorer, batch), partial(stock, batch), rounds=rounds)
        cores, precision = (
            "one core" if one_core else "all cores",
            scorer.engines[bundle.card].form,
        )
        report(f"{len(batch)} at once, {cores}, {precision}", *(s / len(batch) for s in seconds))
