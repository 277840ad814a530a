"""Prints every timing of one run."""

import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks import (
    archive_round,
    commands,
    deciding,
    gateways,
    kafka_to_alert,
    measuring,
    messages,
    models,
    mortality,
    readers,
    real_ecgs,
    report,
    score_worker,
    scoring,
    study,
)
from benchmarks.timing import in_own_process
from ecgscreen_serving.engine import FORMS, cpu_runs, openvino  # type: ignore[attr-defined]
from ecgscreen_serving.parallel import usable_cores

SCORED_FILES = 2_000
SIZES = (1_000, 10_000)


def _scoring(scratch: Path, data: Path) -> None:
    """File to score, on real ECGs (ours, published on ONNX Runtime, ratio)"""
    folders, files = models.of_each_size(scratch), real_ecgs.unseen_files(data)
    if hasattr(os, "sched_setaffinity"):
        in_own_process(scoring.compare, folders, files, SCORED_FILES, True)
    in_own_process(scoring.compare, folders, files, SCORED_FILES // 10, False)


def _stream(scratch: Path, data: Path) -> None:
    """Kafka to alert, HT and PD, on real ECGs"""
    kafka_to_alert.measure(scratch, data, models.of_each_size(scratch))


def _score_worker(scratch: Path, data: Path) -> None:
    """The score worker without inference, on real files"""
    score_worker.measure(scratch, data)


def _decide(scratch: Path, _data: Path) -> None:
    """One decide worker, on simulated events"""
    deciding.measure(scratch)


def _readers(_scratch: Path, data: Path) -> None:
    """Reading a real file"""
    readers.compare(data / "vendor-files")


def _epoch(_scratch: Path, data: Path) -> None:
    """A training epoch, on real ECGs (ours, plain eager torch, ratio)"""
    from benchmarks import epoch  # Not above: torch would weigh on every other part.

    epoch.measure(data)


def _gpu(_scratch: Path, _data: Path) -> None:
    """The published network alone on a GPU, each ECG (ours, eager torch in float32, ratio)"""
    from benchmarks import gpu

    gpu.measure()


def _measuring(_scratch: Path, data: Path) -> None:
    """Measuring real ECGs"""
    in_own_process(measuring.compare, data)
    measuring.show_accuracy(data)


def _commands(scratch: Path, _data: Path) -> None:
    """Commands, start-up included, on simulated ECGs with the demo models"""
    commands.measure(scratch, SIZES)


def _gateways(scratch: Path, data: Path) -> None:
    """Messages, gateways and delivery"""
    messages.measure_reading(SIZES)
    gateways.measure(scratch, data, sizes=(500, 5_000))


def _study(scratch: Path, _data: Path) -> None:
    """From the archive to an evaluation, on simulated ECGs"""
    study.measure(scratch, SIZES)


def _archive_round(scratch: Path, _data: Path) -> None:
    """Pairing in a round of `archive stream`, on simulated patients"""
    archive_round.measure(scratch)


def _mortality(scratch: Path, _data: Path) -> None:
    """Mortality, on a simulated table of 438 parameters"""
    mortality.measure(scratch)


def _report(scratch: Path, _data: Path) -> None:
    """The programme's report, on simulated ECGs with the demo models"""
    report.measure(scratch)


def _training(scratch: Path, _data: Path) -> None:
    """A large cohort of simulated ECGs"""
    study.measure_training(scratch)


ON_REAL_FILES = (_scoring, _stream, _score_worker, _readers, _epoch, _measuring)
OTHERS = (
    _decide,
    _gpu,
    _commands,
    _gateways,
    _study,
    _archive_round,
    _mortality,
    _report,
    _training,
)
PARTS: dict[str, Callable[[Path, Path], None]] = {
    part.__name__[1:].replace("_", "-"): part for part in (*ON_REAL_FILES, *OTHERS)
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", type=Path, default=Path("../shared/data"), help="Folder of real ECGs.")
def main(parts: tuple[str, ...], data: Path) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    cpu = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    print(f"CPU: {cpu}, {usable_cores()} cores, with {', '.join(f for f in FORMS if cpu_runs(f))}")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (PARTS[name] for name in parts or PARTS):
            print(part.__doc__, flush=True)
            if part in ON_REAL_FILES and not data.is_dir():
                print(f"  Not timed: there are no real files in {data}.")
            else:
                part(Path(scratch), data)


if __name__ == "__main__":
    main()
