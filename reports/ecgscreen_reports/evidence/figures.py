"""The small figures of an alert's evidence. Each value is also written, so none needs colour."""

from collections.abc import Sequence
from datetime import tzinfo

import numpy as np

from ecgscreen.ecg import LEADS, Samples
from ecgscreen.events.outputs import Alert
from ecgscreen_reports import sheet
from ecgscreen_reports.drawing import BLUE, GREY, INK, PALE, WHITE, Box, Drawing, Line, Text
from ecgscreen_reports.evidence.occlusion import LEAST_DROP, STRETCH_S, Occlusion
from ecgscreen_reports.evidence.timeline import LANES, Step
from ecgscreen_reports.text import local_time

WIDTH = 61
SMALL = 2.3


def score_gauge(alert: Alert) -> Drawing:
    score, threshold = f"score {alert.score:.3f}", f"threshold {alert.threshold:.3f}"
    gauge = Drawing(WIDTH, 12.5, f"{score}, {threshold}")
    left, span = 2.5, WIDTH - 5
    at_score, at_threshold = left + span * np.clip([alert.score, alert.threshold], 0, 1)
    gauge.add(
        Box(left, 4.5, span, 3, PALE),
        Box(left, 4.5, at_score - left, 3, BLUE),
        Line([at_threshold] * 2, [3.8, 9], 0.5),
        Text(0, 6.9, "0", SMALL),
        Text(WIDTH, 6.9, "1", SMALL, anchor="end"),
        Text(np.clip(at_score, 11, WIDTH - 11), 3.1, score, 3, bold=True, anchor="middle"),
        Text(np.clip(at_threshold, 11, WIDTH - 11), 11.4, threshold, SMALL, anchor="middle"),
    )
    return gauge


def drops_in_time(occlusion: Occlusion) -> Drawing:
    """It goes under the sheet, on the same axis."""
    strip, middle, reach = Drawing(sheet.WIDTH, 10), 5.2, 3.5
    scale = reach / max(float(np.abs(occlusion.drops).max()), 10 * LEAST_DROP)
    width = STRETCH_S * sheet.MM_PER_S
    strip.add(Text(0, middle + 0.8, "Effect", SMALL, bold=True))
    for index, drop in enumerate(occlusion.drops.tolist()):
        x, marked = sheet.x_of(index * STRETCH_S), index in occlusion.marked
        paint = (BLUE, BLUE) if marked else (PALE, GREY)
        top = middle - max(0, drop * scale)
        strip.add(Box(x + 0.8, top, width - 1.6, abs(drop * scale), *paint, thickness=0.1))
        y = middle + 2.6 if drop >= 0 else middle - 1
        strip.add(Text(x + width / 2, y, _signed(drop), 2.1, bold=marked, anchor="middle"))
    strip.add(Line([sheet.LEFT, sheet.WIDTH], [middle] * 2, 0.15))
    return strip


def _signed(drop: float) -> str:
    return f"{drop:+.3f}" if round(drop, 3) else "0"


def by_lead(scores: Samples | None, attention: Samples | None, drops: Samples | None) -> Drawing:
    columns = []
    if scores is not None:
        columns.append(("Score", scores, [f"{each:.2f}" for each in scores]))
    if attention is not None:
        columns.append(("Attention", attention / attention.max(), [f"{a:.0%}" for a in attention]))
    if drops is not None:
        shares = drops / max(float(drops.max()), 10 * LEAST_DROP)
        columns.append(("Effect", shares, list(map(_signed, drops.tolist()))))
    pitch, left = 2.75, 6
    told = (f"{title}: " + ", ".join(map("{} {}".format, LEADS, all)) for title, _, all in columns)
    chart = Drawing(WIDTH, (len(LEADS) + 1) * pitch + 1, ". ".join(told))
    chart.add(*(Text(0, (row + 2) * pitch, lead, SMALL, True) for row, lead in enumerate(LEADS)))
    width = (WIDTH - left) / len(columns)
    for column, (title, shares, labels) in enumerate(columns):
        x = left + column * width
        chart.add(Text(x + 1, pitch - 0.3, title, SMALL, bold=True))
        for row, (share, label) in enumerate(zip(shares.clip(0, 1).tolist(), labels, strict=True)):
            y, room = (row + 2) * pitch, 10 if title == "Effect" else 7
            chart.add(Text(x + room - 0.8, y, label, SMALL, anchor="end"))
            chart.add(Box(x + room, y - 1.8, width - room - 0.5, 1.9, PALE))
            chart.add(Box(x + room, y - 1.8, share * (width - room - 0.5), 1.9, BLUE))
    return chart


def lanes(steps: Sequence[Step], zone: tzinfo) -> Drawing:
    pitch, left, right = 3, 12, WIDTH - 1
    chart = Drawing(WIDTH, (len(LANES) + 1) * pitch + 0.5, "The timeline that is listed below")
    first, last = steps[0].at, steps[-1].at
    for row, lane in enumerate(LANES):
        y = (row + 0.5) * pitch
        chart.add(Text(0, y + 0.8, lane, SMALL), Line([left, right], [y, y], 0.15, GREY))
    for step in sorted(steps, key=lambda each: each.central):
        x = left + (right - left) * ((step.at - first) / (last - first) if last > first else 0)
        y = (LANES.index(step.lane) + 0.5) * pitch
        chart.add(Box(x - 0.8, y - 0.8, 1.6, 1.6, INK if step.central else WHITE, INK))
    bottom = chart.height - 1.2
    chart.add(Text(left - 1, bottom, local_time(first, zone), 2.1, colour=GREY))
    if last > first:
        chart.add(Text(WIDTH, bottom, local_time(last, zone), 2.1, anchor="end", colour=GREY))
    return chart
