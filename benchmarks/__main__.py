"""Prints every timing of one run."""

import logging
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks import scoring
from benchmarks.timing import ecgscreen

PARTS = (
    "scoring",
    "readers",
    "measuring",
    "commands",
    "gateways",
    "study",
    "mortality",
    "training",
)
SCORED_FILES = 48


def _cpu() -> str:
    from ecgscreen_serving.engine import cpu_runs, openvino  # type: ignore[attr-defined]

    name = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"{name}, {os.cpu_count()} cores, {'with' if cpu_runs('bfloat16') else 'no'} bfloat16"


def _scoring(scratch: Path, data: Path) -> None:
    files = sorted(data.glob("vendor-files/muse/v9*")) + sorted(data.glob("vendor-files/philips/*"))
    files += sorted(data.glob("chapman-shaoxing/records/*.hea"))
    kind = "real" if files else "simulated"
    if not files:
        ecgscreen("simulate", "--out", scratch / "ecgs", "--ecgs", SCORED_FILES)
        files = sorted(scratch.glob("ecgs/*/*.dcm"))
    ecgscreen("models", "init", "ht", "--size", "published", "--models", scratch / "models")
    print(f"File to score, published HT, {kind} ECGs (ours, ONNX Runtime, ratio)", flush=True)
    for one_core in (True, False) if hasattr(os, "sched_setaffinity") else (False,):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(
                scoring.compare, scratch / "models", files[:SCORED_FILES], one_core
            ).result()


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--data", type=Path, default=Path("../shared/data"), help="Folder of real ECGs.")
def main(parts: tuple[str, ...], data: Path) -> None:
    from benchmarks import commands, gateways, measuring, messages, mortality, readers, study

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    parts = parts or PARTS
    print(f"CPU: {_cpu()}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        if "scoring" in parts:
            _scoring(Path(scratch), data)
        if "readers" in parts and data.is_dir():
            print("Reading a real file (ours, ecgdatakit, ratio)")
            readers.compare(data / "vendor-files")
        elif "readers" in parts:
            print(f"The readers were not timed: there are no real files in {data}.")
        if "measuring" in parts and data.is_dir():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(measuring.compare, data).result()
            measuring.show_accuracy(data)
        elif "measuring" in parts:
            print(f"Measurement was not checked: there are no real files in {data}.")
        if "commands" in parts:
            print("Commands, start-up included, on simulated ECGs with the demo models", flush=True)
            commands.measure(Path(scratch), sizes=(1_000, 10_000))
        if "gateways" in parts:
            print("Messages, gateways and delivery", flush=True)
            messages.measure_reading(sizes=(1_000, 10_000))
            gateways.measure(Path(scratch), data, sizes=(500, 5_000))
        if "study" in parts:
            print("From the archive to an evaluation, on simulated ECGs", flush=True)
            study.measure(Path(scratch), sizes=(1_000, 10_000))
        if "mortality" in parts:
            print("Mortality, on a simulated table of 438 parameters", flush=True)
            mortality.measure(Path(scratch))
        if "training" in parts:
            print("A large cohort of simulated ECGs", flush=True)
            study.measure_training(Path(scratch))


if __name__ == "__main__":
    main()
