"""`inspect --plot`."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image

from ecgscreen import LEADS, read
from ecgscreen.errors import InputError
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_reports import sheet
from ecgscreen_reports.drawing import Box, Line, Text
from ecgscreen_reports.paper import wrapped
from ecgscreen_reports.printout import unread_printout
from tests.support import files
from tests.support.pages import PIXELS_PER_MM, browsing, grid_of, pdf_texts, pixels_of, size_mm
from tests.support.run import cli


def plotted(folder, ecg, suffix, **expected):
    (folder / "ecg").write_bytes(ecg if isinstance(ecg, bytes) else to_dicom(ecg))
    cli("inspect", folder / "ecg", "--plot", folder / f"sheet{suffix}", **expected)
    return folder / f"sheet{suffix}"


def words_in(svg):
    return [each.text for each in etree.parse(svg).iter("{*}text")]


def shapes(drawing, kind):
    return [shape for _, _, shape in drawing.shapes if isinstance(shape, kind)]


@pytest.mark.parametrize(("suffix", "rate"), [(".pdf", 500), (".PNG", 250), (".svg", 1000)])
def test_a_ruler_on_the_printed_sheet(tmp_path, suffix, rate):
    signal = np.zeros((12, 10 * rate))
    signal[:, rate : round(1.4 * rate)] = signal[:, 9 * rate : round(9.4 * rate)] = 1200
    file = plotted(tmp_path, files.with_samples(files.an_ecg(), signal, rate), suffix)
    if suffix == ".PNG":
        assert Image.open(file).info["dpi"] == pytest.approx((25.4 * PIXELS_PER_MM,) * 2, abs=0.1)
        pixels = np.asarray(Image.open(file).convert("RGB"), int)
    elif suffix == ".svg":
        with browsing(file) as page:
            pixels = pixels_of(page.pdf(format="A4", landscape=True))
    else:
        pixels = pixels_of(file)
    assert size_mm(pixels) == pytest.approx((297, 210), abs=0.5)
    grid = grid_of(pixels)
    assert size_mm(grid) == pytest.approx((260, 150), abs=0.5)

    y, x = np.argwhere(grid.max(axis=2) < 70).T / PIXELS_PER_MM
    above = y.max() - y
    calibration, strip = (above < 13) & (x < 9), (above < 14) & (x > 20)
    assert above[calibration].max() == pytest.approx(10, abs=0.4)
    assert np.ptp(x[calibration & (above > 5)]) == pytest.approx(5, abs=0.4)
    assert above[strip].max() == pytest.approx(12, abs=0.4)
    pulses = x[strip & (above > 5)]
    assert (pulses.min(), pulses.max()) == pytest.approx((10 + 25 * 1, 10 + 25 * 9.4), abs=0.4)


def test_each_label_has_its_own_lead_at_its_own_time():
    signal = np.zeros((12, 5000), np.float32)
    for row in range(12):
        signal[row, 1250 * (row // 3) + 100] = 100 * (row + 1)
    drawing = sheet.twelve_leads(signal, 500, 150)
    traces = [line for line in shapes(drawing, Line) if len(line.x) in (1250, 5000)]
    labels = shapes(drawing, Text)
    assert [label.text for label in labels] == [*LEADS, "II"]
    for label, trace in zip(labels, traces, strict=True):
        row = LEADS.index(label.text)
        assert np.ptp(trace.y) == pytest.approx(row + 1)
        assert trace.x[trace.y.argmin()] == pytest.approx(10 + 62.5 * (row // 3) + 5)
        assert (label.x - trace.x[0], 0 < trace.y.max() - label.y < 20) == (1, True)


def test_a_rejected_lead_is_marked_and_shown_whole(tmp_path):
    ecg = files.an_ecg()
    assert not any("REJECTED" in each for each in words_in(plotted(tmp_path, ecg, ".svg")))
    ecg.microvolts[8] = 0
    (text,) = pdf_texts(plotted(tmp_path, ecg, ".pdf"))
    assert "REJECTED (flat lead). Lead V3 is flat." in text
    assert text.count("V3: flat lead") == 2
    drawing = sheet.twelve_leads(ecg.microvolts, 500, 150, "V3", "flat lead")
    frames = [(box.x, round(box.width)) for box in shapes(drawing, Box) if box.dashed]
    assert frames == [(135, 62), (10, 250)]


@pytest.mark.parametrize("missing", [["V5"], ["I", "III", "aVR", "aVL", "aVF"]])
def test_an_ecg_that_lacks_leads_shows_the_others(tmp_path, missing):
    counts = files.counts_of(files.an_ecg(), [lead for lead in LEADS if lead not in missing])
    without = files.muse("", files.muse_waveform("Rhythm", counts))
    assert f"{missing[0]}: missing lead" in words_in(plotted(tmp_path, without, ".svg", status=2))
    with pytest.raises(InputError) as refusal:
        read(without)
    page = unread_printout(pickle.loads(pickle.dumps(refusal.value)))
    panels = [line for line in shapes(page, Line) if len(line.x) == 1250]
    assert [np.isnan(panel.y).all() for panel in panels] == [lead in missing for lead in LEADS]


def test_leads_stored_in_turn_get_the_cause_and_no_tracing(tmp_path):
    counts = files.counts_of(files.an_ecg(), LEADS)
    in_turn = files.muse("", files.muse_waveform("Rhythm", counts | {"V5": counts["V5"][:1250]}))
    words = " ".join(words_in(plotted(tmp_path, in_turn, ".svg", status=2)))
    assert "No tracing could be read" in words
    assert "REJECTED (leads in turn)" in words


def test_recordings_that_are_short_broken_or_huge(tmp_path):
    ecg = files.an_ecg()
    short = words_in(plotted(tmp_path, files.with_samples(ecg, ecg.microvolts[:, :1500]), ".svg"))
    assert "too short" in " ".join(short)
    assert "Every column shows the first 2.5 s." in short[-1]

    ecg.microvolts[6] *= 30
    ecg.microvolts[1, 1000:2000] = np.nan
    drawing = sheet.twelve_leads(ecg.microvolts, 500, 150)
    assert "V1 is cut off" in [text.text for text in shapes(drawing, Text)]
    assert np.isnan(shapes(drawing, Line)[-1].y).sum() == 1000


def test_a_files_text_stays_text(tmp_path):
    ecg = files.an_ecg(patient_id="<b>$x^{$&\u202e東")
    assert "Patient <b>$x^{$&\\u202e東" in words_in(plotted(tmp_path, ecg, ".svg"))
    assert "Patient <b>$x^{$&\\u202e\\u6771" in pdf_texts(plotted(tmp_path, ecg, ".pdf"))[0]


def test_what_cannot_be_written(tmp_path):
    (file := tmp_path / "ecg.svg").write_bytes(to_dicom(files.an_ecg()))
    assert ".svg or .png or .pdf" in cli("inspect", file, "--plot", tmp_path / "a.jpg", status=2)
    assert "overwrite the ECG" in cli("inspect", file, "--plot", file, status=2)
    assert "does not exist" in cli("inspect", file, "--plot", tmp_path / "new/a.pdf", status=2)


@given(st.text("iW 東", max_size=200), st.integers(5, 60))
def test_wrapping_loses_no_letter_and_no_line_overflows(text, width):
    lines = list(wrapped(text, width, 1))
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(list(wrapped(line.strip(), width + 0.01, 1)) == [line.strip()] for line in lines)
