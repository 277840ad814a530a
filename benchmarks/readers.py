"""Each reader against ecgdatakit and against bare parsing, and the way on to a network's input."""

import statistics
import time
import warnings
from collections.abc import Callable
from datetime import UTC
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from ecgdatakit import FileParser

import ecgscreen
from benchmarks import bare_readers
from ecgscreen.records.recording import Envelope, prepare
from ecgscreen.records.site import Site

SUFFIXES = {
    **dict.fromkeys(bare_readers.DECODERS, "xml"),
    **{"dicom": "dcm", "wfdb": "hea", "scp": "scp"},
}
WITHOUT_PEER = ("cardiosoft", "schiller")
COLUMNS = ("ours", "ecgdatakit", "bare", "prepare")
ROUNDS = 15
BLOCK = 20
BULK = 1000

Contenders = dict[str, Callable[[Path], object]]


def compare(vendor_files: Path, bulk: int = BULK) -> None:
    warnings.simplefilter("ignore")  # The peer repeats its remarks on every file.
    print("  CPU ms a file. `prepare` is ours with the gate, the resampling and the id.")
    print(f"  {'':<36}{''.join(f'{name:>11}' for name in COLUMNS)}  peer/ours  ours/bare")
    for format, suffix in SUFFIXES.items():
        files = sorted(vendor_files.glob(f"{format}/*.{suffix}"))
        contenders = _contenders(format)
        for file in files:
            seconds = _take_turns(contenders, [[file]] * (ROUNDS + 1))
            _show(
                f"{format}/{file.stem}", {n: statistics.median(s[1:]) for n, s in seconds.items()}
            )
        if format in bare_readers.DECODERS:
            blocks = [list(islice(cycle(files), at, at + BLOCK)) for at in range(0, bulk, BLOCK)]
            seconds = _take_turns(contenders, blocks)
            _show(f"{format}, {bulk:,} reads", {n: sum(s) / bulk for n, s in seconds.items()})


def _contenders(format: str) -> Contenders:
    contenders: Contenders = {
        "ours": ecgscreen.read,
        "prepare": partial(prepare, envelope=Envelope("benchmark"), site=Site(UTC)),
    }
    if format not in WITHOUT_PEER:
        contenders["ecgdatakit"] = FileParser().parse
    if format in bare_readers.DECODERS:
        contenders["bare"] = partial(bare_readers.read, format)
    return contenders


def _take_turns(contenders: Contenders, blocks: list[list[Path]]) -> dict[str, list[float]]:
    """The CPU seconds that each takes over each block."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for files in blocks:
        for name, contender in contenders.items():
            start = time.thread_time()
            for file in files:
                contender(file)
            seconds[name].append(time.thread_time() - start)
    return seconds


def _show(name: str, seconds: dict[str, float]) -> None:
    times = [f"{seconds[each] * 1000:.2f}" if each in seconds else "" for each in COLUMNS]
    ratios = [
        f"{seconds[above] / seconds[below]:.2f}x" if {above, below} <= seconds.keys() else ""
        for above, below in (("ecgdatakit", "ours"), ("ours", "bare"))
    ]
    print(f"  {name:<36}{''.join(f'{cell:>11}' for cell in times + ratios)}", flush=True)
