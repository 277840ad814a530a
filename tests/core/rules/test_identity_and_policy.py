from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from ecgscreen import EcgScreenError
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.records.recording import Envelope, prepare
from ecgscreen.records.site import Site
from ecgscreen.rules.identity import patient_key
from ecgscreen.rules.policy import Policy, load_policy
from ecgscreen.simulate.waveform import CART_LEADS
from tests.support import files

ECG = files.an_ecg(patient_id="42", acquired_at=datetime(2026, 3, 4, 10, 30))


def prepared(data, zone=UTC, **envelope):
    return prepare(data, Envelope("test", **envelope), Site(zone))


def test_ids_compare_as_numbers_or_folded_text():
    assert patient_key("00042") == patient_key(" 42 ") != patient_key("420")
    assert patient_key(" AB-7") == patient_key("ab-7") != patient_key("0ab-7")


@pytest.mark.parametrize(
    "text", [None, "", " ", "000", "9999", "999-99-9999", "XXxx", "Unknown", "-"]
)
def test_placeholders(text):
    assert patient_key(text) is None


def test_an_authority_is_part_of_the_id():
    site = Site(UTC, {"north": "A", "annex": "A", "south": "B"})
    north, annex, south, unmapped = (site.key_of("42", n) for n in ("North", "annex", "south", "x"))
    assert north == annex
    assert len({north, south, unmapped, site.key_of(north, None)}) == 4


def test_the_same_ecg_in_any_format_has_one_id():
    exports = [
        to_dicom(ECG),
        files.muse(files.muse_waveform("Rhythm", files.counts_of(ECG, CART_LEADS))),
        files.philips(files.counts_of(ECG)),
    ]
    others = [
        replace(ECG, patient_id="43"),
        replace(ECG, acquired_at=datetime(2026, 3, 4, 10, 31)),
        replace(ECG, microvolts=files.an_ecg(seed=1).microvolts),
    ]
    assert len({prepared(data).fact.ecg_id for data in exports}) == 1
    assert len({prepared(to_dicom(each)).fact.ecg_id for each in [ECG, *others]}) == 4


def test_a_time_without_an_offset_is_in_the_sites_zone():
    tokyo = ZoneInfo("Asia/Tokyo")
    assert prepared(to_dicom(ECG), tokyo).fact.acquired_at.hour == 1
    in_utc = replace(ECG, acquired_at=ECG.acquired_at.replace(tzinfo=UTC))
    assert prepared(to_dicom(in_utc), tokyo).fact.acquired_at.hour == 10


def test_what_comes_with_a_file_fills_in_and_never_overrules():
    assert prepared(to_dicom(replace(ECG, patient_id="000")), patient_id="7").fact.patient_id == "7"
    assert prepared(to_dicom(ECG), patient_id="0042").fact.patient_id == "42"
    assert prepared(to_dicom(ECG), patient_id="7").reason == "identity_conflict"


def test_a_policy_file_keeps_the_other_defaults(tmp_path):
    (tmp_path / "policy.toml").write_text("grace_hours = 12\n[ht]\ncool_down_days = 60\n")
    policy = load_policy(tmp_path / "policy.toml")
    assert (policy.grace_hours, policy.ht.cool_down_days, policy.ht.min_age) == (12, 60, 18)
    assert (policy.ht.drugs, policy.pd) == (Policy().ht.drugs, Policy().pd)
    assert Policy.model_validate_json(policy.model_dump_json()) == policy


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pair_hour = 48", "pair_hour"),
        ("pair_hours = -1", "pair_hours"),
        ("pair_hours = true", "pair_hours"),
        ("ht_tsh = nan", "ht_tsh"),
        ("severe_tsh = 1", "severe_tsh"),
        ("revision_days = 2", "revision_days"),
        ("[pd]\nmin_age = 95", "min_age"),
        ("pair_hours: 48", "TOML"),
    ],
)
def test_a_bad_policy_names_the_cause(tmp_path, text, cause):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(EcgScreenError, match=cause):
        load_policy(tmp_path / "policy.toml")
