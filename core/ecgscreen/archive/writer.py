"""Adds to the archive what it does not hold yet."""

from collections import Counter
from typing import Any

import pyarrow as pa

from ecgscreen.archive.key import SiteKey
from ecgscreen.archive.patients import update_pairs
from ecgscreen.archive.store import Archive
from ecgscreen.archive.tables import FACTS, SCHEMAS, ArchivedEcg, id_column, row_of
from ecgscreen.events.base import derive_id
from ecgscreen.events.facts import LabResult, PatientUpdate
from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Recording
from ecgscreen.rules.policy import Policy

# Waveforms are written first, so that every ECG that is described has one.
ROWS_PER_FILE = {"waveforms": 256, **dict.fromkeys(("statements", *FACTS), 50_000)}

Item = Recording | LabResult | PatientUpdate | Reject


class ArchiveWriter:
    def __init__(self, archive: Archive, key: SiteKey, policy: Policy) -> None:
        self.archive, self._key, self._policy = archive, key, policy
        self.counts: Counter[str] = Counter()
        self._erased = archive.erased()
        self._known = {table: self._stored_ids(table) for table in ROWS_PER_FILE}
        self._waiting: dict[str, list[dict[str, Any]]] = {table: [] for table in ROWS_PER_FILE}
        self._touched: set[str] = set()

    def add(self, item: Item) -> None:
        """Nothing is sure to be stored until `commit`."""
        match item:
            case Reject():
                self.counts[f"rejected, {item.reason}"] += 1
            case Recording():
                self._add_recording(item)
            case LabResult():
                self._count("lab results", self._add_fact("results", self._key.disguise(item)))
            case PatientUpdate():
                self._count("patient records", self._add_fact("patients", self._key.disguise(item)))
        if any(len(self._waiting[table]) >= limit for table, limit in ROWS_PER_FILE.items()):
            self._flush()

    def commit(self) -> None:
        self._flush()
        if self._touched:
            update_pairs(self.archive, self._touched, self._policy)
            self._touched = set()

    def _stored_ids(self, table: str) -> set[str]:
        column = id_column(table)
        return set(self.archive.read(table, ["patient_key", column])[column].to_pylist())

    def _count(self, what: str, outcome: str) -> None:
        self.counts[f"{what} {outcome}"] += 1

    def _add_recording(self, recording: Recording) -> None:
        if recording.fact.patient_key is None:
            # It could be neither labelled nor erased.
            self._count("ECGs", "left out, no patient id")
            return
        fields = dict(self._key.disguise(recording.fact))
        ecg = ArchivedEcg(**fields, sex=recording.sex, site=recording.site)
        row = {"patient_key": ecg.patient_key, "ecg_id": ecg.ecg_id}
        self._count("ECGs", self._add_row("waveforms", row | {"microvolts": recording.microvolts}))
        if recording.statement_codes:
            self._add_row("statements", row | {"codes": recording.statement_codes})
        self._add_fact("ecgs", ecg)

    def _add_fact(self, table: str, fact: ArchivedEcg | LabResult | PatientUpdate) -> str:
        row = row_of(fact, table)
        # An ECG that comes again is the same. Of patient records, the latest has the last word.
        content = row | {"arrived_at": None} if table == "ecgs" else row
        return self._add_row(table, row | {"row_id": derive_id(table, *content.values())})

    def _add_row(self, table: str, row: dict[str, Any]) -> str:
        if row["patient_key"] in self._erased:
            return "left out, patient erased"
        # Also if it is known: an earlier run may have crashed before it paired.
        self._touched.add(row["patient_key"])
        if row[id_column(table)] in self._known[table]:
            return "already held"
        self._known[table].add(row[id_column(table)])
        self._waiting[table].append(row)
        return "added"

    def _flush(self) -> None:
        written = []
        for table, rows in self._waiting.items():
            if rows:
                name = f"{table}/{derive_id(*(row[id_column(table)] for row in rows))}.parquet"
                self.archive.write(name, _as_table(table, rows))
                written.append(name)
                rows.clear()
        # An erasure that began meanwhile may not have seen these files.
        if (erased := self.archive.erased()) != self._erased:
            self._erased = erased
            for name in written:
                self.archive.purge(name)


def _as_table(table: str, rows: list[dict[str, Any]]) -> pa.Table:
    columns = {name: [row[name] for row in rows] for name in SCHEMAS[table].names}
    if table == "waveforms":
        # A chunk for each, which Arrow takes without a copy.
        columns["microvolts"] = pa.chunked_array(
            pa.FixedSizeListArray.from_arrays(each.ravel(), each.size)
            for each in columns["microvolts"]
        )
    return pa.table(columns, SCHEMAS[table])
