"""Each reader against ecgdatakit, and the gate."""

import warnings
from functools import partial
from pathlib import Path

from ecgdatakit import FileParser

import ecgscreen
from benchmarks.timing import report, side_by_side
from ecgscreen.signal.quality import check_quality

PATTERNS = ("philips/*.xml", "muse/*.xml", "dicom/*.dcm", "wfdb/*.hea", "aecg/*", "scp/*")
WITHOUT_PEER = ("cardiosoft", "schiller")


def compare(vendor_files: Path) -> None:
    warnings.simplefilter("ignore")  # The peer repeats its remarks on every file.
    for pattern in PATTERNS:
        _compare_files(sorted(vendor_files.glob(pattern)))
    for name in WITHOUT_PEER:
        (seconds,) = side_by_side(
            partial(ecgscreen.read, *vendor_files.glob(f"{name}/*")), rounds=15
        )
        print(f"  {f'{name}, which it cannot read':<44}{seconds * 1000:8.1f} ms")
    ecgs = [ecgscreen.read(file) for each in PATTERNS for file in vendor_files.glob(each)]
    (seconds,) = side_by_side(lambda: list(map(check_quality, ecgs)), rounds=15)
    print(f"  {'quality gate':<44}{seconds / len(ecgs) * 1000:8.1f} ms")


def _compare_files(files: list[Path]) -> None:
    parser = FileParser()
    seconds = side_by_side(
        lambda: [ecgscreen.read(file) for file in files],
        lambda: [parser.parse(file) for file in files],
        rounds=15,
    )
    report(f"{files[0].parent.name}, {len(files)} files", *(s / len(files) for s in seconds))
