"""`report --alert`."""

import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import onnx
import pytest

from ecgscreen import LEADS, measure, read
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.rules.identity import ecg_id
from ecgscreen.signal.normalise import resampled
from ecgscreen_reports.evidence.case import Case
from ecgscreen_reports.evidence.examine import examine
from ecgscreen_reports.evidence.models import Models
from ecgscreen_reports.evidence.occlusion import MOST_RUNS, occlude
from ecgscreen_reports.evidence.timeline import timeline_of
from ecgscreen_reports.evidence.tracing import from_source
from ecgscreen_reports.screened import Screened
from ecgscreen_serving.screen import standing_facts
from tests.support import facts, files
from tests.support.own_model import add_own
from tests.support.pages import browsing, grid_of, parsed, pdf_texts, pixels_of, size_mm, text_of
from tests.support.run import cli, demo_models, screen

ECG = files.an_ecg(patient_id="0042", acquired_at=datetime(2026, 3, 4, 10, 30), age_years=60)
LABS = """patient_id,test,value,unit,collected_at
42,TSH,2.5,mU/L,2025-01-01 08:00
42,TSH,<0.01,mU/L,2026-03-04 12:00
42,FT4,3.1,ng/dL,2026-03-04 13:00
43,TSH,7.77,mU/L,2026-03-04 12:00
"""
# Its score rises with the tallest sample of any lead.
PEAK_FINDER = """
<ir_version: 9, opset_import: ["" : 13]>
own (float[n, 12, 5000] microvolts) => (float[n, 1] score) {
    by_lead = ReduceMax<axes = [2], keepdims = 0>(microvolts)
    peak = ReduceMax<axes = [1]>(by_lead)
    scale = Constant<value_float = 3000.0>()
    scaled = Div(peak, scale)
    score = Sigmoid(scaled)
}
"""


class Clinic:
    """One patient, whose ECG alerts."""

    def __init__(self, folder):
        self.folder, self.file, self.out = folder, folder / "ecg.dcm", folder / "out"
        self.models = demo_models(folder / "models", ht={"threshold": 0}, pd={"threshold": 1})
        (folder / "labs.csv").write_text(LABS)

    def screen(self, ecg=ECG, *options):
        self.file.write_bytes(to_dicom(ecg))
        inputs = [self.file, "--labs", self.folder / "labs.csv", *options]
        (self.alert,) = screen(self.out, *inputs, "--demo", "--models", self.models)["alerts"]
        return self

    def evidence(self, *options):
        cli("report", self.out, "--alert", self.alert["alert_id"][:8], *options)
        self.page = self.out / f"alert-{self.alert['alert_id']}.html"
        self.pdf = self.page.with_suffix(".pdf")
        return text_of(parsed(self.page))

    def has_tracing(self):
        on_page, in_pdf = "aVF" in self.page.read_text(), "aVF" in pdf_texts(self.pdf)[0]
        assert on_page == in_pdf
        return on_page

    def findings(self):
        screened = Screened(self.out)
        cases = screened.cases(list(screened.programme.alerts.values()))
        return next(examine(cases, screened.models(None)))


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def test_the_page_and_the_pdf_say_it_all_at_true_scale(clinic):
    on_page = clinic.screen().evidence()
    (in_pdf,) = pdf_texts(clinic.pdf)
    findings, score = clinic.findings(), clinic.alert["score"]
    for expected in (
        "DEMO MODEL",
        "Patient 0042: screening for a low TSH, confirmed",
        f"Rate {measure(ECG).rate_bpm:.0f} bpm",
        f"score {score:.3f}",
        "threshold 0.000",
        f"the model scores it {score:.3f} again",
        "2025-01-01 08:00 TSH 2.5 mIU/L",
        "2026-03-04 10:30 This ECG",
        "2026-03-04 12:00 TSH <0.01 mIU/L 2026-03-04 13:00 Free T4 3.10 ng/dL",
        "Revision 1: confirmed",
        "ht-tiny-0b39ca58: live, demo",
        "Limit: Medically meaningless.",
        "Training data: 6000 simulated ECGs.",
        *(f"{each:.0%}" for each in findings.lead_attention),
    ):
        assert expected in on_page
        assert expected in in_pdf
    assert "7.77" not in on_page
    assert findings.lead_scores @ findings.lead_attention == pytest.approx(score, abs=0.03)
    assert size_mm(grid_of(pixels_of(clinic.pdf))) == pytest.approx((260, 110), abs=0.5)
    with browsing(clinic.page) as page:
        for paper in "A4", "Letter":
            printed = page.pdf(format=paper, landscape=True)
            assert len(pdf_texts(printed)) == 1
            assert size_mm(grid_of(pixels_of(printed))) == pytest.approx((260, 110), abs=0.5)


def test_a_calibrated_score_is_not_called_the_mean_of_the_leads(clinic):
    claim = "The score is their mean"
    assert claim in clinic.screen().evidence()
    calibrated = {"threshold": 0, "calibration": {"slope": 0.5, "intercept": -1}}
    text = clinic.evidence("--models", demo_models(clinic.folder / "calibrated", ht=calibrated))
    assert ("These are uncalibrated" in text, claim in text) == (True, False)


@pytest.mark.parametrize(("lead", "at_s"), [("V2", 6.2), ("I", 0.1), ("V6", 9.9)])
def test_occlusion_finds_a_planted_feature(clinic, tmp_path, lead, at_s):
    clinic.models = tmp_path / "own"
    add_own(tmp_path, tmp_path / "unused")
    onnx.save(onnx.parser.parse_model(PEAK_FINDER), file := tmp_path / "peak.onnx")
    added = cli("models", "add", file, "--card", tmp_path / "own.json", "--models", clinic.models)
    promotion = ["--by", "A. Tester", "--override", "A test", "--models", clinic.models]
    cli("models", "promote", added.split()[0], *promotion)
    signal, first = ECG.microvolts.copy(), round(500 * at_s)
    signal[LEADS.index(lead), first : first + 25] += 5000 * np.hanning(25)
    text = clinic.screen(files.with_samples(ECG, signal)).evidence()
    start = at_s // 0.5 * 0.5
    assert re.search(
        rf"stretches: {start} to {start + 0.5} s \(\+0\.\d+\)\. Lead {lead} counted most", text
    )
    assert "This model gives no score for each lead." in text
    assert "by A. Tester: A test" in text


def test_occlusion_keeps_its_budget_and_invents_nothing():
    runs = []

    def network_of(score):
        return lambda batch: runs.append(len(batch)) or {"score": score(batch)[:, None]}

    offset = ECG.microvolts + 5000
    deaf = occlude(offset, 0.5, network_of(lambda batch: np.full(len(batch), 0.5)))
    assert (deaf.marked, deaf.strongest_lead) == ([], None)
    # Hiding a stretch must not itself make a wave, as zeros would on this offset.
    swing = occlude(offset, np.ptp(offset), network_of(lambda batch: np.ptp(batch, axis=(1, 2))))
    assert swing.drops.min() >= 0
    runs.clear()
    occlude(offset, offset[0].std(), network_of(lambda batch: batch[:, 0].std(axis=1)))
    assert sum(runs) == MOST_RUNS == 32


def test_no_other_ecg_is_ever_shown(clinic):
    clinic.screen()
    one_sample_off = ECG.microvolts.copy()
    one_sample_off[7, 4000] += 10
    for impostor in files.an_ecg(1).microvolts, one_sample_off:
        clinic.file.write_bytes(to_dicom(files.with_samples(ECG, impostor)))
        assert "its source now holds another ECG" in clinic.evidence()
        assert not clinic.has_tracing()
    clinic.file.write_text("damaged")
    assert "can no longer be read" in clinic.evidence()
    clinic.file.unlink()
    assert "its source is gone, and no archive was given" in clinic.evidence()


def test_an_ecg_is_proven_under_an_authority_after_a_merge_and_without_its_own_id(clinic):
    def shown(ecg, key, **fields):
        fact = facts.ecg(ecg_id=ecg_id(read(to_dicom(ecg)), key, facts.T0), **fields)
        (alert,) = facts.Patient(fact).published.alerts.values()
        case = Case(alert, None, [], [fact], [("file", to_dicom(ecg))])
        retracted = replace(case, alert=alert.model_copy(update={"state": "retracted"}))
        assert next(examine([retracted], Models(None))).tracing is None
        return not isinstance(from_source(case), str)

    nameless = replace(ECG, patient_id=None)
    assert shown(ECG, "42 AT south", patient_key="7 AT south")
    assert shown(nameless, "42")
    assert shown(nameless, "41", passed=("41",))
    assert not shown(nameless, "41")


def test_only_the_model_that_raised_it_explains_it(clinic, tmp_path):
    clinic.models = tmp_path / "own"
    name = add_own(tmp_path, clinic.models)
    cli("models", "promote", name, "--by=T", "--override=T", "--models", clinic.models)
    assert "the model scores it" in clinic.screen().evidence()

    # Other weights, under the same name.
    other = tmp_path / "other" / add_own(tmp_path, tmp_path / "other", scale=401.0)
    card = json.loads((other / "card.json").read_text())
    (other / "card.json").write_text(json.dumps(card | {"version": name.removeprefix("ht-")}))
    text = clinic.evidence("--models", other.parent)
    assert f"The model {name} is not in the models folder" in text
    assert ("Training data: None." in text, "Effect" in text) == (True, False)
    assert clinic.has_tracing()

    (clinic.out / "alerts.jsonl").write_text(json.dumps(clinic.alert | {"score": 0.99}))
    text = clinic.evidence("--models", clinic.models)
    assert ("not 0.990, so what moved the score is not" in text, "Effect" in text) == (True, False)


@pytest.mark.parametrize(
    ("rate", "proof"), [(500, "its samples give"), (1000, "it is filed under")]
)
def test_the_archive_gives_a_lost_waveform_until_the_patient_is_erased(clinic, rate, proof):
    clinic.screen(files.with_samples(ECG, resampled(ECG.microvolts, 500 * 500 / rate), rate))
    archive = ["--archive", clinic.folder / "archive", "--key-file", clinic.folder / "key"]
    cli("archive", "key", clinic.folder / "key")
    cli("archive", "files", clinic.file, "--timezone", "UTC", *archive)
    clinic.file.unlink()
    assert f"From the archive: {proof} the ECG's id" in clinic.evidence(*archive)
    assert "needs --key-file" in cli("report", clinic.out, *archive[:2], status=2)

    (clinic.out / "alerts.jsonl").write_text(json.dumps(clinic.alert | {"score": 0.99}))
    clinic.evidence(*archive)
    assert clinic.has_tracing() == (rate == 500)
    cli("archive", "erase", "42", *archive)
    assert "the archive does not give it" in clinic.evidence(*archive)


def test_a_timeline_leaves_out_what_may_be_another_patients():
    born, other = datetime(1960, 1, 1).date(), datetime(1999, 1, 1).date()
    patient = facts.Patient(
        facts.ecg(birth_date=born),
        facts.ecg(-2000, facts.score(0.25)),
        facts.ecg(-3000, facts.score(0.35)),
        facts.update(withdrawn_ecg_ids=("ecg at -3000",)),
        facts.tsh(9, -5000, birth_date=other),
        facts.tsh(0.3, result_id="a", status="preliminary"),
        facts.tsh(0.2, result_id="a"),
        facts.ft4(2, result_id="b"),
        facts.ft4(None, result_id="b", status="cancelled"),
    )
    (alert,) = patient.published.alerts.values()
    case = Case(alert, None, [], standing_facts(patient.timeline), [])
    steps, notes = timeline_of(case)
    expected = ["ECG, score 0.250", "This ECG, score 0.900", "TSH 0.2 mIU/L"]
    assert [step.text for step in steps] == expected
    assert notes == ["Records under this id with another birth date are left out: 1."]

    crowded = [*case.facts, *(facts.ft4(1, hours / 100) for hours in range(50))]
    steps, notes = timeline_of(replace(case, facts=crowded))
    assert ([step.text for step in steps if step.central], len(steps)) == (expected[1:], 24)
    assert notes[-1].endswith("left out: 29.")


def test_a_long_card_goes_on_to_another_page_with_the_patient_named(tmp_path):
    clinic, limits = Clinic(tmp_path), [f"<i>Limit number {n} $x^{{$." for n in range(40)]
    changes = {"ht": {"threshold": 0, "limits": limits}, "pd": {"threshold": 1}}
    clinic.models = demo_models(tmp_path / "wordy", **changes)
    on_page, pages = clinic.screen().evidence(), pdf_texts(clinic.pdf)
    assert all(limit in on_page and limit in " ".join(pages) for limit in limits)
    assert [("Patient 0042" in page, "DEMO" in page) for page in pages] == [(True, True)] * 2


@pytest.mark.parametrize("with_run", [True, False])
def test_stored_output_opens(tmp_path, monkeypatch, with_run):
    """Without run.json and facts.jsonl, it is what 0.3.0 wrote."""
    monkeypatch.chdir(tmp_path)
    out = shutil.copytree(Path(__file__).parent / "stored_v1", tmp_path / "out")
    for name in () if with_run else ("run.json", "facts.jsonl"):
        (out / name).unlink()
    Path("ecg.dcm").write_bytes(to_dicom(ECG))
    cli("report", out)
    report = text_of(parsed(out / "report.html"))
    assert "Received 2 Scored 1 50.0 % Flagged 1 100.0 % Alerted 1 100.0 % Tested 1" in report
    assert "Lab and patient records: 1 unknown unit." in report
    assert ("older release" in report) != with_run
    cli("report", out, "--alert", json.loads((out / "alerts.jsonl").read_text())["alert_id"])
    text = text_of(parsed(next(out.glob("alert-*.html"))))
    assert ("the model scores it" in text, "TSH <0.01 mIU/L" in text) == (True, True)
    assert ("TSH 2.5 mIU/L" in text) == with_run != ("kept only the results that paired" in text)
    assert Screened(out).programme.as_of.tzinfo == UTC
