"""From a cohort to an evaluated bundle, as a user does it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from ecgscreen.simulate import SIMULATED_CART
from ecgscreen_serving.bundle import bundle_named, list_bundles
from ecgscreen_serving.engine import Engine
from ecgscreen_training.cohort.stored import open_cohort
from ecgscreen_training.evaluation.archived_scores import exact_scores
from ecgscreen_training.evaluation.tuning import tuning_ids
from ecgscreen_training.loop import predict
from ecgscreen_training.networks.calibrated import Calibrated
from ecgscreen_training.speed import forms
from ecgscreen_training.weights import load_network
from tests.support.files import fast_or_slow
from tests.support.run import cli, demo_models
from tests.support.service import eventually, free_ports
from tests.support.study import Study, write_table

QUICK_PD = ["--epochs", 5, "--batch-size", 8]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A quarter have a fast heart and a low TSH. No cart is marked as simulated."""
    study = Study(tmp_path_factory.mktemp("study"))
    for number in range(220):
        case = number % 4 == 0
        tsh = None if number >= 160 else 0.1 if case else 2
        study.ecg(f"p{number}", tsh=tsh, samples=fast_or_slow(number, case and number < 160))
    study.run("ht", out="ht")
    rows = ([f"p{number}", number % 4 == 0] for number in range(160))
    study.labels = write_table(study.folder / "labels.csv", "patient_id label", *rows)
    study.run("labels", study.labels, "--model", "pd", out="pd")
    return study


def train(cohort, models, *options, **expected):
    return cli(
        "train", cohort, "--models", models, "--runs", models / ".runs", *options, **expected
    )


def command(*arguments):
    return list(map(str, ["-m", "ecgscreen_cli", *arguments]))


@pytest.fixture(scope="module")
def ht(study):
    models = study.folder / "ht-models"
    train(study.folder / "ht", models, "--size", "tiny", "--epochs", 1, "--batch-size", 4)
    return list_bundles(models)[0]


@pytest.fixture(scope="module")
def pd_model(study):
    train(study.folder / "pd", study.folder / "pd-models", *QUICK_PD)
    return list_bundles(study.folder / "pd-models")[0]


def served(bundle, study, ecg_ids):
    samples = dict(study.archive.waveforms(list(ecg_ids)))
    batch = np.stack([samples[ecg_id] for ecg_id in ecg_ids])
    return batch, Engine(bundle.folder).score(batch)


def test_the_bundle_is_a_calibrated_shadow_that_scores_as_torch_did(study, ht):
    assert (ht.card.status, ht.card.demo) == ("shadow", False)
    validation = pd.read_parquet(study.folder / "ht/cohort.parquet").query("split == 'validation'")
    batch, scores = served(ht, study, validation.ecg_id)
    in_torch = predict(Calibrated(load_network(ht), ht.card.calibration), batch)
    np.testing.assert_allclose(scores, in_torch, atol=1e-4)
    assert scores.mean() == pytest.approx(validation.label.mean(), abs=0.02)
    eligible = pd.read_parquet(study.folder / "ht/eligible.parquet").query("split == 'validation'")
    flagged = served(ht, study, eligible.ecg_id)[1] >= ht.card.threshold - 1e-5
    assert flagged.sum() == round(0.05 * len(eligible)) > 0
    assert len(eligible) > len(validation)
    (run,) = (ht.folder.parent / ".runs").iterdir()
    assert {file.name for file in run.iterdir()} == {
        "checkpoint.pt",
        "history.csv",
        "learning-curves.png",
    }


def test_evaluate_another_threshold_and_promote(study, ht, tmp_path):
    shutil.copytree(ht.folder, tmp_path / "models" / ht.card.name)
    cohort, models = study.folder / "ht", ["--models", tmp_path / "models"]
    cli("evaluate", cohort, *models, "--out", tmp_path)
    shown = cli("models", "promote", ht.card.name, *models, "--by", "a tester")
    first = json.loads((tmp_path / "metrics.json").read_text())
    assert f"AUC {first['auc']:.3f}" in shown
    assert f"{first['alerts_per_day']:.2f} alerts a day" in shown
    assert (first["evaluated_on"], first["held_out"], first["auc"] > 0.95) == ("test", True, True)
    name = cli(
        "models", "threshold", ht.card.name, cohort, *models, "--threshold", "youden"
    ).split()[0]
    card = bundle_named(list_bundles(models[1]), name).card
    assert (card.sha256, card.status, card.history) == (ht.card.sha256, "shadow", ())
    assert "no evaluation" in cli("models", "promote", name, *models, "--by", "x", status=2)
    cli("evaluate", cohort, *models, "--out", tmp_path)
    second = json.loads((tmp_path / "metrics.json").read_text())
    assert (second["model_name"], second["other_model_name"]) == (name, ht.card.name)
    assert second["sensitivity"] > first["sensitivity"]
    assert (second["comparison"]["difference"], second["comparison"]["p_value"]) == (0, 1)


def test_a_model_is_never_judged_on_patients_that_it_saw(study, ht, tmp_path):
    study.run("ht", "--seed", 1, out="reshuffled")
    cohort, models = study.folder / "reshuffled", ht.folder.parent
    assert "splits overlap" in cli(
        "evaluate", cohort, "--models", models, "--out", tmp_path, status=2
    )
    assert "splits overlap" in train(cohort, models, "--from", ht.card.name, status=2)
    study.run("ht", "--split", "50/50", out="untested")
    shutil.copytree(ht.folder, copy := tmp_path / "copy")
    cli("evaluate", study.folder / "untested", "--models", copy, "--out", tmp_path)
    assert "tuned on" in cli(
        "models", "promote", ht.card.name, "--models", copy, "--by", "x", status=2
    )


def test_it_resumes_after_kill_9_to_the_same_bundle(study, pd_model, tmp_path):
    arguments = ["train", study.folder / "pd", "--models", tmp_path, "--runs", tmp_path / ".runs"]
    process = subprocess.Popen([sys.executable, *command(*arguments, *QUICK_PD)])
    eventually(lambda: any(tmp_path.glob(".runs/*/checkpoint.pt")))
    process.kill()
    process.wait()
    output = cli(*arguments, *QUICK_PD)
    assert "Resuming after" in output
    assert "Epoch 1:" not in output
    assert "Epoch 5:" in output
    assert [bundle.card for bundle in list_bundles(tmp_path)] == [pd_model.card]


def test_two_processes_under_torchrun(study, tmp_path):
    (port,) = free_ports(1)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    arguments = command("train", study.folder / "pd", "--models", tmp_path, *QUICK_PD)
    output = subprocess.check_output([*launcher, *meeting, *arguments], text=True, timeout=300)
    assert (output.count("Training on 2 × cpu"), output.count("Epoch 5:")) == (1, 1)
    cli("evaluate", study.folder / "pd", "--models", tmp_path, "--out", tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text())["auc"] > 0.9


def test_starting_from_a_demo_bundle_keeps_its_weights_and_its_mark(study, tmp_path):
    models = demo_models(tmp_path / "models")
    _, parent = list_bundles(models)
    settings = ["--from", parent.card.name, "--epochs", 1, "--learning-rate", 1e-9]
    train(study.folder / "pd", models, *settings)
    *_, child = list_bundles(models)
    weights = (load_network(bundle).classes.weight for bundle in (parent, child))
    torch.testing.assert_close(*weights)
    assert (child.card.demo, child.card.status) == (True, "shadow")
    assert "cohort is for ht" in train(study.folder / "ht", models, *settings, status=2)


def test_one_simulated_ecg_marks_the_cohort(tmp_path):
    study = Study(tmp_path)
    study.ecg("real", tsh=1)
    study.ecg("simulated", tsh=1, cart=f"{SIMULATED_CART} 1")
    study.run("ht")
    assert json.loads((tmp_path / "cohort/cohort.json").read_text())["simulated"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows.assign(label=False), "training set has one class only"),
        (
            lambda rows: rows.drop(rows.query("label and split == 'validation'").index[4:]),
            "too few",
        ),
        (lambda rows: rows.drop(columns="label"), "no column label"),
        (lambda rows: rows.assign(patient=rows.patient.str[0]), "splits overlap"),
        (lambda rows: rows.query("split != 'validation'"), "validation set is empty"),
    ],
)
def test_a_bad_cohort_stops_before_training(study, tmp_path, spoil, cause):
    file = shutil.copytree(study.folder / "ht", tmp_path / "cohort") / "cohort.parquet"
    spoil(pd.read_parquet(file)).to_parquet(file)
    assert cause in train(file.parent, tmp_path / "models", status=2)
    assert not (tmp_path / "models").exists()


def test_a_patient_erased_since_is_left_out(study, ht, tmp_path):
    rows = pd.read_parquet(study.folder / "ht/cohort.parquet").query("split == 'test'")
    archive = shutil.copytree(study.folder / "archive", tmp_path / "moved")
    erased = study.names[rows.patient.iloc[0]]
    cli("archive", "erase", erased, *study.options, "--archive", archive)
    cli(
        "evaluate",
        study.folder / "ht",
        "--models",
        ht.folder,
        "--archive",
        archive,
        "--out",
        tmp_path,
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["cases"] + metrics["controls"] == len(rows) - 1


def test_a_new_threshold_gets_fast_forms_of_its_own(study, ht, tmp_path, monkeypatch):
    assert "that takes 200 held-out ECGs" in " ".join(ht.card.lines())
    monkeypatch.setattr(forms, "ECGS_PER_CHANGED_DECISION", 20)
    cohort, archive = open_cohort(study.folder / "ht", None)
    trial = forms.Trial.of(cohort, archive, exact_scores(ht, archive, tuning_ids(cohort)))
    np.testing.assert_allclose(trial.scores, Engine(ht.folder).score(trial.held_out), atol=1e-6)
    assert len(trial.calibration) == len(cohort.split("training"))
    assert not {e.tobytes() for e in trial.calibration} & {e.tobytes() for e in trial.held_out}
    shutil.copytree(ht.folder, tmp_path / ht.card.name)
    shown = cli("models", "threshold", ht.card.name, study.folder / "ht", "--models", tmp_path)
    copy = bundle_named(list_bundles(tmp_path), shown.split()[0])
    assert copy.card.name != ht.card.name
    assert copy.card.form_checks[0].ecgs == len(set(tuning_ids(cohort)))
    assert copy.engine().form == "int8"
