import json
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

import ecgscreen
from ecgscreen.archive.store import Archive
from ecgscreen_training.baselines import pd_descriptors, pd_features
from ecgscreen_training.baselines.boosting import boosted
from ecgscreen_training.baselines.ht_features import characteristics, ecg_features
from ecgscreen_training.baselines.statements import PATTERNS, patterns_in
from tests.support.files import HEART, an_ecg, fast_or_slow
from tests.support.run import cli
from tests.support.study import Study, keyed, write_table

HT_BASELINES = [
    "ECG features",
    "patient characteristics",
    "ECG features and patient characteristics",
    "network's score and patient characteristics",
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A third have a low TSH, and are younger. Most of those have a fast heart, the rest a code."""
    study = Study(tmp_path_factory.mktemp("study"))
    for number in range(240):
        case, coded = number % 3 == 0, number % 9 == 0
        study.ecg(
            f"p{number}",
            tsh=0.1 if case else 2,
            samples=fast_or_slow(number, case and not coded),
            age_years=50 + number * 7 % 31 - 15 * case,
            statement_codes=("SR", "LVHV") if coded else ("SR",),
        )
    return study


def evaluated(study, *cohort, options=()):
    study.run(*cohort)
    out = study.folder / "evaluation"
    shown = cli("evaluate", study.folder / "cohort", "--demo", "--out", out, *options)
    return json.loads((out / "metrics.json").read_text()), shown, (out / "report.html").read_text()


def labelled(study, is_case):
    rows = ([f"p{number}", is_case(number)] for number in range(240))
    return (
        "labels",
        write_table(study.folder / "labels.csv", "patient_id label", *rows),
        "--model",
        "pd",
    )


def test_ht(study):
    metrics, shown, page = evaluated(study, "ht")
    baselines, importances = metrics["baselines"], metrics["baseline_importances"]
    assert list(baselines) == list(importances) == HT_BASELINES
    assert baselines["ECG features"]["auc"] > 0.99
    assert 0.7 < baselines["patient characteristics"]["auc"] < 0.95
    assert importances["ECG features"]["left ventricular hypertrophy"] > 0.1
    assert next(iter(importances["patient characteristics"])) == "age"
    assert {"network's score", "age"} <= importances[HT_BASELINES[-1]].keys()
    for name, its in baselines.items():
        assert its["difference"] == pytest.approx(metrics["auc"] - its["auc"])
        assert (its["p_value"] < 0.05) == (its["difference_low"] * its["difference_high"] > 0)
        assert f"{name}: AUC {its['auc']:.3f}" in shown
        assert f"{its['auc']:.3f} ({its['auc_low']:.3f} to" in page


def test_pd_learns_a_signal_and_nothing_from_noise(study):
    real = evaluated(study, *labelled(study, lambda n: n % 3 == 0 and n % 9 != 0))[0]["baselines"]
    families = ["descriptive statistics", "sample entropy", "symbolic patterns"]
    assert list(real) == [*families, "all engineered features"]
    assert min(its["auc"] for its in real.values()) > 0.85
    # Judged on the validation set, which then must not choose the number of trees.
    coins = np.random.default_rng(0).random(240) < 0.4
    noise = evaluated(study, *labelled(study, coins.__getitem__), "--split", "50/50/0")[0]
    assert all(its["auc_low"] < 0.5 < its["auc_high"] for its in noise["baselines"].values())


@pytest.mark.parametrize(
    ("split", "options", "count", "note"),
    [
        ("0/0/100", [], 0, "There are no baselines"),
        ("70/30/0", [], 3, "needs both a validation and a test set"),
        ("50/20/30", ["--no-baselines"], 0, "The full evaluation"),
    ],
)
def test_without_the_sets_that_they_need(study, split, options, count, note):
    metrics, shown, _ = evaluated(study, "ht", "--split", split, options=options)
    assert (len(metrics["baselines"]), note in shown) == (count, True)


def test_a_missing_pr_is_imputed_from_training_ecgs_and_missing_codes_are_not(tmp_path):
    study = Study(tmp_path)
    for number, rate in enumerate(range(50, 110, 3)):
        heart = replace(HEART, rate_bpm=rate, pr_ms=260 - rate, qt_ms=320, fibrillation=rate == 59)
        codes = ("AFIB0", "NEW") if rate == 59 else ()
        study.ecg(
            f"p{number:02}", tsh=2, samples=an_ecg(number, heart).microvolts, statement_codes=codes
        )
    rows = study.cohort("ht", "--split", "100/0/0")
    features = ecg_features(rows, study.archive)
    assert features.shape == (20, 8 + 35)
    assert features.pr_ms.iloc[3] == pytest.approx(201, abs=12)
    assert features[list(PATTERNS)].iloc[3].to_dict() == {
        n: n == "atrial fibrillation" for n in PATTERNS
    }
    assert features[list(PATTERNS)].notna().any(axis=1).sum() == 1


@pytest.mark.parametrize("with_validation", [True, False])
def test_features_that_say_nothing_give_a_constant_score(with_validation):
    rows = pd.DataFrame({"age": None, "sex": "unknown", "care_setting": "unknown"}, range(60))
    labels, learn = rows.index.to_series() % 3 == 0, rows.index.to_series() < 40
    found = boosted(characteristics(rows), labels, learn, ~learn if with_validation else None)
    assert (found.scores.nunique(), found.importances) == (1, {})


def test_an_undated_history_is_no_characteristic():
    rows = pd.DataFrame({"history": ["yes", "undated", "no"], "age": 60, "sex": "male"})
    assert list(characteristics(rows.assign(care_setting="ed"))["history of HT"]) == [1, 0, 0]


def test_a_philips_files_codes_reach_the_archive_and_are_erased(vendor_files, tmp_path):
    file = vendor_files / "philips/104-demo-utf8.xml"
    options, ecg = keyed(tmp_path), ecgscreen.read(file)
    ids = write_table(tmp_path / "ids.csv", "file patient_id", [file.name, "42"])
    present = [name for name, found in patterns_in(ecg.statement_codes).items() if found]
    assert present == ["sinus rhythm", "ST elevation", "left ventricular hypertrophy"]
    for _ in range(2):
        cli("archive", "files", file, "--ecg-table", ids, "--timezone", "UTC", *options)
    stored = Archive(str(options[1])).read("statements", ["patient_key", "codes"])
    assert stored["codes"].to_pylist() == [["SR", "LVHCNP", "STELVH"]]
    cli("archive", "erase", "42", *options)
    assert pd.read_parquet(options[1] / "statements").empty


SERIES = st.lists(st.integers(-9, 9), min_size=8, max_size=40).map(np.float32)


@given(SERIES)
@example(np.random.default_rng(0).integers(-3, 4, 150).astype(np.float32))
def test_sample_entropy_by_its_definition(series):
    def matches(length):
        stretches = [series[at : at + length] for at in range(len(series) - 2)]
        return sum(abs(a - b).max() <= 0.2 * series.std() for a, b in combinations(stretches, 2))

    expected = -np.log(matches(3) / matches(2)) if matches(3) else np.nan
    assert pd_descriptors.sample_entropy(series) == pytest.approx(expected, nan_ok=True)


@given(SERIES, st.integers(1, 3))
def test_transitions_by_counting(series, length):
    symbols = np.searchsorted(np.quantile(series, [0.25, 0.5, 0.75]), series)
    words = Counter(tuple(symbols[at : at + length + 1]) for at in range(len(series) - length))
    found = pd_descriptors.transitions(series[None], length).reshape([4] * (length + 1))
    assert {word: count for word, count in np.ndenumerate(found) if count} == words


def test_descriptive_statistics_are_scipys():
    leads = an_ecg().microvolts
    expected = [np.median(leads, 1), leads.std(1), stats.skew(leads, 1), stats.kurtosis(leads, 1)]
    found = pd.DataFrame(
        pd_descriptors.descriptive_statistics(leads), columns=pd_descriptors.STATISTICS
    )
    np.testing.assert_allclose(found[["median", "SD", "skewness", "kurtosis"]].T, expected, 1e-3)


def test_no_label_of_a_patient_reaches_their_own_symbolic_features(study):
    rows = study.cohort("ht").reset_index(drop=True)[:40]
    first = rows.index == rows.index[rows.split == "training"][0]
    held_out = rows.split != "training"
    before, after = (
        pd_features.engineered_features(rows.assign(label=rows.label ^ flip), study.archive)
        for flip in (False, first | held_out)
    )
    same = (before["symbolic patterns"] == after["symbolic patterns"]).all(axis=1)
    assert list(same) == list(first)
