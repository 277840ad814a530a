"""What users of other readers met, on files of our own."""

import copy
import os
import re
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgscreen import LEADS, EcgScreenError, read
from ecgscreen.errors import InputError
from ecgscreen.events.outputs import Reject
from ecgscreen.formats import numerals, wfdb_plain, xli
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site
from ecgscreen.simulate.waveform import CART_LEADS
from tests.support import files
from tests.support.files import dataset_of, dicom, muse, muse_waveform, philips, wfdb_record

ECG = files.an_ecg(patient_id="42", acquired_at=datetime(2026, 3, 4, 10, 30))
EIGHT, TWELVE = files.counts_of(ECG, CART_LEADS), files.counts_of(ECG)
RHYTHM = muse_waveform("Rhythm", EIGHT)
MEDIAN = muse_waveform("Median", {lead: row[:600] + 7 for lead, row in EIGHT.items()})


def assert_reads_right(source):
    # Half a count: a file that stores the derived leads has rounded them.
    np.testing.assert_allclose(read(source).microvolts, ECG.microvolts, atol=2.5)


def refusal(source):
    with pytest.raises(InputError) as raised:
        read(source)
    return raised.value


class TestMuse:
    @pytest.mark.parametrize("waveforms", [[RHYTHM], [MEDIAN, RHYTHM], [RHYTHM, MEDIAN]])
    def test_finds_the_rhythm(self, waveforms):
        assert_reads_right(muse(*waveforms))

    def test_extra_padded_and_cased_leads_in_any_order(self):
        counts = {f" {lead.lower()} ": row for lead, row in reversed(EIGHT.items())}
        assert_reads_right(muse(muse_waveform("RHYTHM", {"V3R": EIGHT["I"][:9], **counts})))

    def test_units_per_lead(self):
        in_mv = {"LeadAmplitudeUnits": "MILLIVOLTS", "LeadAmplitudeUnitsPerBit": 0.005}
        assert_reads_right(muse(muse_waveform("Rhythm", EIGHT, V2=in_mv)))

    def test_limb_leads_follow_from_any_two(self):
        counts = {lead: TWELVE[lead] for lead in ["II", "III", *CART_LEADS[2:]]}
        assert_reads_right(muse(muse_waveform("Rhythm", counts)))

    def test_empty_optional_fields(self):
        rhythm = muse_waveform("Rhythm", EIGHT, I={"LeadDataCRC32": "", "FirstSampleBaseline": " "})
        ecg = read(muse(rhythm, patient="<PatientID/><PatientAge> </PatientAge><DateofBirth/>"))
        assert (ecg.patient_id, ecg.age_years, ecg.birth_date) == (None, None, None)

    def test_header(self):
        patient = (
            "<PatientID> 00<!-- x -->42 </PatientID><PatientAge>30</PatientAge>"
            "<AgeUnits>MONTHS</AgeUnits><DateofBirth>09-01-2023</DateofBirth>"
        )
        ecg = read(muse(RHYTHM, patient=patient))
        assert (ecg.patient_id, ecg.age_years, ecg.birth_date) == ("0042", 2.5, date(2023, 9, 1))
        assert ecg.acquired_at == ECG.acquired_at

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            ({"LeadDataCRC32": 1}, "bad_checksum"),
            ({"LeadSampleCountTotal": 5001}, "truncated"),
            ({"LeadAmplitudeUnits": "FURLONGS"}, "unknown_unit"),
            ({"LeadAmplitudeUnitsPerBit": 0}, "malformed"),
            ({"FirstSampleBaseline": 3}, "unsupported"),
            ({"WaveFormData": ""}, "missing_lead"),
        ],
    )
    def test_names_the_lead_and_the_cause(self, change, reason):
        error = refusal(muse(muse_waveform("Rhythm", EIGHT, V4=change)))
        assert (error.reason, error.lead) == (reason, "V4")

    def test_a_median_is_never_the_signal(self):
        assert refusal(muse(MEDIAN)).reason == "no_waveform"

    def test_leads_in_turn(self):
        late = muse_waveform("Rhythm", EIGHT, V1={"LeadTimeOffset": 5000})
        short = {lead: row if lead == "II" else row[:1250] for lead, row in EIGHT.items()}
        assert refusal(muse(late)).reason == "leads_in_turn"
        assert refusal(muse(muse_waveform("Rhythm", short))).reason == "leads_in_turn"


class TestXmlSafety:
    def test_loads_no_dtd(self, tmp_path):
        (tmp_path / "broken.dtd").write_text("<!this would fail to parse")
        assert_reads_right(muse(RHYTHM, doctype=f'SYSTEM "{(tmp_path / "broken.dtd").as_uri()}"'))

    def test_expands_no_entity(self, tmp_path):
        (tmp_path / "id").write_text("7")
        patient = "<PatientID>4&id;2</PatientID>"
        for doctype in (
            '[<!ENTITY id "7">]',
            f'[<!ENTITY id SYSTEM "{(tmp_path / "id").as_uri()}">]',
            'SYSTEM "restecg.dtd"',
        ):
            assert "entity" in str(refusal(muse(RHYTHM, patient=patient, doctype=doctype)))

    def test_deep_nesting(self):
        assert "nested" in str(refusal(b"<a>" * 5000 + b"</a>" * 5000))


class TestPhilips:
    @pytest.mark.parametrize("encoding", ["XLI", "Base64", "Plain"])
    def test_each_encoding_with_extra_leads(self, encoding):
        assert_reads_right(philips(TWELVE | {"V3R": TWELVE["I"]}, encoding, spell=str.upper))

    @pytest.mark.parametrize("samples", [2500, 4998, 5500, 10_000])
    def test_other_lengths(self, samples):
        counts = {lead: np.resize(row, samples) for lead, row in TWELVE.items()}
        np.testing.assert_array_equal(read(philips(counts)).microvolts / 5, [*counts.values()])

    def test_the_carts_default_age_is_not_the_patients(self):
        assert read(philips(TWELVE)).age_years is None

    def test_zero_offset(self):
        shifted = {lead: row + 2048 for lead, row in TWELVE.items()}
        assert_reads_right(philips(shifted, "Base64", signaloffset=2048))

    def test_limb_leads_near_the_16_bit_limit(self):
        counts = TWELVE | {lead: TWELVE[lead] + 30_000 for lead in ("I", "II", "aVR")}
        np.testing.assert_array_equal(read(philips(counts)).microvolts / 5, [*counts.values()])

    @given(st.lists(st.integers(-(2**15), 2**15 - 1), min_size=3, max_size=50), st.integers(1, 60))
    def test_xli_restores_any_16_bit_signal(self, values, repeats):
        samples = np.array(values * repeats)
        assert xli.decode(files.xli_chunk(samples), 1, len(samples))[0].tolist() == values * repeats

    @pytest.mark.parametrize("encoding", ["XLI", "Base64", "Plain"])
    @pytest.mark.parametrize(
        ("duration", "reason"), [(11_000, "truncated"), (9_000, "malformed"), (1e12, "too_large")]
    )
    def test_a_wrong_duration_never_shifts_leads(self, encoding, duration, reason):
        assert refusal(philips(TWELVE, encoding, durationperchannel=duration)).reason == reason

    def test_unknown_compression(self):
        assert refusal(philips(TWELVE, compression="Huffman")).reason == "unsupported"


class TestDicom:
    def test_without_a_preamble_or_meta_group(self):
        data = to_dicom(ECG)
        for start in (128, 132, data.index(b"\x08\x00\x05\x00")):
            assert_reads_right(data[start:])

    def test_a_median_that_comes_first(self):
        dataset = dataset_of(ECG)
        (median,) = dataset_of(files.with_samples(ECG, ECG.microvolts[:, :600])).WaveformSequence
        median.WaveformOriginality = "DERIVED"
        dataset.WaveformSequence.insert(0, median)
        assert_reads_right(dicom(dataset))
        del dataset.WaveformSequence[1]
        assert refusal(dicom(dataset)).reason == "no_waveform"

    def test_unit_correction_and_baseline_per_channel(self):
        dataset = dataset_of(ECG)
        v1 = dataset.WaveformSequence[0].ChannelDefinitionSequence[2]
        v1.ChannelSensitivityUnitsSequence[0].CodeValue = "mV"
        v1.ChannelSensitivity, v1.ChannelSensitivityCorrectionFactor = "0.0025", "2"
        v1.ChannelBaseline = "0.1"
        shift = read(dicom(dataset)).microvolts - ECG.microvolts
        np.testing.assert_allclose(shift[6], 100)
        assert not np.delete(shift, 6, axis=0).any()

    def test_files_that_differ_only_in_gain_keep_their_own(self):
        dataset = dataset_of(ECG)
        first = dicom(dataset)
        dataset.WaveformSequence[0].ChannelDefinitionSequence[2].ChannelSensitivity = "2.5"
        second = dicom(dataset)
        assert len(first) == len(second)
        assert [read(each).step_uv["V1"] for each in (first, second, first)] == [5, 2.5, 5]

    def test_the_code_names_the_lead_and_text_only_without_one(self):
        dataset = dataset_of(ECG)
        one, two, *_ = dataset.WaveformSequence[0].ChannelDefinitionSequence
        one.ChannelSourceSequence[0].CodeMeaning = "Lead V6"
        two.ChannelSourceSequence[0].CodeValue = "local"
        two.ChannelSourceSequence[0].CodeMeaning = "lead ii (Einthoven)"
        two.ChannelBaseline = two.ChannelSensitivityCorrectionFactor = None
        assert_reads_right(dicom(dataset))

    def test_time_zone_and_empty_fields(self):
        dataset = dataset_of(ECG)
        dataset.TimezoneOffsetFromUTC, dataset.PatientID, dataset.PatientAge = "-0500", "", ""
        ecg = read(dicom(dataset))
        assert ecg.acquired_at == ECG.acquired_at.replace(tzinfo=timezone(timedelta(hours=-5)))
        assert (ecg.patient_id, ecg.age_years) == (None, None)

    def test_padding_is_a_gap(self):
        samples = ECG.microvolts.copy()
        samples[7, 100:110] = np.nan
        np.testing.assert_array_equal(
            read(to_dicom(files.with_samples(ECG, samples))).microvolts, samples
        )

    def test_three_by_four(self):
        dataset = dataset_of(files.with_samples(ECG, ECG.microvolts[:, :1250]))
        del dataset.WaveformSequence[0].ChannelDefinitionSequence[3:]
        dataset.WaveformSequence = [copy.deepcopy(dataset.WaveformSequence[0]) for _ in range(4)]
        assert refusal(dicom(dataset)).reason == "leads_in_turn"

    def test_no_waveform_and_deflate(self):
        dataset = dataset_of(ECG)
        del dataset.WaveformSequence
        assert refusal(dicom(dataset)).reason == "no_waveform"
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
        assert refusal(dicom(dataset)).reason == "unsupported"


class TestWfdb:
    def test_by_header_signal_file_or_name(self, tmp_path):
        header = wfdb_record(tmp_path, {lead.lower(): TWELVE[lead] for lead in reversed(LEADS)})
        for path in (header, header.with_suffix(".dat"), str(header.with_suffix(""))):
            assert_reads_right(path)

    def test_units_and_baselines_per_channel(self, tmp_path):
        fields = {
            "units": ["uV"] + ["mV"] * 7,
            "adc_gain": [0.2] + [200] * 7,
            "baseline": [*range(8)],
        }
        counts = {lead: row + index for index, (lead, row) in enumerate(EIGHT.items())}
        assert_reads_right(wfdb_record(tmp_path, counts, **fields))

    @pytest.mark.filterwarnings("ignore::RuntimeWarning")
    @given(st.lists(st.tuples(st.integers(0, 150), st.sampled_from("\n\0 019-e./x#(")), max_size=3))
    def test_a_damaged_header_never_crashes(self, tmp_path, damage):
        header = wfdb_record(tmp_path, EIGHT)
        text = list(header.read_text())
        for at, character in damage:
            text[at] = character
        header.write_text("".join(text))
        assert isinstance(prepare(header, Envelope("test"), Site(UTC)), Recording | Reject)

    @pytest.mark.filterwarnings("ignore::RuntimeWarning")
    @given(
        st.lists(st.tuples(st.integers(0, 150), st.sampled_from("\n\t 019-e./x+#(")), max_size=2)
    )
    def test_any_header_reads_as_with_the_wfdb_package(self, tmp_path, edits):
        def outcome():
            try:
                ecg = read(header)
            except InputError as error:
                return error.args
            return vars(ecg) | {"microvolts": ecg.microvolts.tobytes()}

        counts = EIGHT | {"I": np.r_[-(2**15), EIGHT["I"][1:]]}
        header = wfdb_record(tmp_path, counts, baseline=[7] * 8, base_datetime=ECG.acquired_at)
        assert wfdb_plain.read(tmp_path, header.read_bytes())
        text = list(header.read_text())
        for at, character in edits:
            text[at] = character
        header.write_text("".join(text))
        ours = outcome()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(wfdb_plain, "read", lambda *_: None)
            assert ours == outcome()

    def test_damaged_short_and_missing_signal(self, tmp_path):
        header = wfdb_record(tmp_path, EIGHT)
        signal = header.with_suffix(".dat")
        data = signal.read_bytes()
        signal.write_bytes(bytes([data[0] ^ 1]) + data[1:])
        assert refusal(header).reason == "bad_checksum"
        signal.write_bytes(data[:-160])
        assert refusal(header).reason == "truncated"
        signal.write_bytes(bytes(16 * 2**20 + 1))
        assert refusal(header).reason == "too_large"
        signal.unlink()
        assert refusal(header).reason == "no_waveform"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"hello", "unknown"), (b"<html/>", "unknown"), (16 * 2**20 + 1, "16 MiB")],
)
def test_what_is_no_ecg(data, cause, tmp_path):
    (tmp_path / "file").write_bytes(bytes(data))
    for source in (bytes(data), tmp_path / "file"):
        with pytest.raises(EcgScreenError, match=cause):
            read(source)


@settings(max_examples=400)
@given(
    st.lists(st.integers(-12_000, 12_000), min_size=1, max_size=6),
    st.sampled_from([",", ",\n\t", " ", "\r\n ", " , "]),
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from("0-+,. xµ")), max_size=2),
)
def test_listed_samples_are_read_exactly_or_refused(values, separator, insertions):
    text = separator.join(map(str, values))
    for at, character in insertions:
        text = text[:at] + character + text[at:]
    words = text.split("," if "," in text else None)
    if all(re.fullmatch(r"\s*[-+]?\d+\s*", word) for word in words):
        assert numerals.integers(text).tolist() == list(map(int, words))
    else:
        with pytest.raises(ValueError, match="convert"):
            numerals.integers(text)


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs a path for a pipe")
def test_a_pipe_is_read_to_its_end():
    reading, writing = os.pipe()
    os.write(writing, b"%PDF-1.7")
    os.close(writing)
    assert "PDF" in refusal(f"/dev/fd/{reading}").detail
    os.close(reading)


def test_a_missing_file_or_a_folder(tmp_path):
    assert refusal(tmp_path / "absent.xml").reason == refusal(tmp_path).reason == "unreadable"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "data", [muse(RHYTHM), philips(TWELVE), to_dicom(ECG)], ids=["muse", "philips", "dicom"]
)
@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 2500), st.sampled_from(b"\0\xff 019-e.<\\A")), max_size=4))
def test_damage_is_a_reject_and_never_a_crash(data, damage):
    damaged = bytearray(data)
    for at, byte in damage:
        damaged[at] = byte
    assert isinstance(prepare(damaged, Envelope("test"), Site(UTC)), Recording | Reject)
