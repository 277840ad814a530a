import json
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

import ecgscreen
from ecgscreen.archive import store, writer
from ecgscreen.archive.store import Archive
from ecgscreen.archive.tables import SCHEMAS
from ecgscreen.formats.dicom_writer import to_dicom
from tests.support import files
from tests.support.run import cli, inputs_of, screen, simulate
from tests.support.service import eventually
from tests.support.study import KEY, Study, keyed, write_table

WHEN = datetime(2026, 3, 4, 12, tzinfo=UTC)
LAB_HEADER = "patient_id test value unit collected_at result_id"


def add(folder, *inputs, **expected):
    return cli("archive", "files", *inputs, *keyed(folder), "--timezone", "UTC", **expected)


def stored(folder, table, columns=None):
    """As any Parquet reader sees it."""
    path = folder / "archive" / table
    return pq.read_table(path, columns=columns).to_pylist() if path.exists() else []


def contents(folder):
    names = {table: [n for n in SCHEMAS[table].names if n != "microvolts"] for table in SCHEMAS}
    return {table: sorted(map(str, stored(folder, table, names[table]))) for table in SCHEMAS}


def ecg_file(path, patient_id, seed=0, **header):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(
        to_dicom(files.an_ecg(seed, patient_id=patient_id, acquired_at=WHEN, **header))
    )
    return path


def test_it_holds_the_services_pairs_and_the_exact_waveforms(tmp_path, hospital):
    add(tmp_path, *inputs_of(hospital))
    screened = screen(tmp_path / "out", *inputs_of(hospital), "--demo")["pairs"]
    names = ("label", "severe", "tsh", "ft4", "hours_apart")
    expected = {KEY.patient(pair["patient_key"]): [pair[n] for n in names] for pair in screened}
    pairs = stored(tmp_path, "pairs")
    assert {pair["patient_key"]: [pair[n] for n in names] for pair in pairs} == expected
    assert len(pairs) == len(expected) > 40
    ecg = ecgscreen.read(hospital / "ecgs/000000.dcm")
    (row,) = (r for r in stored(tmp_path, "ecgs") if r["patient_key"] == KEY.patient("10000000"))
    ((_, samples),) = Archive(str(tmp_path / "archive")).waveforms([row["ecg_id"]])
    np.testing.assert_array_equal(samples, ecg.microvolts)
    assert row["sex"] == ecg.sex is not None


def test_no_name_or_id_is_stored(tmp_path):
    dataset = files.dataset_of(files.an_ecg(patient_id="MRN-778899", acquired_at=WHEN))
    dataset.PatientName = "Surname^Given"
    (tmp_path / "Surname.dcm").write_bytes(files.dicom(dataset))
    labs = write_table(
        tmp_path / "labs.csv", LAB_HEADER, ["MRN-778899", "TSH", 1, "mIU/L", WHEN, "ACC-5566"]
    )
    inputs = [tmp_path / "Surname.dcm", "--labs", labs]
    output = add(tmp_path, *inputs)
    (pair,) = screen(tmp_path / "out", *inputs, "--demo")["pairs"]
    everything = (
        f"{contents(tmp_path)} {list((tmp_path / 'archive').rglob('*'))} {output}".casefold()
    )
    for secret in ("surname", "778899", "acc-5566", pair["ecg_id"]):
        assert secret not in everything
    assert len(stored(tmp_path, "pairs")) == 1
    assert (tmp_path / "archive").stat().st_mode & 0o077 == 0


def test_a_result_in_a_later_run_pairs_and_its_cancellation_unpairs(tmp_path):
    add(tmp_path, ecg_file(tmp_path / "e.dcm", "0042"))
    for status, labels in ("final", ["ht"]), ("cancelled", []):
        row = ["42", "TSH", "0.1", "mIU/L", WHEN, "r1", status]
        add(tmp_path, "--labs", write_table(tmp_path / "labs.csv", f"{LAB_HEADER} status", row))
        assert [pair["label"] for pair in stored(tmp_path, "pairs")] == labels


def test_a_crash_at_any_write_neither_loses_nor_doubles(tmp_path, monkeypatch):
    inputs = inputs_of(simulate(tmp_path / "hospital", 6))
    monkeypatch.setitem(writer.ROWS_PER_FILE, "waveforms", 4)
    put, writes_left = Archive.put, [-1]

    def failing_put(*arguments):
        writes_left[0] -= 1
        if writes_left[0] == 0:
            raise OSError("the disk is gone")
        put(*arguments)

    monkeypatch.setattr(Archive, "put", failing_put)
    add(tmp_path, *inputs)
    whole, writes = contents(tmp_path), -1 - writes_left[0]
    assert "6  ECGs already held" in add(tmp_path, *inputs)
    assert contents(tmp_path) == whole
    assert writes >= 8
    for failing in range(1, writes + 1):
        (folder := tmp_path / str(failing)).mkdir()
        writes_left[0] = failing
        add(folder, *inputs, status=2)
        add(folder, *inputs)
        assert contents(folder) == whole


def test_kill_9_leaves_no_process_and_the_next_run_finishes(tmp_path):
    template = to_dicom(files.an_ecg(patient_id="p-####", acquired_at=WHEN))
    (tmp_path / "ecgs").mkdir()
    for number in range(700):
        (tmp_path / f"ecgs/{number}").write_bytes(template.replace(b"####", b"%04d" % number))
    command = [sys.executable, "-m", "ecgscreen_cli", "archive", "files", tmp_path / "ecgs"]
    process = psutil.Popen([*map(str, command + keyed(tmp_path))], stderr=subprocess.DEVNULL)
    eventually(lambda: any(tmp_path.glob("archive/waveforms/*.parquet")))
    children = process.children()
    process.kill()
    process.wait()
    assert len(stored(tmp_path, "ecgs")) < 700
    eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 10)
    add(tmp_path, tmp_path / "ecgs")
    assert [len(contents(tmp_path)[table]) for table in ("waveforms", "ecgs")] == [700, 700]


def test_erasure_removes_one_patient_for_good(tmp_path, hospital):
    add(tmp_path, *inputs_of(hospital))
    before, paired = contents(tmp_path), {row["patient_key"] for row in stored(tmp_path, "pairs")}
    patient = next(id for id in map(str, range(10**7, 10**7 + 99)) if KEY.patient(id) in paired)
    leftover = tmp_path / "archive/waveforms/.crashed.partial"
    leftover.write_bytes(b"half a file")
    assert "1  pairs" in cli("archive", "erase", f"00{patient}", *keyed(tmp_path))
    others = {
        t: [row for row in rows if KEY.patient(patient) not in row] for t, rows in before.items()
    }
    filled = SCHEMAS.keys() - {"statements"}  # Simulated carts write none.
    assert all(len(others[table]) < len(before[table]) for table in filled)
    assert (contents(tmp_path), leftover.exists()) == (others, False)
    assert "1  ECGs left out, patient erased" in add(tmp_path, *inputs_of(hospital))
    assert contents(tmp_path) == others
    assert "holds nothing" in cli("archive", "erase", "a typo", *keyed(tmp_path), status=2)


def test_an_erasure_reaches_rows_that_a_writer_still_holds(tmp_path):
    study = Study(tmp_path)
    study.ecg("a", tsh=1)
    study.ecg("b", tsh=1)
    study.archive.erase(KEY.patient("a"))
    study.writer.commit()
    for table in ("waveforms", "ecgs", "results", "pairs"):
        assert stored(tmp_path, table, ["patient_key"]) == [{"patient_key": KEY.patient("b")}]


def test_a_long_running_writer_opens_no_old_file_and_still_pairs_and_erases(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_CHUNKS", 2)
    study, opened, parquet = Study(tmp_path), [], Archive._parquet
    study.archive.remember_facts()
    for who in "abcd":
        study.ecg(who)
        study.writer.commit()
    Archive(study.archive.url).erase(KEY.patient("b"))
    old = set(study.archive.names("ecgs"))
    monkeypatch.setattr(
        Archive, "_parquet", lambda self, name: opened.append(name) or parquet(self, name)
    )
    for who in "ab":
        study.ecg(who, tsh=1)
        study.writer.commit()
    assert stored(tmp_path, "pairs", ["patient_key"]) == [{"patient_key": KEY.patient("a")}]
    assert (len(old), old & set(opened)) == (4, set())
    assert len(study.archive.read("ecgs", ["patient_key"])) == 3


def test_keys(tmp_path):
    add(tmp_path, file := ecg_file(tmp_path / "e.dcm", "1"))
    other = tmp_path / "other.key"
    cli("archive", "key", other)
    assert other.stat().st_mode & 0o077 == 0
    assert "never overwritten" in cli("archive", "key", other, status=2)
    with_other = ["archive", "files", file, "--archive", tmp_path / "archive", "--key-file", other]
    assert "another key" in cli(*with_other, status=2)
    other.write_text("short")
    assert "under 32" in cli(*with_other, status=2)
    assert "no archive" in cli("archive", "status", "--archive", tmp_path / "absent", status=2)


def test_an_ecg_table_fills_in_and_never_overrides(tmp_path):
    for seed, (name, patient) in enumerate({"a/1": None, "a/2": "7", "b/3": None}.items()):
        ecg_file(tmp_path / f"{name}.dcm", patient, seed)
    rows = [["a\\1.dcm", "5", "ED"], ["2.dcm", "8", "ED"]]
    table = write_table(tmp_path / "ecgs.csv", "file patient_id care_setting", *rows)
    inputs = [tmp_path / "a", tmp_path / "b", "--ecg-table", table]
    assert "1  ECGs left out, no patient id" in add(tmp_path, *inputs, "--rejects", tmp_path / "r")
    assert json.loads((tmp_path / "r").read_text())["reason"] == "identity_conflict"
    kept = stored(tmp_path, "ecgs", ["patient_key", "care_setting"])
    assert kept == [{"patient_key": KEY.patient("5"), "care_setting": "ED"}]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["1.dcm", "5"]], "fits several files"),
        ([["a/1.dcm", "5"], ["a/1.dcm", "6"]], "disagree"),
        ([["9.dcm", "5"]], "No row"),
    ],
)
def test_a_doubtful_ecg_table_is_refused(tmp_path, rows, cause):
    found = [ecg_file(tmp_path / f"{folder}/1.dcm", None) for folder in "ab"]
    table = write_table(tmp_path / "ecgs.csv", "file patient_id", *rows)
    assert cause in add(tmp_path, *found, "--ecg-table", table, status=2)
