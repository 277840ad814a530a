"""Reads the archive patient by patient, and pairs by the service's own rules."""

import heapq
from collections.abc import Collection, Iterator
from itertools import groupby
from operator import attrgetter

import pyarrow as pa

from ecgscreen.archive.store import Archive, among
from ecgscreen.archive.tables import FACTS, SCHEMAS, fact_of, row_of
from ecgscreen.events.facts import Fact
from ecgscreen.events.outputs import Pair
from ecgscreen.rules.decide import decide
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.timeline import Published, Timeline

PAIRS_FILE = "pairs/pairs.parquet"
ROWS_AT_ONCE = 4096

_patient = attrgetter("patient_key")


def patients_in(archive: Archive, table: str) -> set[str]:
    return set(archive.read(table, ["patient_key"])["patient_key"].unique().to_pylist())


def facts_by_patient(
    archive: Archive, patients: Collection[str]
) -> Iterator[tuple[str, list[Fact]]]:
    """In an order that does not depend on how the facts were archived."""

    def facts(table: str) -> Iterator[Fact]:
        rows = archive.read(table, SCHEMAS[table].names, patients)
        in_order = rows.sort_by([("patient_key", "ascending"), ("row_id", "ascending")])
        for batch in in_order.to_batches(ROWS_AT_ONCE):
            yield from (fact_of(row, table) for row in batch.to_pylist())

    merged = heapq.merge(*map(facts, FACTS), key=_patient)
    return ((patient, list(its_facts)) for patient, its_facts in groupby(merged, _patient))


def pairs_of(timeline: Timeline, policy: Policy) -> list[Pair]:
    return [each for each in decide(timeline, Published(), policy, None) if isinstance(each, Pair)]


def update_pairs(archive: Archive, patients: set[str], policy: Policy) -> None:
    """Pairs these patients afresh, from all that the archive holds of them."""
    schema = SCHEMAS["pairs"]
    pairable = patients & patients_in(archive, "ecgs") & patients_in(archive, "results")
    fresh = [
        row_of(pair, "pairs")
        for _, facts in facts_by_patient(archive, pairable)
        for pair in pairs_of(Timeline.of(facts), policy)
    ]
    others = archive.read("pairs", schema.names).filter(~among(patients))
    archive.write(PAIRS_FILE, pa.concat_tables([others, pa.Table.from_pylist(fresh, schema)]))
    archive.purge(PAIRS_FILE)


def count_records(archive: Archive, patients: Collection[str] | None = None) -> dict[str, int]:
    def count(table: str, column: str) -> int:
        rows = archive.read(table, sorted({"patient_key", column}), patients)
        return len(rows[column].unique())

    return {
        "patients with an ECG": count("ecgs", "patient_key"),
        "ECGs": count("waveforms", "ecg_id"),
        "lab results": count("results", "row_id"),
        "patient records": count("patients", "row_id"),
        "pairs": count("pairs", "ecg_id"),
    }
