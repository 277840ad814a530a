"""Patients who come for an ECG, and the files that they leave behind."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import cast

import numpy as np

from ecgscreen.ecg import Ecg
from ecgscreen.errors import SetupError
from ecgscreen.formats import fields
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.simulate import SIMULATED_CART
from ecgscreen.simulate.history import HISTORY_COLUMNS, Person, Rows, simulate_history
from ecgscreen.simulate.laboratory import LabRow, thyroid_panel
from ecgscreen.simulate.physiology import draw_heart, draw_thyroid
from ecgscreen.simulate.waveform import simulate_ecg

LAB_COLUMNS = [
    *("patient_id", "test", "value", "unit", "collected_at", "result_id", "status"),
    *("reported_at", "birth_date", "reference_low", "reference_high"),
]
PATIENT_COLUMNS = ["patient_id", "birth_date", "sex", "conditions", "drugs"]


@dataclass(frozen=True)
class Visit:
    ecg: Ecg
    labs: list[LabRow]
    patient: dict[str, str]
    history: Rows


@dataclass(frozen=True)
class Hospital:
    days: float
    end: datetime
    seed: int = 0
    ht_share: float | None = None
    pd_share: float = 0.01


def simulate_visits(count: int, hospital: Hospital) -> Iterator[Visit]:
    """One ECG for each of `count` patients, and the results that are reported by the end."""
    for index in range(count):
        rng = np.random.default_rng([hospital.seed, index])
        yield _visit(rng, f"{hospital.seed + 1}{index:07d}", hospital)


def _visit(rng: np.random.Generator, patient_id: str, hospital: Hospital) -> Visit:
    thyroid, days, end = draw_thyroid(rng, hospital.ht_share), hospital.days, hospital.end
    acquired_at = end - timedelta(minutes=round(rng.uniform(0, 0.99 * days * 24 * 60)))
    born = acquired_at.date() - timedelta(days=round(365.25 * np.clip(rng.normal(60, 18), 12, 98)))
    prodromal_pd = rng.random() < hospital.pd_share
    heart = draw_heart(rng, thyroid, prodromal_pd)
    ecg = simulate_ecg(
        rng,
        heart,
        patient_id="0000000000" if rng.random() < 0.01 else patient_id.zfill(10),
        acquired_at=acquired_at,
        birth_date=born,
        cart=f"{SIMULATED_CART} {rng.integers(1, 7)}",
    )
    if rng.random() < 0.015:
        ecg.microvolts[rng.integers(6, 12)] = 0  # A chest electrode is off.
    who = {"patient_id": patient_id, "birth_date": born.isoformat()}
    labs: list[LabRow] = []
    if rng.random() < (0.55 if thyroid == "not_ht" else 0.8):
        collected_at = acquired_at + timedelta(minutes=round(60 * rng.normal(10, 24)))
        labs = thyroid_panel(rng, thyroid, f"L{patient_id}", collected_at)
    known = thyroid != "not_ht" and rng.random() < 0.1
    patient = who | {
        "sex": "FM"[rng.integers(2)],
        "conditions": "E05.00" if known else "",
        "drugs": "methimazole" if known else "levothyroxine" if rng.random() < 0.05 else "",
    }
    reported = [row | who for row in labs if cast(datetime, row["reported_at"]) <= end]
    person = Person(patient_id, born, patient["sex"], heart.rate_bpm, known, prodromal_pd)
    history = simulate_history(rng, person, acquired_at.date(), end.date())
    return Visit(replace(ecg, sex=fields.sex(person.sex)), reported, patient, history)


def write_hospital(visits: Iterable[Visit], folder: Path) -> None:
    """Writes ecgs/*.dcm, labs.csv, patients.csv, and the dated tables in history/."""
    if any((folder / name).exists() for name in ("ecgs", "labs.csv", "patients.csv", "history")):
        raise SetupError(f"{folder} already holds ECGs or tables. Choose another folder.")
    (folder / "ecgs").mkdir(parents=True)
    labs: list[LabRow] = []
    patients, histories = [], []
    for index, visit in enumerate(visits):
        (folder / "ecgs" / f"{index:06d}.dcm").write_bytes(to_dicom(visit.ecg))
        labs += visit.labs
        patients.append(visit.patient)
        histories.append(visit.history)
    _write_table(folder / "labs.csv", LAB_COLUMNS, sorted(labs, key=lambda row: row["reported_at"]))
    _write_table(folder / "patients.csv", PATIENT_COLUMNS, patients)
    (folder / "history").mkdir()
    for name, columns in HISTORY_COLUMNS.items():
        rows = (dict(zip(columns, row, strict=True)) for each in histories for row in each[name])
        _write_table(folder / "history" / f"{name}.csv", columns, rows)


def _write_table(path: Path, columns: list[str], rows: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
