import csv
import json
import os
import shutil
from collections import Counter
from dataclasses import replace
from datetime import datetime

import pytest

from ecgscreen.events.outputs import Alert, Pair, Reject, Score
from ecgscreen.formats.dicom_writer import to_dicom
from tests.support import files
from tests.support.run import cli, demo_models, inputs_of, screen

ECG = files.an_ecg(patient_id="0042", acquired_at=datetime(2026, 3, 4, 10, 30), age_years=60)


@pytest.fixture
def alerting(tmp_path):
    """Options under which every ECG is HT positive."""
    return (
        "--demo",
        "--models",
        demo_models(tmp_path / "models", ht={"threshold": 0}, pd={"threshold": 1}),
    )


@pytest.fixture
def ecg_file(tmp_path):
    (tmp_path / "ecg.dcm").write_bytes(to_dicom(ECG))
    return tmp_path / "ecg.dcm"


def test_a_simulated_week(hospital, tmp_path, alerting):
    events = screen(tmp_path / "out", *inputs_of(hospital), *alerting)
    assert {a["state"] for a in events["alerts"]} == {"open", "confirmed", "refuted", "unanswered"}
    sources = Counter(event["source"] for event in events["scores"] + 2 * events["rejects"])
    assert sources == {str(path): 2 for path in (hospital / "ecgs").iterdir()}
    for kind, model in {"scores": Score, "pairs": Pair, "alerts": Alert, "rejects": Reject}.items():
        assert all(model(**event).model_dump(mode="json") == event for event in events[kind])
    assert all(event["test"] for event in events["scores"] + events["pairs"] + events["alerts"])
    assert all((s["alert_id"] is None) != (s["no_alert_reason"] is None) for s in events["scores"])


@pytest.mark.parametrize(
    ("as_of", "state"),
    [("2026-03-05", "open"), ("2026-03-08 10:30", "unanswered"), (None, "confirmed")],
)
def test_as_of(tmp_path, ecg_file, alerting, as_of, state):
    labs = tmp_path / "labs.csv"
    labs.write_text(
        "MRN,test,value,unit,collected_at,reported_at\n42,TSH,0.1,mU/L,2026-03-04 12:00,2026-03-10"
    )
    options = ["--labs", labs, "--column", "patient_id=MRN", *(["--as-of", as_of] if as_of else [])]
    (alert,) = screen(tmp_path / "out", ecg_file, *alerting, *options)["alerts"]
    assert alert["state"] == state


def test_one_file_that_lacks_its_details(tmp_path, ecg_file, alerting):
    ecg_file.write_bytes(to_dicom(replace(ECG, patient_id=None, acquired_at=None, age_years=None)))
    assert not screen(tmp_path / "out", ecg_file, *alerting)["alerts"]
    details = ["--patient-id", "A7", "--acquired-at", "2026-03-04 10:30", "--age", 60]
    (alert,) = screen(tmp_path / "out", ecg_file, *alerting, *details)["alerts"]
    assert (alert["patient_id"], alert["acquired_at"]) == ("A7", "2026-03-04T10:30:00Z")


def test_an_untidy_folder(tmp_path, ecg_file):
    folder = tmp_path / "exports"
    (folder / "deep").mkdir(parents=True)
    shutil.copy(ecg_file, folder / "deep" / "no-suffix")
    shutil.copy(ecg_file, folder / "sent-again.dcm")
    files.wfdb_record(folder, files.counts_of(ECG))
    (folder / os.fsdecode(b"not\xffes.txt")).write_text("hello")
    (folder / ".DS_Store").write_text("hidden")
    (folder / "loop").symlink_to(folder)
    (folder / "dangling").symlink_to(tmp_path / "absent")
    for _ in range(2):
        events = screen(folder / "out", folder, "--demo")
        assert len(events["scores"]) == 4
        assert [reject["reason"] for reject in events["rejects"]] == [
            "unreadable",
            "unknown_format",
        ]


def test_cannot_start(tmp_path, ecg_file, hospital):
    (tmp_path / "labs.csv").write_text("a,b\n1,2\n")
    for arguments, cause in [
        ([ecg_file], "--models DIR, or --demo"),
        ([tmp_path / "absent", "--demo"], "does not exist"),
        ([ecg_file, "--models", demo_models(tmp_path / "models")], "only under --demo"),
        ([ecg_file, "--demo", "--timezone", "Mars/Base"], "time zone"),
        ([ecg_file, "--demo", "--as-of", "soon"], "--as-of is not a date"),
        ([ecg_file, "--demo", "--labs", tmp_path / "labs.csv"], "no column patient_id"),
        ([ecg_file, "--demo", "--column", "mrn"], "OURS=YOURS"),
        ([hospital / "ecgs", "--demo", "--patient-id", "7"], "one file only"),
    ]:
        assert cause in cli("screen", *arguments, "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_settings_come_from_variables_too(tmp_path, ecg_file):
    env = {
        "ECGSCREEN_DEMO": "1",
        "ECGSCREEN_TIMEZONE": "Asia/Tokyo",
        "ECGSCREEN_OUT": str(tmp_path),
    }
    assert "Not paired   1: 1 no_tsh_in_window" in cli("screen", ecg_file, env=env)
    first = json.loads((tmp_path / "scores.jsonl").read_text().splitlines()[0])
    assert first["acquired_at"] == "2026-03-04T01:30:00Z"


def test_real_ecgs_pair_as_the_reference_says(shared, tmp_path):
    mimic = shared / "data" / "mimic-iv-demo"
    with (
        (mimic / "hosp/labevents.csv").open() as source,
        (tmp_path / "labs.csv").open("w") as table,
    ):
        writer = csv.writer(table)
        writer.writerow(["patient_id", "test", "value", "unit", "collected_at", "result_id"])
        for row in csv.DictReader(source):
            test = {"50993": "TSH", "50995": "FT4"}.get(row["itemid"], row["itemid"])
            cells = [row["valuenum"], row["valueuom"], row["charttime"], row["labevent_id"]]
            writer.writerow([row["subject_id"], test, *cells])
    events = screen(
        tmp_path / "out", mimic / "ecg/files", "--demo", "--labs", tmp_path / "labs.csv"
    )
    study = {
        s["ecg_id"]: s["source"].rpartition("/")[2].removesuffix(".hea") for s in events["scores"]
    }
    found = {study[pair["ecg_id"]]: pair for pair in events["pairs"]}
    with (mimic / "ecg_tsh_pairs_72h.csv").open() as file:
        nearest = [row for row in csv.DictReader(file) if row["nearest"] == "True"]
    expected = {
        r["study_id"]: r for r in nearest if r["valuenum"] and r["study_id"] in study.values()
    }
    assert len(expected) > 100
    assert (
        found.keys() - {row["study_id"] for row in nearest if not row["valuenum"]}
        == expected.keys()
    )
    for study_id, row in expected.items():
        pair = found[study_id]
        assert (pair["patient_id"], pair["tsh"]) == (row["subject_id"], float(row["valuenum"]))
        assert pair["hours_apart"] == pytest.approx(abs(float(row["hours_ecg_to_tsh"])), abs=1e-3)
