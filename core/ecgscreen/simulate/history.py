"""A patient's dated record before and after the ECG. Every rate here is invented."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

HISTORY_COLUMNS = {
    "patients": [
        *("patient_id", "birth_date", "sex", "race", "died_on", "first_seen_on", "last_seen_on"),
        "cause_of_death",
    ],
    "diagnoses": ["patient_id", "code", "diagnosed_on", "primary"],
    "prescriptions": ["patient_id", "drug", "started_on", "days_supply"],
    "echos": ["patient_id", "ejection_fraction", "measured_on"],
}
RACES = {"white": 0.6, "black": 0.3, "asian": 0.1}
COMMON_CODES = {"I10": 0.3, "E11.9": 0.15, "E78.5": 0.2, "I50.9": 0.03}

Rows = dict[str, list[tuple[object, ...]]]


@dataclass(frozen=True)
class Person:
    patient_id: str
    born: date
    sex: str
    rate_bpm: float
    known_ht: bool
    prodromal_pd: bool


def simulate_history(rng: np.random.Generator, person: Person, ecg_day: date, end: date) -> Rows:
    """The rows of each table in HISTORY_COLUMNS."""

    def after(years: float) -> date:
        return ecg_day + timedelta(days=round(365.25 * min(years, 200)))

    age = (ecg_day - person.born).days / 365.25
    hazard = 0.02 * np.exp(0.05 * (age - 60) + 0.02 * (person.rate_bpm - 77))
    death, heart_failure = (after(years) for years in rng.exponential(1 / hazard, 2))
    first_seen, last_seen = after(-rng.uniform(1, min(20, age))), min(death, end)
    diagnoses = [
        (code, first_seen, "no") for code, share in COMMON_CODES.items() if rng.random() < share
    ]
    drugs, echos = [], []
    if rng.random() < 0.5:
        diagnoses.append(("I50.9", heart_failure, "yes"))
    else:
        echos.append((30, heart_failure))
    if person.known_ht:
        diagnoses.append(("E05.00", after(-0.5), "yes"))
        drugs.append(("methimazole 10 mg", after(-0.5), 90))
    if person.prodromal_pd:
        onset = rng.uniform(0.3, 5)
        diagnoses += [("G20", after(onset + delay), "yes") for delay in (0, 0.25)]
        drugs.append(("carbidopa-levodopa", after(onset + 0.1), 90))
    race = rng.choice(list(RACES), p=list(RACES.values()))
    died_on = death if death <= end else None
    cause = died_on and ("I50.9" if rng.random() < 0.4 else "J18.9")
    who = person.patient_id
    return {
        "patients": [(who, person.born, person.sex, race, died_on, first_seen, last_seen, cause)],
        "diagnoses": [(who, *row) for row in diagnoses if row[1] <= last_seen],
        "prescriptions": [(who, *row) for row in drugs if row[1] <= last_seen],
        "echos": [(who, *row) for row in echos if row[1] <= last_seen],
    }
