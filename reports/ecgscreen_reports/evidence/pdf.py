"""An alert's evidence on paper. Text that does not fit on the page goes on to another."""

from collections.abc import Iterator

from ecgscreen_reports import sheet
from ecgscreen_reports.drawing import INK, WHITE, Box, Drawing, Line, Text
from ecgscreen_reports.evidence import figures
from ecgscreen_reports.evidence.content import Content, Section
from ecgscreen_reports.paper import PAGE_HEIGHT, PAGE_WIDTH, as_pdf, paragraph, stacked, wrapped
from ecgscreen_reports.text import DEMO_WARNING

LEFT, TOP, BOTTOM = (PAGE_WIDTH - sheet.WIDTH) // 2, 6, PAGE_HEIGHT - 9
COLUMN_PITCH = (sheet.WIDTH - figures.WIDTH) / 3
SIZE = 2.2


def evidence_pdf(content: Content) -> bytes:
    return as_pdf(evidence_pages(content))


def evidence_pages(content: Content) -> list[Drawing]:
    columns = [list(_parts(section)) for section in content.sections]
    pages: list[Drawing] = []
    while any(columns):
        page = Drawing(PAGE_WIDTH, PAGE_HEIGHT, f"Evidence of alert {content.alert.id}")
        page.add(Box(0, 0, PAGE_WIDTH, PAGE_HEIGHT, WHITE))
        above = stacked([*_heading(content), *(() if pages else _findings(content))], gap=0.6)
        page.place(above, LEFT, TOP)
        for index, (section, parts) in enumerate(zip(content.sections, columns, strict=True)):
            if parts:
                title = section.title + ", continued" * bool(pages)
                column = _column(title, parts, BOTTOM - TOP - above.height)
                page.place(column, LEFT + index * COLUMN_PITCH, TOP + above.height)
        pages.append(page)
    for number, page in enumerate(pages, 1):
        footer = f"{content.footer} Page {number} of {len(pages)}."
        page.place(paragraph(footer, sheet.WIDTH, 2.1), LEFT, BOTTOM + 0.5)
    return pages


def _heading(content: Content) -> Iterator[Drawing]:
    if content.alert.test:
        banner = Drawing(sheet.WIDTH, 4.6)
        banner.add(Box(0, 0, sheet.WIDTH, 4.6, INK))
        banner.add(Text(sheet.WIDTH / 2, 3.4, DEMO_WARNING, 3, True, "middle", WHITE))
        yield banner
    yield paragraph(content.title, sheet.WIDTH, 3.8, bold=True)


def _findings(content: Content) -> Iterator[Drawing]:
    yield paragraph(content.alert.text, sheet.WIDTH, 2.7, bold=True)
    facts = filter(None, (content.about, sheet.measurements_line(content.measurements)))
    yield paragraph("  ·  ".join(facts), sheet.WIDTH, 2.4)
    yield from (paragraph(gap, sheet.WIDTH, 2.7, bold=True) for gap in content.gaps)
    if content.tracing:
        yield content.tracing
        yield paragraph(content.caption, sheet.WIDTH, 2.1)


def _parts(section: Section) -> Iterator[Drawing]:
    if section.figure:
        yield section.figure
    for text in section.lines:
        parts = [paragraph(line, 2 * figures.WIDTH, SIZE) for line in _lines(text)]
        parts[-1].height += 0.4
        yield from parts


def _lines(text: str) -> Iterator[str]:
    return wrapped(text, figures.WIDTH, SIZE)


def _column(title: str, parts: list[Drawing], room: float) -> Drawing:
    """Takes from `parts` those that fit, and at least one."""
    column = Drawing(figures.WIDTH, 5)
    column.add(Text(0, 3.2, title, 2.8, bold=True), Line([0, figures.WIDTH], [4.2, 4.2]))
    while True:
        part = parts.pop(0)
        column.place(part, 0, column.height)
        column.height += part.height
        if not parts or column.height + parts[0].height > room:
            return column
