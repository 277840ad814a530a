"""Labelled ECGs for the training loop. Those of a cohort wait on disk, not in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import LEADS, Samples
from ecgscreen.signal.normalise import SAMPLES

SHAPE = (len(LEADS), SAMPLES)
LARGEST_COUNT = 2**15 - 1


class Spool:
    """Two bytes a sample. It is read, not mapped: mapped pages would count as our memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._steps_uv: list[float] = []

    def __len__(self) -> int:
        return len(self._steps_uv)

    def append(self, microvolts: Samples) -> None:
        step_uv = max(1.0, float(np.abs(microvolts).max()) / LARGEST_COUNT)
        self._file.write(np.rint(microvolts / step_uv).astype(np.int16).tobytes())
        self._steps_uv.append(step_uv)

    def __getitem__(self, rows: NDArray[np.intp]) -> Samples:
        batch = np.empty((len(rows), *SHAPE), np.float32)
        size = 2 * batch[0].size
        for ecg, row in zip(batch, rows, strict=True):
            self._file.seek(int(row) * size)
            counts = np.frombuffer(self._file.read(size), np.int16).reshape(SHAPE)
            np.multiply(counts, np.float32(self._steps_uv[row]), out=ecg)
        return batch


Waveforms = NDArray[Any] | Spool


@dataclass(frozen=True)
class Examples:
    microvolts: Waveforms
    labels: NDArray[np.bool_]
    places: NDArray[np.intp] | None = None
    """Where each example is in `microvolts`, if not in its own row."""

    def batch(self, rows: NDArray[np.intp]) -> Samples:
        stored = self.microvolts[rows if self.places is None else self.places[rows]]
        return np.asarray(stored, np.float32)


@contextmanager
def spooled(archive: Archive, rows: pd.DataFrame, folder: Path) -> Iterator[Examples]:
    """The file has no name, so even kill -9 leaves no copy of the waveforms behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        spool, places = Spool(file), {}
        waveforms = archive.waveforms(list(rows.ecg_id))
        for ecg_id, microvolts in tqdm(waveforms, "Loading", len(rows), unit="ECG", delay=2):
            places[ecg_id] = len(spool)
            spool.append(microvolts)
        yield Examples(spool, rows.label.to_numpy(bool), rows.ecg_id.map(places).to_numpy())
