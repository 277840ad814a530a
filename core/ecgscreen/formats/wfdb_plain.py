"""The usual WFDB record: every field stated, and 16-bit samples one frame after another.

The wfdb package reads all others. It takes a second to import, and longer over a header than
this takes over a record.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgscreen.formats import fields

_RECORD = re.compile(
    r"[-\w]+ (?P<signals>\d{1,3}) (?P<rate>\d{1,6}) (?P<samples>[1-9]\d{0,7})"
    r"(?: (?P<start>\d\d:\d\d:\d\d \d\d/\d\d/\d{4}))?"
)
_SIGNAL = re.compile(
    r"(?P<file>[-\w]+\.\w+) 16(?:x1)?(?:\+(?P<offset>\d{1,6}))? (?P<gain>[1-9]\d{0,8}(?:\.\d*)?)"
    r"(?:\((?P<baseline>-?\d{1,9})\))?(?:/(?P<unit>\w+))? \d{1,2} (?P<zero>-?\d{1,9}) -?\d{1,9} "
    r"(?P<checksum>-?\d{1,9}) 0 (?P<name>[A-Za-z][ -~]*)"
)
_MISSING = -(2**15)


@dataclass(frozen=True)
class Signal:
    name: str | None
    counts: NDArray[Any]
    missing: NDArray[np.bool_]
    gain: float
    baseline: int
    unit: str | None
    checksum: int | None


@dataclass(frozen=True)
class Record:
    signals: list[Signal]
    rate_hz: float
    start: datetime | None
    comments: list[str]


def read(folder: Path, header: bytes) -> Record | None:
    """None for a record that is not of the usual kind, or is damaged."""
    lines = [line.strip() for line in header.decode("ascii", "ignore").splitlines()]
    title, *rest = (line for line in lines if line and not line.startswith("#"))
    record = _RECORD.fullmatch(title)
    described = [found for line in rest if (found := _SIGNAL.fullmatch(line))]
    if record is None or not 0 < len(described) == len(rest) == int(record["signals"]):
        return None
    start = fields.moment(record["start"], "%H:%M:%S %d/%m/%Y")
    files = [list(each) for _, each in groupby(described, lambda found: found["file"])]
    if (record["start"] and not start) or len(files) != len({each["file"] for each in described}):
        return None
    try:
        signals = [each for file in files for each in _load(folder, file, int(record["samples"]))]
    except (OSError, ValueError):
        return None
    comments = [line.strip(" \t#") for line in lines if line.startswith("#")]
    return Record(signals, int(record["rate"]), start, comments)


def _load(folder: Path, described: list[re.Match[str]], samples: int) -> list[Signal]:
    """The signals that share a file."""
    data = (folder / described[0]["file"]).read_bytes()
    frames = np.frombuffer(data, "<i2", samples * len(described), int(described[0]["offset"] or 0))
    rows = np.ascontiguousarray(frames.reshape(samples, -1).T)
    return [
        Signal(
            each["name"],
            counts,
            missing,
            float(each["gain"]),
            int(each["baseline"] or each["zero"]),
            each["unit"],
            int(each["checksum"]),
        )
        for each, counts, missing in zip(described, rows, rows == _MISSING, strict=True)
    ]
