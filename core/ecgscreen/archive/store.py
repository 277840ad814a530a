"""The archive's files, in a folder or an object store. Each is written whole or not at all."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from ecgscreen.archive.key import SiteKey
from ecgscreen.archive.tables import FACTS, SCHEMAS
from ecgscreen.ecg import LEADS, Samples
from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.base import Frozen
from ecgscreen.files import PARTIAL, write_whole
from ecgscreen.signal.normalise import SAMPLES

MARKER = "archive.json"
ERASED = "erased"
WAVEFORMS_PER_GROUP = 16
MOST_CHUNKS = 100  # Each one costs every later filter some time.


class Marker(Frozen):
    format_version: Literal[1] = 1
    key_fingerprint: str


class Archive:
    def __init__(self, url: str, key: SiteKey | None = None, create: bool = False) -> None:
        """A `key` must be the archive's own. It is needed to `create` one."""
        try:
            self._fs, self._root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise SetupError(f"The archive's address cannot be used: {error}") from None
        self._local = isinstance(self._fs, LocalFileSystem)
        self.url: str = self._root if self._local else url
        self._held: dict[str, tuple[set[str], pa.Table]] = {}
        stored = self.get(MARKER)
        if stored is None and key and create:
            stored = Marker(key_fingerprint=key.fingerprint).model_dump_json().encode()
            self.put(MARKER, stored)
        if stored is None:
            raise SetupError(f"There is no archive in {self.url}.")
        self.key_fingerprint = parse_stored(Marker, stored, MARKER).key_fingerprint
        if key and key.fingerprint != self.key_fingerprint:
            raise SetupError(f"The archive in {self.url} was made with another key.")

    @contextmanager
    def _using(self, name: str) -> Iterator[str]:
        try:
            yield f"{self._root}/{name}"
        except Exception as error:  # noqa: BLE001 (each file system has errors of its own)
            raise SetupError(f"{name} in the archive {self.url} cannot be used: {error}") from None

    def get(self, name: str) -> bytes | None:
        with self._using(name) as path, suppress(FileNotFoundError):
            return bytes(self._fs.cat_file(path))
        return None

    def put(self, name: str, data: bytes) -> None:
        with self._using(name) as path:
            if self._local:
                Path(self._root).mkdir(mode=0o700, parents=True, exist_ok=True)
                Path(path).parent.mkdir(exist_ok=True)
                write_whole(Path(path), data)
            else:
                self._fs.pipe_file(path, data)

    def names(self, folder: str, suffix: str = "") -> list[str]:
        with self._using(folder) as path, suppress(FileNotFoundError):
            found = (each.rpartition("/")[2] for each in self._fs.ls(path, detail=False))
            return sorted(f"{folder}/{name}" for name in found if name.endswith(suffix))
        return []

    def write(self, name: str, rows: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        group = WAVEFORMS_PER_GROUP if "microvolts" in rows.column_names else None
        pq.write_table(rows, sink, group, compression="zstd", write_statistics=False)
        self.put(name, sink.getvalue().to_pybytes())

    @contextmanager
    def _parquet(self, name: str) -> Iterator[pq.ParquetFile]:
        # Without a cache, or reading one small column would fetch the waveforms after it.
        with self._using(name) as path, self._fs.open(path, cache_type="none") as file:
            yield pq.ParquetFile(file)

    def read(
        self, table: str, columns: list[str], patients: Collection[str] | None = None
    ) -> pa.Table:
        """Without erased patients. `columns` must include `patient_key`."""
        if table in self._held:
            rows = self._remembered(table).select(columns)
        else:
            rows = self._joined(table, self.names(table, ".parquet"), columns)
        if patients is not None:
            rows = rows.filter(among(patients))
        return rows.filter(~among(self.erased()))

    def _joined(self, table: str, names: Iterable[str], columns: list[str]) -> pa.Table:
        parts = [SCHEMAS[table].empty_table().select(columns)]
        for name in names:
            with self._parquet(name) as file:
                parts.append(file.read(columns, use_threads=False).cast(parts[0].schema))
        return pa.concat_tables(parts)

    def remember_facts(self) -> None:
        """Reads each of their files once. Only an erasure changes one, and that leaves its mark."""
        self._held = {table: (set(), SCHEMAS[table].empty_table()) for table in FACTS}

    def _remembered(self, table: str) -> pa.Table:
        names, (known, rows) = set(self.names(table, ".parquet")), self._held[table]
        if new := sorted(names - known):
            rows = pa.concat_tables([rows, self._joined(table, new, rows.column_names)])
            if rows["patient_key"].num_chunks > MOST_CHUNKS:
                rows = rows.combine_chunks()
            self._held[table] = names, rows
        return rows

    def waveforms(self, ecg_ids: Collection[str]) -> Iterator[tuple[str, Samples]]:
        """Each once, in the order in which they are stored."""
        wanted = set(ecg_ids)
        for name in self.names("waveforms", ".parquet"):
            with self._parquet(name) as file:
                stored = file.read(["ecg_id"], use_threads=False)["ecg_id"].to_pylist()
                end = 0
                for group in range(file.num_row_groups):
                    start, end = end, end + file.metadata.row_group(group).num_rows
                    if wanted.isdisjoint(stored[start:end]):
                        continue
                    column = file.read_row_group(group, ["microvolts"])["microvolts"]
                    values = np.asarray(pc.list_flatten(column)).reshape(-1, len(LEADS), SAMPLES)
                    for ecg_id, microvolts in zip(stored[start:end], values, strict=True):
                        if ecg_id in wanted:
                            wanted.remove(ecg_id)
                            yield ecg_id, microvolts
        if wanted:
            raise SetupError(f"The archive {self.url} lacks {len(wanted)} of the waveforms.")

    def erased(self) -> set[str]:
        return {name.rpartition("/")[2] for name in self.names(ERASED)}

    def erase(self, *ids: str) -> None:
        """The marks come first: from then on the patient is neither read nor stored again."""
        for each in ids:
            self.put(f"{ERASED}/{each}", b"")
        for table in SCHEMAS:
            for name in self.names(table, PARTIAL):
                with self._using(name) as path:
                    self._fs.rm_file(path)
            for name in self.names(table, ".parquet"):
                self.purge(name)

    def purge(self, name: str) -> None:
        """Until the file holds no erased patient, even one who is erased meanwhile."""
        while True:
            gone = among(self.erased())
            with self._parquet(name) as file:
                if not file.read(["patient_key"]).filter(gone).num_rows:
                    return
                kept = file.read().filter(~gone)
            self.write(name, kept)


def among(patients: Collection[str]) -> pc.Expression:
    return pc.field("patient_key").isin(pa.array(patients, pa.string()))
