"""Finds the ECG files under some paths, and reads lab and patient tables."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import LabResult, PatientUpdate
from ecgscreen.events.outputs import Reject
from ecgscreen.formats import wfdb
from ecgscreen.records.batch import Batch, Layout, read_rows
from ecgscreen.records.files import file_rows
from ecgscreen.records.site import Site

F = TypeVar("F")
MAX_ROWS_SHOWN = 5


@dataclass(frozen=True)
class Inputs:
    files: list[Path]
    labs: Batch[LabResult]
    patients: Batch[PatientUpdate]


def read_tables(files: Sequence[Path], layout: Layout[F], site: Site) -> Batch[F]:
    return read_rows(chain.from_iterable(file_rows(file, layout, site) for file in files), layout)


def read_strictly(files: Sequence[Path], layout: Layout[F], site: Site) -> list[F]:
    """For tables of which no row may go missing."""
    batch = read_tables(files, layout, site)
    refuse_bad_rows(batch.rejects)
    return batch.facts


def refuse_bad_rows(rejects: Sequence[Reject], advice: str = "") -> None:
    if rejects:
        lines = [f"{reject.source}: {reject.detail}" for reject in rejects[:MAX_ROWS_SHOWN]]
        raise SetupError("\n".join([f"Bad rows: {len(rejects)}. {advice}".strip(), *lines]))


def ecg_files(paths: Sequence[Path], leave_out: Iterable[Path] = ()) -> list[Path]:
    """A WFDB record is listed once, by its header."""
    for path in paths:
        if not path.exists() and not wfdb.header_for(path).exists():
            raise SetupError(f"{path} does not exist.")
    seen = set(map(os.path.realpath, leave_out))
    return list(chain.from_iterable(_files(path, seen) for path in paths))


def _files(path: Path, seen: set[str]) -> Iterator[Path]:
    """Hidden files are passed over. `seen` also stops links from leading in circles."""
    path = path if path.is_dir() else wfdb.header_for(path)
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _files(child, seen)
    elif not path.is_fifo():  # Reading one would block.
        yield path
