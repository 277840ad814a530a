from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.study import Study

DIAGNOSES = "patient_id code diagnosed_on primary"
ALL_TRAINING, ALL_VALIDATION = ("--split", "100/0"), ("--split", "0/100")
UNPROVEN = "parkinsonism or its drugs on record, without two primary codes 30 days apart"


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def proven(who, day="2022-06-01"):
    second = date.fromisoformat(day) + timedelta(days=30)
    return [who, "G20", day, "yes"], [who, "G20.A1", second, "1"]


def test_who_is_a_case(study):
    names = ["case", "icd9", "too-close", "secondary", "unspecified"]
    names += ["refuted", "reviewed", "undated", "young", "old"]
    for name in names:
        study.ecg(name, age_years={"young": 25, "old": 90}.get(name, 89))
    study.table(
        "diagnoses",
        DIAGNOSES,
        *(row for name in ("case", "refuted", "young", "old") for row in proven(name)),
        *(["icd9", code, f"202{year}-01-01", "P"] for year, code in ((2, "332.0"), (3, "332"))),
        *(["too-close", "G20", f"2022-06-{day}", "yes"] for day in ("01", "30")),
        *(["secondary", "G20", f"202{n}-01-01", n] for n in (1, 2)),
        *(["unspecified", "G20.C", f"202{n}-01-01", "yes"] for n in (2, 3)),
    )
    reviews = ["refuted", "no", ""], ["reviewed", "yes", "2021-03-01"], ["undated", "yes", ""]
    study.table("review", "patient_id pd incidence_on", *reviews)
    rows = study.cohort("pd")
    assert dict(zip(rows.who, rows.horizon_years, strict=True)) == {
        "case": 3,
        "icd9": 3,
        "reviewed": 1,
    }
    assert study.excluded() == {
        **dict.fromkeys(("too-close", "secondary", "unspecified"), UNPROVEN),
        **dict.fromkeys(("young", "old"), "age not 26 to 89"),
        "refuted": "not PD by chart review, but with parkinsonism on record",
        "undated": "case: no date of incidence",
    }


def test_ecgs_count_from_the_first_code_or_drug(study):
    horizons = {
        "2012-05-31": None,
        "2012-06-01": 10,
        "2017-05-31": 10,
        "2017-06-01": 5,
        "2019-06-01": 3,
        "2021-06-01": 1,
        "2021-12-01": 1,
        "2021-12-02": None,
        "2023-01-01": None,
    }
    for day in horizons:
        study.ecg("case", day)
    study.table("diagnoses", DIAGNOSES, *proven("case", "2024-01-01"))
    drug = ["case", "Carbidopa-levodopa 25/100", "2022-06-01"]
    study.table("prescriptions", "patient_id drug started_on", drug)
    rows = study.cohort("pd", *ALL_TRAINING)
    kept = dict(zip(rows.day, rows.horizon_years, strict=True))
    assert kept == {day: years for day, years in horizons.items() if years}
    drawn = [study.cohort("pd", *ALL_VALIDATION, "--seed", seed).day.item() for seed in range(8)]
    assert len(set(drawn)) > 1
    assert {horizons[day] for day in drawn} <= {1, 3, 5}
    assert horizons[study.cohort("pd", *ALL_VALIDATION, "--horizon", 1).day.item()] == 1


def test_who_is_a_control(study):
    unlike = {
        "older": {"age_years": 63},
        "male": {"sex": "male"},
        "later": {"day": "2021-06-02"},
        "other-race": {},
    }
    others = ["case", "fit", "restless-legs", "newcomer", "lewy", "on-levodopa", "listed"]
    for name, fields in (unlike | {name: {} for name in others}).items():
        study.ecg(name, **fields)
    study.table(
        "patients",
        "patient_id race first_seen_on conditions",
        *(
            [
                name,
                "Asian" if name == "other-race" else "White",
                "2010-06-02" if name == "newcomer" else "2010-06-01",
                "Parkinson's disease" if name == "listed" else "",
            ]
            for name in (*unlike, *others)
        ),
    )
    study.table("diagnoses", DIAGNOSES, *proven("case"), ["lewy", "G31.83", "2025-01-01", "no"])
    drugs = ["on-levodopa", "levodopa", "2025-01-01"], ["restless-legs", "ropinirole", "2019-01-01"]
    study.table("prescriptions", "patient_id drug started_on", *drugs)
    rows = study.cohort("pd")
    assert set(rows.who[~rows.label]) == {"fit", "restless-legs"}
    assert study.excluded() == {
        **dict.fromkeys(unlike, "control: not matched to a case"),
        **dict.fromkeys(("lewy", "on-levodopa", "listed"), UNPROVEN),
        "newcomer": "control: under 10 years on record",
    }


def test_matched_sets_in_a_random_hospital(study):
    rng, cases = np.random.default_rng(0), [f"p{number}" for number in range(40)]
    for number in range(400):
        traits = {"sex": rng.choice(["female", "male"]), "age_years": int(rng.integers(60, 70))}
        for year in rng.choice(range(2017, 2022), 2, replace=False):
            study.ecg(f"p{number}", f"{year}-06-01", **traits)
    study.table("diagnoses", DIAGNOSES, *(row for name in cases for row in proven(name)))
    settings = ["--years-on-record", 0, "--controls", 3]
    rows = study.cohort("pd", *settings, *ALL_VALIDATION).set_index(
        "patient", verify_integrity=True
    )
    assert set(rows.who[rows.label]) == set(cases)
    sets = rows[~rows.label].join(rows, "matched_to", rsuffix="_of_case")
    assert set(sets.groupby("matched_to").size()) == {3}
    assert (sets.sex == sets.sex_of_case).all()
    assert (sets.age - sets.age_of_case).abs().max() == 2
    assert (sets.acquired_at - sets.acquired_at_of_case).abs().max().days == 365
    rows = study.cohort("pd", *settings)
    sizes = rows.groupby(["split", "who"]).size()
    assert (set(sizes["training"]), set(sizes["validation"])) == ({2}, {1})
    assert len(sizes) == rows.who.nunique() == 160
    assert len(sizes["validation"]) == pytest.approx(16, abs=8)


def test_it_must_know_which_codes_are_primary(study):
    study.ecg("a")
    assert "Give --diagnoses" in study.run("pd", status=2)
    study.table("diagnoses", "patient_id code diagnosed_on", ["a", "G20", "2022-01-01"])
    assert "no column primary" in study.run("pd", status=2)
