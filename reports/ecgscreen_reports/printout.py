"""What `inspect --plot` draws: one recording on a page, as a cart prints it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ecgscreen.ecg import LEADS, Ecg, Samples
from ecgscreen.errors import InputError
from ecgscreen.formats.leads import MissingLeadError
from ecgscreen.overview import header_of
from ecgscreen.signal.normalise import RATE_HZ, SECONDS
from ecgscreen_reports import sheet
from ecgscreen_reports.drawing import WHITE, Box, Drawing
from ecgscreen_reports.paper import PAGE_HEIGHT, PAGE_WIDTH, as_pdf, as_png, paragraph, stacked
from ecgscreen_reports.svg import as_svg
from ecgscreen_reports.text import shortened

SHEET_HEIGHT, SHEET_TOP = 150, 45


def printout(ecg: Ecg, fields: Mapping[str, Any], rejection: InputError | None) -> Drawing:
    """`fields` are those of `overview`, or only of `header_of`."""

    def told(name: str) -> str:
        value = "unknown" if fields[name] is None else fields[name]
        return shortened(str(int(value)) if isinstance(value, float) else value)

    about = [f"Acquired {told('acquired_at').replace('T', ' ')}"]
    labels = {"birth_date": "born", "age_years": "age", "sex": "sex", "cart": "cart"}
    about += [f"{label} {told(name)}" for name, label in labels.items() if fields[name]]
    heading = [
        paragraph(f"Patient {told('patient_id')}", sheet.WIDTH, 4, bold=True),
        paragraph("  ·  ".join(about), sheet.WIDTH, 3),
    ]
    notes = [f"{ecg.format}, {ecg.duration_s:g} s at {ecg.sample_rate_hz:g} Hz, no added filter."]
    if ecg.duration_s > SECONDS:
        notes.append(f"The first {SECONDS} s are shown.")
    if sheet.is_short(ecg.microvolts, ecg.sample_rate_hz):
        notes.append(f"Every column shows the first {sheet.COLUMN_S} s.")
    if "measurements" in fields:
        measured = sheet.measurements_line(sheet.measurements_in_words(fields["measurements"]))
        heading.append(paragraph(measured + "  ·  paced" * fields["paced"], sheet.WIDTH, 3))
        notes.append("Measured by ecgscreen; QTc is Bazett's.")
    return _page(heading, ecg.microvolts, ecg.sample_rate_hz, rejection, " ".join(notes))


def unread_printout(rejection: InputError) -> Drawing:
    """For a file whose leads could not be put together."""
    if isinstance(rejection, MissingLeadError):
        return printout(rejection.rest, header_of(rejection.rest), rejection)
    heading = [paragraph("No tracing could be read", sheet.WIDTH, 4, bold=True)]
    return _page(heading, np.zeros((len(LEADS), 0), np.float32), RATE_HZ, rejection, "")


def _page(
    heading: list[Drawing],
    microvolts: Samples,
    rate_hz: float,
    rejection: InputError | None,
    note: str,
) -> Drawing:
    lead = fault = None
    if rejection:
        lead, fault = rejection.lead, rejection.reason.replace("_", " ")
        heading.append(paragraph(f"REJECTED ({fault}). {rejection}", sheet.WIDTH, 3.6, bold=True))
    page, left = Drawing(PAGE_WIDTH, PAGE_HEIGHT, "12-lead ECG"), (PAGE_WIDTH - sheet.WIDTH) // 2
    page.add(Box(0, 0, PAGE_WIDTH, PAGE_HEIGHT, WHITE))
    top = stacked(heading, gap=1)
    page.place(top, left, SHEET_TOP - 1 - top.height)
    tracing = sheet.twelve_leads(microvolts, rate_hz, SHEET_HEIGHT, lead, fault)
    page.place(tracing, left, SHEET_TOP)
    footer = paragraph(f"{sheet.SCALE} when printed at 100 %. {note}", sheet.WIDTH)
    page.place(footer, left, SHEET_TOP + SHEET_HEIGHT + 1.5)
    return page


def as_file(page: Drawing, suffix: str) -> bytes:
    if suffix == ".svg":
        return as_svg(page).encode()
    return as_png(page) if suffix == ".png" else as_pdf([page])
