"""What version 1 stored must open whole in every later release. Never regenerate stored_v1/."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ecgscreen_serving.card import Card
from ecgscreen_serving.evidence import Evidence
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.cohort.stored import Manifest, open_cohort
from tests.support.study import KEY, Study

STORED = Path(__file__).parent / "stored_v1"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("bundle/card.json", Card),
        ("bundle/evaluation.json", Evidence),
        ("cohort/cohort.json", Manifest),
    ],
)
def test_opens_whole(name, kind):
    text = (STORED / name).read_text()
    opened = kind.model_validate_json(text)
    assert opened.model_dump(mode="json", exclude_unset=True) == json.loads(text)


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
