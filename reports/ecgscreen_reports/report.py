"""Writes the programme's report, or one alert's evidence."""

import re
from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path

from ecgscreen.files import write_whole
from ecgscreen_reports.evidence.content import content_of
from ecgscreen_reports.evidence.examine import Findings
from ecgscreen_reports.evidence.pdf import evidence_pdf
from ecgscreen_reports.pages import render
from ecgscreen_reports.programme import charts, figures, worklist
from ecgscreen_reports.programme.calendar import Calendar
from ecgscreen_reports.programme.record import Programme
from ecgscreen_serving.screen_output import EVIDENCE_PREFIX, REPORT_FILE


def write_report(
    out: Path, programme: Programme, evidence: Iterable[Findings], zone: tzinfo, command: str
) -> Path:
    """`command` makes this report, and with `--alert` any other evidence."""
    page = render(
        "report.html",
        programme=programme,
        zone=zone,
        command=command,
        figures=figures,
        calendar=Calendar(programme, zone),
        charts=charts,
        columns=worklist.COLUMNS,
        rows=list(worklist.rows(programme, zone)),
        evidence=[content_of(findings, zone) for findings in evidence],
    )
    write_whole(out / REPORT_FILE, page.encode())
    return out / REPORT_FILE


def write_evidence(out: Path, findings: Findings, zone: tzinfo) -> tuple[Path, Path]:
    """The page and the PDF."""
    content = content_of(findings, zone)
    name = EVIDENCE_PREFIX + re.sub(r"[^\w-]", "_", content.alert.id, flags=re.ASCII)
    page, pdf = out / f"{name}.html", out / f"{name}.pdf"
    write_whole(page, render("alert.html", content=content).encode())
    write_whole(pdf, evidence_pdf(content))
    return page, pdf
