"""Reads the archive patient by patient, and pairs by the service's own rules."""

import heapq
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from operator import attrgetter

import pyarrow as pa

from ecgscreen.archive.store import Archive, among
from ecgscreen.archive.tables import FACTS, SCHEMAS, fact_of, row_of
from ecgscreen.events.facts import Fact
from ecgscreen.events.outputs import Pair
from ecgscreen.rules.decide import decide
from ecgscreen.rules.merges import survivor_of, timelines_of
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.timeline import Published, Timeline

PAIRS_FILE = "pairs/pairs.parquet"
ROWS_AT_ONCE = 4096

_AS_THEY_CAME = [("arrived_at", "ascending"), ("row_id", "ascending")]
_patient = attrgetter("patient_key")


def survivors(archive: Archive) -> dict[str, str]:
    """The surviving id of each retired one."""
    rows = archive.read("patients", SCHEMAS["patients"].names)
    merges = rows.filter(rows["merged_into"].is_valid()).sort_by(_AS_THEY_CAME).to_pylist()
    timelines = timelines_of(fact_of(row, "patients") for row in merges)
    return {key: survivor_of(key, timelines) for key, each in timelines.items() if each.merged_into}


def all_ids(patients: Collection[str], survivor: Mapping[str, str]) -> set[str]:
    """With those that they were merged with."""
    surviving = {survivor.get(patient, patient) for patient in patients}
    return surviving | {retired for retired, kept in survivor.items() if kept in surviving}


def patients_in(
    archive: Archive, table: str, survivor: Mapping[str, str], ids: Collection[str] | None = None
) -> set[str]:
    stored = archive.read(table, ["patient_key"], ids)["patient_key"].unique().to_pylist()
    return {survivor.get(patient, patient) for patient in stored}


def facts_by_patient(
    archive: Archive, patients: Collection[str], survivor: Mapping[str, str]
) -> Iterator[tuple[str, list[Fact]]]:
    """Under surviving ids, in an order that does not depend on how the facts were archived."""

    def facts(table: str) -> Iterator[Fact]:
        rows = archive.read(table, SCHEMAS[table].names, all_ids(patients, survivor))
        keys = [survivor.get(key, key) for key in rows["patient_key"].to_pylist()]
        rows = rows.append_column("survivor", pa.array(keys, pa.string()))
        in_order = rows.sort_by([("survivor", "ascending"), ("row_id", "ascending")])
        for batch in in_order.to_batches(ROWS_AT_ONCE):
            for row in batch.to_pylist():
                if row["survivor"] != row["patient_key"]:
                    row |= {"patient_key": row["survivor"], "passed": [row["patient_key"]]}
                yield fact_of(row, table)

    merged = heapq.merge(*map(facts, FACTS), key=_patient)
    return ((patient, list(its_facts)) for patient, its_facts in groupby(merged, _patient))


def pairs_of(timeline: Timeline, policy: Policy) -> list[Pair]:
    return [each for each in decide(timeline, Published(), policy, None) if isinstance(each, Pair)]


def update_pairs(archive: Archive, patients: set[str], policy: Policy) -> None:
    """Pairs these patients afresh, from all that the archive holds of them."""
    schema = SCHEMAS["pairs"]
    survivor = survivors(archive)
    patients = all_ids(patients, survivor)
    pairable = patients_in(archive, "ecgs", survivor, patients)
    pairable &= patients_in(archive, "results", survivor, patients)
    fresh = [
        row_of(pair, "pairs")
        for _, facts in facts_by_patient(archive, pairable, survivor)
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
