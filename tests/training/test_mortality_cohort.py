from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgscreen import measure
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_training.cohort.codes import cause_of_death
from ecgscreen_training.cohort.stored import open_mortality_cohort
from tests.support.beats import USUAL, in_all_leads, regular
from tests.support.files import HEART, an_ecg
from tests.support.mortality import table_cohort
from tests.support.run import cli
from tests.support.study import Study

SINUS = an_ecg().microvolts
PATIENTS = "patient_id died_on cause_of_death last_seen_on deceased"


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_the_papers_exclusions(study):
    paced = regular(in_all_leads(USUAL), noise_uv=3).microvolts + 3000 * (
        np.arange(5000) % 400 == 165
    )
    ecgs = {
        "fibrillation": an_ecg(heart=replace(HEART, fibrillation=True)).microvolts,
        "racing": an_ecg(heart=replace(HEART, rate_bpm=170, qt_ms=240, pr_ms=110)).microvolts,
        "paced": paced.astype(np.float32),
        "north-west": regular(in_all_leads(USUAL, -130)).microvolts,
        "left": regular(in_all_leads(USUAL, -80)).microvolts,
        "flat": 0 * SINUS,
    }
    diagnoses = {
        "coronary": ("I25.10", "2015-01-01"),
        "valve that day": ("424.1", "2020-06-01"),
        "muscle": ("I42.0", "2019-01-01"),
        "failure": ("I50.9", "2019-01-01"),
        "failure later": ("I50.9", "2020-06-02"),
        "cancer": ("C34.90", "2020-01-01"),
        "old cancer": ("162.9", "2012-01-01"),
        "skin": ("C44.91", "2020-01-01"),
        "hypertension": ("I10", "2019-01-01"),
    }
    for who in [*ecgs, *diagnoses]:
        study.ecg(who, samples=ecgs.get(who, SINUS))
    for age in (19, 20, 90, 91):
        study.ecg(f"aged {age}", samples=SINUS, age_years=age)
    study.table("patients", PATIENTS, ["left", "", "", "2024-01-01", ""])
    study.table(
        "diagnoses", "patient_id code diagnosed_on", *([w, *d] for w, d in diagnoses.items())
    )
    kept = {"left", "failure later", "old cancer", "skin", "hypertension", "aged 20", "aged 90"}
    assert set(study.cohort("mortality").who) == kept
    assert study.excluded() == {
        **dict.fromkeys(("fibrillation", "racing"), "tachyarrhythmia"),
        **dict.fromkeys(
            ("coronary", "valve that day", "muscle", "failure"), "structural heart disease"
        ),
        **dict.fromkeys(("aged 19", "aged 91"), "age not 20 to 90"),
        "paced": "paced",
        "north-west": "indeterminate axis",
        "flat": "nothing could be measured",
        "cancer": "active cancer",
    }
    study.cohort("mortality", "--no-exclusions")
    assert list(study.excluded()) == ["flat"]


def test_three_years_from_the_first_ecg(study):
    fates = {
        "in time": ["2023-06-01", "I21.4", "", ""],
        "too late": ["2023-06-03", "I21.4", "", ""],
        "pneumonia": ["2020-06-11", "J18.9", "", ""],
        "untold": ["2020-06-11", "see the notes", "", ""],
        "lost": ["", "", "2020-07-01", ""],
        "undated": ["", "", "", "yes"],
        "before": ["2019-01-01", "", "", ""],
    }
    for who in fates:
        study.ecg(who, samples=SINUS)
    study.ecg("too late", "2022-01-01", samples=an_ecg(1).microvolts)
    study.table("patients", PATIENTS, *([who, *fate] for who, fate in fates.items()))
    rows = study.cohort("mortality").set_index("who")
    assert rows[["label", "cardiovascular_death", "death_days"]].T.to_dict("list") == {
        "in time": [True, True, 1095],
        "too late": [False, False, 1096],
        "pneumonia": [True, False, 10],
        "untold": [True, None, 10],
        "lost": [False, False, 30],
    }
    stored = rows.loc["too late", list(PARAMETERS)].to_numpy(np.float32)
    np.testing.assert_array_equal(stored, measure(an_ecg()).as_row())
    remarks = study.run("mortality")
    for remark in ("1 patients count as alive", "1 deaths have no cause", "the folds need 10"):
        assert remark in remarks
    cli("archive", "erase", "lost", *study.options)
    assert len(open_mortality_cohort(study.folder / "cohort").rows) == 4


def test_it_needs_the_deaths(study):
    assert "--patients" in study.run("mortality", status=2)


@given(st.integers(0, 999), st.sampled_from(["", ".1", "1", ".01 with words"]))
def test_causes_by_code(number, more):
    expected = "cardiovascular" if 390 <= number <= 459 else None if number == 799 else "other"
    assert cause_of_death(f"{number:03}{more}") == expected
    assert cause_of_death(f"i{number % 100:02}{more}") == "cardiovascular"
    assert cause_of_death(f"C{number % 100:02}{more}") == "other"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Cardiovascular", "cardiovascular"), ("non-cardiac", "other"), ("R99", None), ("ill", None)],
)
def test_causes_by_word(text, cause):
    assert cause_of_death(text) == cause


def test_a_table_of_measurements_as_a_spreadsheet_saves_it(tmp_path):
    table_cohort(
        tmp_path,
        "Export\n\nID;Died;Followup days;Age;PR ms;R axis;avl t area;Rhythm\n"
        "007;yes;2000;60;161,5;-30;-1200;sinus\n8;1;10;70;NA;270;;SR\n10;no;5;70;;0;;AF\n",
        "--column",
        "patient_id=ID",
    )
    rows = open_mortality_cohort(tmp_path / "cohort").rows
    expected = [[0, 161.5, -30, -1200], [1, np.nan, -90, np.nan]]
    np.testing.assert_array_equal(
        rows[["label", "pr_ms", "r_axis", "aVL_t_area"]].astype(float), expected
    )
    assert "007" not in set(rows.patient)
    assert list(pd.read_csv(tmp_path / "cohort/excluded.csv").reason) == ["tachyarrhythmia"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1,10,999,", "table.csv:2: pr_ms is not from 20 to 800"),
        ("a,1,10,0,", "Leave it empty"),
        ("a,1,-1,160,", "followup_days is not from 0"),
        ("a,,10,160,", "died is empty"),
        ("a,1,10,160,odd", "rhythm is none of"),
        ("a,1,10,160,\nA,1,10,150,", "are of one patient"),
        ("a,1,10,,", "no values of any parameter"),
    ],
)
def test_a_bad_table(tmp_path, rows, cause):
    table = f"patient_id,died,followup_days,pr_ms,rhythm\n{rows}\n"
    assert cause in table_cohort(tmp_path, table, status=2)
