"""One contract for every reader, on real files."""

import json
from datetime import date, datetime

import numpy as np
import pytest

import ecgscreen
from ecgscreen import LEADS, EcgScreenError
from ecgscreen.formats.completeness import looks_whole
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.rules.identity import ecg_id
from ecgscreen.signal.normalise import normalise
from ecgscreen.signal.quality import check_quality

TIME_LAYOUTS = {
    "muse": "%m-%d-%Y %H:%M:%S",
    "philips": "%Y-%m-%d %H:%M:%S",
    "dicom": "%Y%m%d%H%M%S",
    "wfdb": "%d/%m/%Y",
    "aecg": "%Y%m%d%H%M%S",
    "cardiosoft": "Hour=%H Minute=%M Second=%S Day=%d Month=%m Year=%Y",
    "schiller": "%Y%m%d %H%M%S%f",
    "scp": "%Y-%m-%d %H:%M:%S",
}


@pytest.fixture(scope="module")
def manifest(vendor_files):
    return json.loads((vendor_files / "manifest.json").read_text())


@pytest.fixture(params=TIME_LAYOUTS)
def samples(request, manifest, vendor_files):
    found = [(vendor_files / e["file"], e) for e in manifest if e["format"] == request.param]
    assert found
    return found


def test_matches_the_manifest(samples):
    for path, expected in samples:
        ecg = ecgscreen.read(path)
        assert ecg.format == expected["format"]
        assert ecg.microvolts.dtype == np.float32
        assert ecg.microvolts.shape == (12, expected["samples"])
        assert ecg.sample_rate_hz == expected["sample_rate_hz"]
        assert ecg.patient_id == expected["patient_id"]
        assert set(LEADS) - set(ecg.step_uv) == set(expected["leads_derived"])
        written = expected["acquired_at"]
        if written is None or "X" in written:
            assert ecg.acquired_at is None
        else:
            layout = TIME_LAYOUTS[ecg.format]
            assert ecg.acquired_at == datetime.strptime(written.removesuffix(".000"), layout)
        for lead, row in zip(LEADS, ecg.microvolts, strict=True):
            values = expected["expected_microvolts"][lead]
            np.testing.assert_allclose(
                [*row[:5], row[1000], row.min(), row.max()],
                [*values["first"], values["at_1000"], values["min"], values["max"]],
                atol=0.01,
                err_msg=f"{path.name} {lead}",
            )


def test_passes_the_gate_and_normalises(samples):
    for path, _ in samples:
        ecg = ecgscreen.read(path)
        if ecg.format == "cardiosoft":  # The sample's lead II has a bad electrode.
            with pytest.raises(EcgScreenError, match="Lead II "):
                check_quality(ecg)
            continue
        check_quality(ecg)
        assert normalise(ecg).shape == (12, 5000)


def test_is_the_same_ecg_when_exported_as_dicom(samples):
    for path, _ in samples:
        ecg = ecgscreen.read(path)
        again = ecgscreen.read(to_dicom(ecg))
        np.testing.assert_array_equal(again.microvolts, ecg.microvolts)
        assert ecg_id(again, "1", again.acquired_at) == ecg_id(
            ecg, "1", None if ecg.date_only else ecg.acquired_at
        )
        assert (again.patient_id, again.birth_date) == (ecg.patient_id, ecg.birth_date)


def test_content_decides_and_truncation_is_named(samples, tmp_path):
    for path, expected in samples:
        data = path.read_bytes()
        if expected["format"] == "wfdb":
            with pytest.raises(EcgScreenError, match="by the path"):
                ecgscreen.read(data)
            continue
        (tmp_path / "misleading.csv").write_bytes(data)
        assert ecgscreen.read(tmp_path / "misleading.csv").format == expected["format"]
        assert ecgscreen.read(data).patient_id == expected["patient_id"]
        for share in (0.01, 0.1, 0.5, 0.9, 0.99):
            with pytest.raises(EcgScreenError, match="truncated"):
                ecgscreen.read(data[: int(len(data) * share)])


def test_a_monitors_file_is_refused_by_name(manifest, vendor_files):
    (other,) = (each["file"] for each in manifest if each["format"] not in TIME_LAYOUTS)
    with pytest.raises(EcgScreenError, match="MFER"):
        ecgscreen.read(vendor_files / other)


def test_one_recording_in_two_formats_is_one_ecg(vendor_files):
    one, other = (
        ecgscreen.read(vendor_files / name)
        for name in ("aecg/hl7-example.xml", "scp/ecgtoolkit-huffman.scp")
    )
    assert ecg_id(one, "1", one.acquired_at) == ecg_id(other, "1", other.acquired_at)
    assert (one.birth_date, one.sex) == (other.birth_date, other.sex) == (date(1953, 5, 8), "male")


def test_a_file_looks_whole_only_when_it_is(samples):
    for path, expected in samples:
        if expected["format"] != "wfdb":
            data = path.read_bytes()
            assert looks_whole(data)
            for end in (0, 100, len(data) // 2, len(data) - 2000):
                assert not looks_whole(data[:end])
            assert not looks_whole(data[: len(data) // 2].ljust(len(data), b"\0"))


def test_a_real_malformed_header_is_refused(shared):
    with pytest.raises(EcgScreenError, match="header is malformed"):
        ecgscreen.read(shared / "data/chapman-shaoxing/malformed/JS01052.hea")
