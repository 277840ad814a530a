import json
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.stats import spearmanr

from benchmarks.mortality import FACTORS, simulated_table
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_serving.engine import Engine
from ecgscreen_training.cohort.stored import open_mortality_cohort
from ecgscreen_training.mortality.folds import cross_validate
from ecgscreen_training.mortality.record import Folds
from ecgscreen_training.mortality.selection import Choice, wald_statistics
from tests.support.mortality import table_cohort, trained
from tests.support.programs import program
from tests.support.run import cli

WALD_IN_R = """
rows <- read.csv(commandArgs(TRUE))
fit <- function(x) glm(rows$label ~ x, binomial, control = list(epsilon = 1e-12))
cat(sapply(rows[-1], function(x) coef(summary(fit(x)))[2, 3]^2))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mortality")


@pytest.fixture(scope="module")
def bundles(folder):
    return trained(folder, folder / "models")


def evaluated(cohort, models, out, *options):
    cli("evaluate", cohort, "--models", models, "--out", out, *options)
    return json.loads((out / "metrics.json").read_text())


def test_wald_statistics_are_those_of_r(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(3000) < 15
    values = rng.normal(size=(3000, 6)) + labels[:, None] * [0, 0.3, 1, -2, 3, 0.5]
    values[:, -1] = np.exp(values[:, -1])
    table = pd.DataFrame(values)
    table.insert(0, "label", labels.astype(int))
    table.to_csv(tmp_path / "rows.csv", index=False)
    theirs = subprocess.check_output([program("Rscript"), "-e", WALD_IN_R, tmp_path / "rows.csv"])
    np.testing.assert_allclose(
        wald_statistics(values, labels), np.array(theirs.split(), float), 1e-4
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_follows_the_papers_rules(seed):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(300, 5))
    labels = factors[:, 0] + factors[:, 1] / 2 + rng.normal(size=300) > 1.5
    noise = rng.normal(size=(300, 20)) * rng.uniform(0.1, 0.6, 20)
    values = np.tile(factors, 4) * rng.choice([-1, 1], 20) + noise
    choice, tied = Choice.by(values, labels), np.abs(spearmanr(values).statistic) >= 0.9
    best_of_twins = [
        wald == choice.wald[its].max() for wald, its in zip(choice.wald, tied, strict=True)
    ]
    assert list(choice.pruned) == best_of_twins
    assert list(choice.chosen) == list(choice.pruned & (choice.wald > 3.841458))
    assert 0 < choice.chosen.sum() < choice.pruned.sum() < 20


def test_of_two_equal_parameters_one_stays_and_a_constant_never_does():
    labels = np.arange(100) < 30
    values = np.random.default_rng(0).normal(labels, 1)
    choice = Choice.by(np.column_stack([np.zeros(100), values, values]), labels)
    assert list(choice.chosen) == [False, True, False]


def test_on_pure_noise_only_the_papers_order_finds_a_signal():
    labels = np.arange(1000) < 55
    noises = np.random.default_rng(0).normal(size=(2, 1000, 438))
    found = [cross_validate(noise, labels, 0).summary for noise in noises]
    assert np.mean([each.chosen_in_each_fold.auc for each in found]) == pytest.approx(0.5, abs=0.06)
    for each in found:
        assert each.papers_order.auc_low > max(0.7, each.chosen_in_each_fold.auc_high)


def test_training_finds_the_parameters_that_carry_the_risk(folder, bundles):
    assert [(each.card.size, each.card.status) for each in bundles] == [
        ("allcause", "shadow"),
        ("cardiovascular", "shadow"),
    ]
    all_cause, cardiovascular = (Folds.of(each.folder).summary for each in bundles)
    assert all_cause.deaths == 60 > cardiovascular.deaths
    assert all_cause.chosen_in_each_fold.auc_low > 0.85
    run = folder / "cohort/runs" / bundles[0].card.name
    importances = pd.read_csv(run / "importance.csv")
    assert set(importances.parameter[:3]) <= set(PARAMETERS[::FACTORS])
    assert importances.relative[0] == 1
    assert (run / "importance.png").read_bytes().startswith(b"\x89PNG")
    assert {file.suffix for file in bundles[0].folder.iterdir()} == {".json", ".onnx"}


def test_both_runtimes_agree_and_neither_scores_an_empty_row(folder, bundles):
    rows = open_mortality_cohort(folder / "cohort").rows
    parameters = rows[list(PARAMETERS)].to_numpy(np.float32)
    scores = Engine(bundles[0].folder).run(parameters)["score"]
    assert scores.mean() == pytest.approx(rows.label.mean(), abs=0.03)
    parameters[0], parameters[1, 1:], parameters[2] = np.nan, np.nan, 1e9
    ours = Engine(bundles[0].folder).run(parameters)["score"]
    session = onnxruntime.InferenceSession(bundles[0].folder / "model.onnx")
    np.testing.assert_allclose(ours, session.run(None, {"parameters": parameters})[0], atol=1e-5)
    assert list(np.flatnonzero(np.isnan(ours))) == [0]


def test_evaluate_by_folds_and_promote_both_kinds(folder, bundles, tmp_path):
    models = shutil.copytree(folder / "models", tmp_path / "models")
    for bundle, options in zip(bundles, ([], ["--model", bundles[1].card.name]), strict=True):
        metrics = evaluated(folder / "cohort", models, tmp_path, *options)
        summary = Folds.of(bundle.folder).summary
        assert (metrics["evaluated_on"], metrics["cases"]) == ("ten folds", summary.deaths)
        assert metrics["auc"] == pytest.approx(summary.chosen_in_each_fold.auc, abs=1e-3)
        page = (tmp_path / "report.html").read_text()
        assert f"{summary.papers_order.auc:.3f}" in page
        assert "Hirota" in page
        cli("models", "promote", bundle.card.name, "--models", models, "--by", "a tester")
    assert cli("models", "list", "--models", models).count("  live  ") == 2


def test_a_test_set_is_scored_by_the_bundle_and_never_learnt_from(folder, bundles, tmp_path):
    bundle, _ = trained(tmp_path, tmp_path / "models", "--split", "70/0/30")
    rows = open_mortality_cohort(tmp_path / "cohort").split("test")
    assert Folds.of(bundle.folder).summary.patients == 300 - len(rows)
    metrics = evaluated(tmp_path / "cohort", tmp_path / "models", tmp_path)
    assert (metrics["evaluated_on"], metrics["cases"], metrics["notes"]) == (
        "test",
        rows.label.sum(),
        [],
    )
    assert metrics["auc"] > 0.85
    # The same patients with other ECGs, which no fold has scored.
    table_cohort(tmp_path, simulated_table(300, 60, seed=1))
    arguments = [tmp_path / "cohort", "--models", folder / "models", "--out", tmp_path]
    assert "has seen 300" in cli("evaluate", *arguments, status=2)


def test_refusals(folder, bundles, tmp_path):
    models = ["--models", folder / "models"]
    assert "for the networks" in cli("train", folder / "cohort", *models, "--epochs", 2, status=2)
    arguments = [bundles[0].card.name, folder / "cohort", *models]
    assert "mortality cohort" in cli("models", "threshold", *arguments, status=2)
    table_cohort(tmp_path, simulated_table(100, 9))
    assert "9 such deaths" in cli("train", tmp_path / "cohort", *models, status=2)


def test_training_needs_no_torch_and_repeats(folder, bundles, tmp_path):
    script = (
        "import sys; from ecgscreen_cli.main import main; "
        "main(standalone_mode=False); assert 'torch' not in sys.modules"
    )
    arguments = ["train", folder / "cohort", "--models", tmp_path, "--runs", tmp_path / ".runs"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert {each.name for each in tmp_path.glob("mort*")} == {each.card.name for each in bundles}
