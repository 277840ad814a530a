import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from ecgscreen import EcgScreenError
from ecgscreen_training.evaluation.calibration import calibrated, fit_calibration
from ecgscreen_training.evaluation.delong import auc
from ecgscreen_training.evaluation.thresholds import Rule, operating_points
from tests.support.programs import program
from tests.support.scores import evaluated, scored_patients

TIED_SCORES = st.lists(st.integers(0, 12).map(lambda n: n / 12), min_size=1, max_size=30)


def test_the_statistics_agree_with_r(tmp_path):
    ours = evaluated(tmp_path, scored_patients(), "--threshold", 0.3)
    script = [program("Rscript"), Path(__file__).with_name("reference.R"), tmp_path / "scores.csv"]
    theirs = json.loads(subprocess.check_output(script))

    def of(figures, names):
        return [figures[name] for name in names.split()]

    (female,) = (each for each in ours["subgroups"] if each["level"] == "female")
    (youden,) = (each for each in ours["operating_points"] if each["rule"] == "youden")
    death = ours["outcomes"]["death"]
    found = {
        "all": of(ours, "auc_low auc auc_high"),
        "overt": of(ours["kinds"]["overt"], "auc_low auc auc_high"),
        "female": of(female, "auc_low auc auc_high"),
        "paired": of(ours["comparison"], "difference_low difference_high p_value"),
        "at_threshold": of(ours, "sensitivity specificity ppv npv"),
        "youden": [youden["sensitivity"] + youden["specificity"]],
        "calibration": of(ours["calibration"], "intercept slope"),
        "cox": of(death, "hazard_ratio low high p_value"),
        "km": [curve[-1] for curve in of(death["curves"]["flagged"], "incidence low high")],
    }
    assert found == {name: pytest.approx(values, rel=1e-4) for name, values in theirs.items()}
    assert death["adjusted_for"] == ["age", "sex"]


@given(TIED_SCORES, TIED_SCORES)
def test_auc_and_thresholds_against_brute_force(cases, controls):
    scores = np.array(cases + controls)
    labels = np.arange(len(scores)) < len(cases)
    wins = [(case > control) + (case == control) / 2 for case in cases for control in controls]
    assert auc(labels, scores) == pytest.approx(np.mean(wins))

    def at(level):
        hits, false = (scores[labels] >= level).sum(), (scores[~labels] >= level).sum()
        sensitivity, specificity = hits / len(cases), 1 - false / len(controls)
        return {
            "flag=5%": -abs((hits + false) / len(scores) - 0.05),
            "youden": sensitivity + specificity,
            "f1": 2 * hits / (hits + false + len(cases)),
            "sensitivity=90%": specificity if sensitivity >= 0.9 else -1,
            "specificity=95%": sensitivity if specificity >= 0.95 else -1,
        }

    for point in operating_points(labels, scores):
        best = max(at(level)[point.rule] for level in scores)
        assert at(point.threshold)[point.rule] == pytest.approx(best)


def test_the_default_threshold_flags_5_percent_of_the_eligible_not_of_the_labelled():
    labels, scores = np.array([False, True]), np.array([0.98, 0.99])
    point, *_ = operating_points(labels, scores, eligible=np.arange(1000) / 1000)
    assert (point.rule, point.threshold, point.flagged) == ("flag=5%", 0.95, pytest.approx(0.05))


def test_rules():
    assert (
        Rule.read("Sensitivity = 0.8") == Rule.read("sensitivity=80%") == Rule("sensitivity", 0.8)
    )
    for text in ("flag=5", "flag=0%", "best", "youden=1%"):
        with pytest.raises(EcgScreenError, match="threshold rule"):
            Rule.read(text)


def test_calibration_undoes_balanced_training():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(-3.5, 1.2, 40_000)
    labels, inflated = rng.random(40_000) < expit(true_logits), expit(2 * (true_logits + 3))
    probabilities = calibrated(inflated, fit_calibration(labels, inflated))
    assert (
        np.abs(probabilities - expit(true_logits)).mean() < 0.003 < inflated.mean() - labels.mean()
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_calibration_keeps_the_order_of_a_perfect_and_of_a_perverse_model(direction):
    scores, labels = np.linspace(0.1, 0.9, 20), (np.arange(20) >= 10)[::direction]
    assert (np.diff(calibrated(scores, fit_calibration(labels, scores)).round(6)) > 0).all()


def test_a_small_table_worked_by_hand(tmp_path):
    table = "Results\n\nScore;LABEL\n0,1;no\n0,4;control\n0,35;yes\n0,8\0;1.000e+00\n"
    metrics = evaluated(tmp_path, table, "--threshold", 0.35)
    expected = {"auc": 0.75, "average_precision": 5 / 6, "ppv": 2 / 3, "npv": 1, "f1": 0.8}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert metrics["calibration"]["brier"] == pytest.approx((0.01 + 0.16 + 0.4225 + 0.04) / 4)
    assert (metrics["small"], metrics["ppv_population"]) == (True, "among tested patients")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("0,-2\n1,3e2\n", 1), ("0,0\n0,0\n1,0\n1,0\n", 0.5), ("0,1\n0,1\n1,1e-300\n1,0\n", 0)],
)
def test_degenerate_scores(tmp_path, rows, expected):
    assert evaluated(tmp_path, f"label,score\n{rows}")["auc"] == expected


def test_thresholds_come_from_the_validation_rows_alone(tmp_path):
    validation = pd.DataFrame(
        {"label": [0, 0, 1, 1], "score": [0.1, 0.2, 0.7, 0.9], "split": "val"}
    )
    table = pd.concat([validation, scored_patients()[["label", "score"]].assign(split="test")])
    metrics = evaluated(tmp_path, table, "--threshold", "youden")
    assert (metrics["threshold"], metrics["cases"] + metrics["controls"]) == (0.7, 900)
    assert (metrics["held_out"], evaluated(tmp_path, table[4:])["held_out"]) == (True, False)


def test_horizons_and_subgroups(tmp_path):
    table = pd.DataFrame(
        {
            "label": [0, 0, 1, 1, 1],
            "score": [0.2, 0.4, 0.5, 0.3, 0.1],
            "horizon_years": [None, None, 1, 3, 5],
            "age": [39, 40, 59.9, 60, None],
            "hours_apart": [24, -24.1, 0, 1, 72],
        }
    )
    metrics = evaluated(tmp_path, table)
    assert [(f["auc"], f["controls"]) for f in metrics["kinds"].values()] == [
        (1, 2),
        (0.75, 2),
        (0.5, 2),
    ]
    assert {each["level"]: each["cases"] + each["controls"] for each in metrics["subgroups"]} == {
        **{"under 40": 1, "40 to 59": 2, "60 to 74": 1, "unknown": 1},
        **{"up to 24": 3, "over 24": 2},
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("label,score\n1,0.2\n1,0.3\n", "one class only"),
        ("label,risk\n1,0.2\n", "no column score"),
        ("label,score\n", "has no rows"),
        ("label,score\n0,0.1\n1,\n", "csv:3: score is empty"),
        ("label,score\n0,0.1\n2,0.3\n", "csv:3: label is neither"),
        ("label,score\n0,0.1\n1,inf\n", "csv:3: score is not a number"),
        ("label,score,patient_id,split\n0,0.1,7,val\n1,0.3,07,test\n", "splits overlap"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, table, cause):
    assert cause in evaluated(tmp_path, table, status=2)
