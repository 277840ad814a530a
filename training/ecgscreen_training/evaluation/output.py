"""Writes an evaluation for programs, for people, and for `models promote`."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path

from ecgscreen.files import write_whole
from ecgscreen_reports.evaluation import evaluation_page
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.evidence import EVALUATION_FILE, Evidence
from ecgscreen_training.evaluation.analysis import Metrics

METRICS_FILE = "metrics.json"
PAGE_FILE = "report.html"

log = logging.getLogger(__name__)


def baseline_lines(metrics: Metrics) -> Iterator[str]:
    for name, its in metrics["baselines"].items():
        p = "" if its["p_value"] is None else f", p = {its['p_value']:.2g}"
        yield f"Baseline of {name}: AUC {its['auc']:.3f}; the network {its['difference']:+.3f}{p}"


def write_evaluation(metrics: Metrics, out: Path, bundle: Bundle | None = None) -> Evidence:
    out.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format_version": 1} | metrics, indent=1, allow_nan=False)
    write_whole(out / METRICS_FILE, text.encode())
    write_whole(out / PAGE_FILE, evaluation_page(metrics).encode())
    evidence = Evidence.model_validate(metrics)
    if bundle:
        try:
            write_whole(
                bundle.folder / EVALUATION_FILE, evidence.model_dump_json(indent=2).encode()
            )
        except OSError as error:
            log.warning("`models promote` will not find this evaluation: %s", error)
    return evidence
