"""What one round of `archive stream` spends on pairing, as the archive grows."""

import random
import time
from collections import defaultdict
from itertools import count, islice
from pathlib import Path

import pyarrow as pa
from tqdm import trange

from benchmarks.visits import visit
from ecgscreen.archive.key import SiteKey
from ecgscreen.archive.patients import update_pairs
from ecgscreen.archive.store import Archive
from ecgscreen.archive.tables import FACTS, SCHEMAS, row_of
from ecgscreen.events.base import derive_id
from ecgscreen.rules.policy import Policy

VISITS_A_ROUND = 100
KEY = SiteKey(b"for simulated patients, so no secret")


def _add_round(archive: Archive, patients: list[str], chance: random.Random) -> set[str]:
    """Facts only, as pairing never opens a waveform. Returns the patients' pseudonyms."""
    rows = defaultdict(list)
    for fact in (KEY.disguise(fact) for patient in patients for fact in visit(patient, chance)):
        table = next(name for name, kind in FACTS.items() if issubclass(kind, type(fact)))
        row = row_of(FACTS[table](**dict(fact)), table)
        rows[table].append(row | {"row_id": derive_id(*row.values())})
    for table, added in rows.items():
        name = f"{table}/{added[0]['row_id']}.parquet"
        archive.write(name, pa.Table.from_pylist(added, SCHEMAS[table]))
    return {row["patient_key"] for row in rows["ecgs"]}


def measure(scratch: Path, sizes: tuple[int, ...] = (10_000, 100_000)) -> None:
    chance, patients = random.Random(0), map(str, count(1))

    def next_round() -> set[str]:
        return _add_round(archive, list(islice(patients, VISITS_A_ROUND)), chance)

    for size in sizes:
        archive = Archive(str(scratch / f"rounds-{size}"), KEY, create=True)
        archive.remember_facts()
        rounds = trange(size // VISITS_A_ROUND, desc="Filling", delay=2, leave=False)
        update_pairs(archive, {patient for _ in rounds for patient in next_round()}, Policy())
        touched, start = next_round(), time.perf_counter()
        update_pairs(archive, touched, Policy())
        seconds = time.perf_counter() - start
        print(f"  {VISITS_A_ROUND} visits onto {size:,}: {seconds:.2f} s", flush=True)
