"""What version 1 stored must open whole in every later release. Never regenerate stored_v1/."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ecgscreen.archive.store import Archive
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_serving.bundle import open_bundle
from ecgscreen_serving.card import Card
from ecgscreen_serving.engine import Engine
from ecgscreen_serving.evidence import Evidence
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.cohort.stored import Manifest, open_cohort, open_mortality_cohort
from ecgscreen_training.mortality.record import Folds
from tests.support.run import cli
from tests.support.study import KEY, Study

STORED = Path(__file__).parent / "stored_v1"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("bundle/card.json", Card),
        ("bundle/evaluation.json", Evidence),
        ("int8-bundle/card.json", Card),
        ("cohort/cohort.json", Manifest),
        ("mortality/bundle/card.json", Card),
        ("mortality/bundle/folds.json", Folds),
        ("mortality/cohort/cohort.json", Manifest),
    ],
)
def test_opens_whole(name, kind):
    text = (STORED / name).read_text()
    opened = kind.model_validate_json(text)
    assert opened.model_dump(mode="json", exclude_unset=True) == json.loads(text)


def test_the_stored_int8_form_is_served_under_the_version_that_triton_knows():
    bundle = open_bundle(STORED / "int8-bundle")
    served, check = bundle.engine(), np.load(bundle.folder / "check.npz")
    assert (served.form, bundle.card.triton_version) == ("int8", "268602697404387")
    scores = served.score(check["microvolts"].astype(np.float32))
    np.testing.assert_allclose(scores, [0.46087, 0.58350], atol=5e-4)


def test_the_stored_cohort_finds_its_waveforms():
    cohort, archive = open_cohort(STORED / "cohort", str(STORED / "archive"))
    (case,) = cohort.rows[cohort.rows.label].itertuples()
    assert (case.thyroid, case.death_days, case.heart_failure_days) == ("overt", 730, 365)
    ((_, samples),) = archive.waveforms([case.ecg_id])
    np.testing.assert_allclose(samples[:, -1], 4.88 * np.arange(12), rtol=1e-6)
    assert Seen.by(STORED / "bundle") == Seen().plus([case.patient], [KEY.patient("b")])


def test_the_stored_archive_knows_its_records_and_gives_the_stored_cohort(tmp_path):
    shutil.copytree(STORED / "archive", tmp_path / "archive")
    study = Study(tmp_path)
    study.ecg("b", tsh=2, site="Main", sex="male")
    study.ecg("c", tsh=2, site="Main")
    assert not [outcome for outcome in study.writer.counts if "added" in outcome]
    rows, stored = study.cohort("ht"), pd.read_parquet(STORED / "cohort/cohort.parquet")
    columns = ["ecg_id", "site", "age", "sex", "care_setting", "thyroid", "tsh", "history"]
    assert rows[columns].sort_index().equals(stored[columns])


def test_the_stored_mortality_bundle_gives_its_scores_on_the_stored_cohort(tmp_path):
    stored = shutil.copytree(STORED / "mortality", tmp_path / "stored")
    rows = open_mortality_cohort(stored / "cohort").split("test")
    scores = Engine(stored / "bundle").run(rows[list(PARAMETERS)].to_numpy(np.float32))
    expected = json.loads((stored / "scores.json").read_text())
    np.testing.assert_allclose(scores["score"][:, 0], expected, atol=1e-6)
    shown = cli("evaluate", stored / "cohort", "--models", stored / "bundle", "--out", tmp_path)
    assert f"AUC {roc_auc_score(rows.label, expected):.3f}" in shown


def test_the_parameters_are_in_the_order_that_stored_models_take():
    (listed,) = onnx.load(STORED / "mortality/bundle/model.onnx").metadata_props
    assert tuple(listed.value.split()) == PARAMETERS


def test_the_stored_statements(tmp_path):
    shutil.copytree(STORED / "archive", tmp_path / "archive")
    archive = Archive(str(tmp_path / "archive"))
    assert not archive.read("statements", ["patient_key", "codes"])
    shutil.copytree(STORED / "statements", tmp_path / "archive/statements")
    assert archive.read("statements", ["patient_key", "codes"]).to_pylist() == [
        {"patient_key": KEY.patient("b"), "codes": ["SR", "LVHV"]}
    ]
    archive.erase(KEY.patient("b"))
    assert pd.read_parquet(tmp_path / "archive/statements").empty
