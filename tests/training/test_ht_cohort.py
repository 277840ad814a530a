from datetime import date

import pandas as pd
import pytest

from ecgscreen.archive.patients import count_records
from ecgscreen.events.facts import Target
from tests.support import facts
from tests.support.run import cli
from tests.support.study import Study, noon, write_table


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def by_patient(rows, *columns):
    values = rows[list(columns)].astype(object).where(rows.notna(), None)
    return dict(zip(rows.who, map(tuple, values.to_numpy()), strict=True))


def test_labels_and_exclusions(study):
    study.ecg("overt", tsh="<0.01", ft4=2.5)
    study.ecg("subclinical", tsh=0.5, ft4=1.2)
    study.ecg("censored", tsh="<0.1")
    study.ecg("normal", tsh=0.51, age_years=18)
    study.ecg("child", tsh=1, age_years=17)
    study.ecg("ageless", tsh=1, age_years=None)
    study.ecg("untested")
    study.ecg("mixed-up", tsh=1, birth_date=date(1950, 1, 1))
    study.ecg("unwilling", tsh=1)
    header = "patient_id birth_date opted_out"
    study.table("patients", header, ["mixed-up", "1960-01-01", ""], ["unwilling", "", "yes"])
    rows = study.cohort("ht")
    assert not {"history", "death", "heart_failure"} & set(rows)
    assert by_patient(rows, "label", "thyroid", "severe") == {
        "overt": (True, "overt", True),
        "subclinical": (True, "subclinical", False),
        "censored": (True, "ht", None),
        "normal": (False, "not_ht", False),
    }
    assert study.excluded() == {
        "child": "under 18",
        "ageless": "age unknown",
        "untested": "no TSH within 72 hours",
        "mixed-up": "birth dates disagree",
        "unwilling": "opted out",
    }
    steps = pd.read_csv(study.folder / "cohort/exclusions.csv")
    assert (steps["patients left"].iloc[[0, -1]].tolist(), steps["ECGs excluded"].sum()) == (
        [9, 4],
        5,
    )


def test_splits_are_by_patient_and_stay_as_the_archive_grows(study):
    def add(numbers):
        for number in numbers:
            study.ecg(f"p{number}", "2021-01-01", tsh=1)
            study.ecg(f"p{number}", "2020-01-01", tsh=0.1 if number % 4 == 0 else 2)

    add(range(100))
    early = by_patient(study.cohort("ht"), "split")
    add(range(100, 500))
    rows = study.cohort("ht")
    assert early.items() <= by_patient(rows, "split").items()
    assert rows.groupby("who").split.nunique().max() == 1
    shares = rows.groupby("split").who.nunique() / 500
    assert dict(shares) == pytest.approx(
        {"training": 0.5, "validation": 0.2, "test": 0.3}, abs=0.05
    )
    assert set(rows[rows.split == "training"].groupby("who").size()) == {2}
    assert set(rows[rows.split != "training"].day) == {"2020-01-01"}
    baseline = pd.read_csv(study.folder / "cohort/baseline.csv", index_col=0)["test, cases"]
    cases = len(rows[(rows.split == "test") & rows.label])
    assert (baseline["age, years"], baseline["sex: female"]) == ("60.0 (0.0)", f"{cases} (100.0 %)")
    assert by_patient(study.cohort("ht", "--seed", 1), "split") != by_patient(rows, "split")


def test_other_sites_are_external_and_share_no_patient(study):
    for name in ("a", "b", "c"):
        study.ecg(name, tsh=1, site="Main")
    study.ecg("both", "2019-01-01", tsh=1, site="East")
    study.ecg("both", site="main")
    study.ecg("roamer", "2019-01-01", tsh=1, site="=West")
    study.ecg("roamer", tsh=1, site="East")
    rows = study.cohort("ht")
    assert by_patient(rows[rows.split == "external"], "site") == {"roamer": ("=west",)}
    assert "both" not in set(rows.who)
    header = (study.folder / "cohort/baseline.csv").read_text().splitlines()[0]
    assert '"external: =west, controls"' in header
    rows = study.cohort("ht", "--home-site", "east")
    assert set(rows[rows.split == "external"].who) == {"a", "b", "c"}
    assert "no site north" in study.run("ht", "--home-site", "North", status=2)


def test_history_is_what_came_before_the_ecg(study):
    expected = {
        "coded": "yes",
        "coded-after": "no",
        "two-months": "yes",
        "refilled": "yes",
        "short": "no",
        "two-short": "no",
        "treated-after": "no",
        "listed": "undated",
        "listed-and-dated": "no",
    }
    for name in expected:
        study.ecg(name, tsh=1)
    study.table(
        "diagnoses",
        "patient_id code diagnosed_on",
        ["coded", "242.90", "2020-05-31"],
        ["coded-after", "E05.00", "2020-06-01"],
        ["listed-and-dated", "E0590", "2020-06-05"],
    )
    study.table(
        "prescriptions",
        "patient_id drug started_on days_supply",
        ["two-months", "Methimazole 5 mg", "2019-01-01", 60],
        *(["refilled", "H03BA02", f"2019-0{month}-01", ""] for month in (1, 2)),
        ["short", "carbimazole", "2019-01-01", 59],
        *(["two-short", "carbimazole", f"{year}-01-01", 40] for year in (2018, 2019)),
        ["treated-after", "methimazole", "2020-06-02", 90],
    )
    study.table("patients", "patient_id conditions", ["listed", "E05"], ["listed-and-dated", "E05"])
    rows = study.cohort("ht")
    assert dict(zip(rows.who, rows.history, strict=True)) == expected


def test_follow_up(study):
    for name in ("died", "alive", "coded", "weak", "earlier", "undated-death"):
        study.ecg(name, tsh=1)
    study.table(
        "patients",
        "patient_id died_on last_seen_on deceased",
        ["died", "2020-06-11", "", ""],
        ["alive", "", "2020-07-01", ""],
        ["undated-death", "", "", "yes"],
    )
    diagnoses = ["coded", "I50.9", "2020-06-21"], ["earlier", "402.11", "2019-01-01"]
    study.table("diagnoses", "patient_id code diagnosed_on", *diagnoses)
    echos = ["weak", "35 %", "2020-06-06"], ["alive", "0.36", "2020-06-06"]
    study.table("echos", "patient_id ejection_fraction measured_on", *echos)
    columns = ("death", "death_days", "heart_failure", "heart_failure_days")
    assert by_patient(study.cohort("ht"), *columns) == {
        "died": (True, 10, False, 10),
        "alive": (False, 30, False, 30),
        "coded": (False, 20, True, 20),
        "weak": (False, 5, True, 5),
        "earlier": (False, 0, None, None),
        "undated-death": (None, None, False, 0),
    }


def test_the_eligible_ecgs_are_those_that_could_alert_tested_or_not(study):
    study.ecg("tested", tsh=1)
    for name in ("untested", "known", "known-later", "died-later"):
        study.ecg(name)
    study.ecg("child", age_years=10)
    diagnoses = ["known", "E05", "2019-01-01"], ["known-later", "E05", "2021-01-01"]
    study.table("diagnoses", "patient_id code diagnosed_on", *diagnoses)
    study.table("patients", "patient_id deceased", ["died-later", "yes"])
    study.run("ht", "--split", "0/100/0")
    eligible = pd.read_parquet(study.folder / "cohort/eligible.parquet").patient.map(study.names)
    assert set(eligible) == {"tested", "untested", "known-later", "died-later"}


def test_bad_input_names_its_cause(study):
    assert "holds no ECG" in study.run("ht", status=2)
    study.ecg("untested")
    assert "No ECG is left" in study.run("ht", status=2)
    study.ecg("a", tsh=1)
    assert "cannot be trained on" in study.run("ht")
    assert "add up to 100" in study.run("ht", "--split", "50/50/50", status=2)
    assert "column colour is unknown" in study.run("ht", "--column", "colour=c", status=2)
    study.table("diagnoses", "patient_id code diagnosed_on", ["a", "E05", "soon"])
    assert "csv:2: diagnosed_on is not a date" in study.run("ht", status=2)
    assert "Bad rows skipped: 1" in study.run("ht", "--skip-bad-rows")
    study.tables.clear()
    study.table("diagnoses", "patient_id code diagnosed_on", ["stranger", "E05", "2020-01-01"])
    assert "No patient in" in study.run("ht", status=2)
    study.tables.clear()
    study.table("diagnoses", "patient_id code day", ["a", "E05", "2020-01-01"])
    assert "no column diagnosed_on" in study.run("ht", status=2)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["7", 1, "train"], ["007", 1, "test"]], "splits overlap"),
        ([["7", 1, "train"], ["7", 0, "train"]], "two labels"),
        ([["7", "maybe", "train"]], "label is neither"),
        ([["7", 1, "spare"]], "split is none of"),
    ],
)
def test_a_bad_table_of_labels(study, rows, cause):
    study.ecg("7")
    table = write_table(study.folder / "labels.csv", "patient_id label split", *rows)
    assert cause in study.run("labels", table, "--model", "ht", status=2)


def test_merged_ids_are_one_patient_in_cohorts_and_in_erasure(study):
    study.ecg("old", "2019-01-01", tsh=1)
    study.ecg("old")
    study.ecg("new", "2021-01-01", tsh=2)
    study.writer.add(
        facts.tsh(0.1, patient_id="new", patient_key="new").model_copy(
            update={"collected_at": noon("2020-06-02")}
        )
    )
    target = Target(patient_id="new", patient_key="new")
    study.writer.add(facts.update(patient_id="old", patient_key="old", merged_into=target))
    study.table("diagnoses", "patient_id code diagnosed_on", ["old", "E05", "2020-12-01"])
    rows = study.cohort("ht", "--split", "100/0")
    assert rows[["who", "tsh", "history"]].to_numpy().tolist() == [
        ["new", 1, "no"],
        ["new", 0.1, "no"],
        ["new", 2, "yes"],
    ]
    assert "3  ECGs" in cli("archive", "erase", "new", *study.options)
    assert not any(count_records(study.archive).values())
