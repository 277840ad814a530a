"""The standard 12-lead layout: four columns of 2.5 s and rhythm strips, on a millimetre grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ecgscreen.ecg import LEADS, Samples
from ecgscreen.signal.normalise import SECONDS
from ecgscreen_reports.drawing import INK, ORANGE, WHITE, Box, Drawing, Line, Shape, Text
from ecgscreen_reports.text import NOTHING

MM_PER_S, MM_PER_MV = 25, 10
SCALE = f"{MM_PER_S} mm/s, {MM_PER_MV} mm/mV"
LEFT = 10
"""Where the tracing starts, after the calibration pulse."""
WIDTH = LEFT + SECONDS * MM_PER_S
ROWS, COLUMN_S = 3, 2.5
RHYTHM_LEAD = "II"
FINE_GRID, BOLD_GRID, HIGHLIGHT = "#f6d5d5", "#e5a0a0", "#dcecf8"

Millimetres = NDArray[np.float64]

MEASUREMENTS = {
    "rate_bpm": ("Rate", " bpm"),
    "pr_ms": ("PR", " ms"),
    "qrs_ms": ("QRS", " ms"),
    "qt_ms": ("QT", " ms"),
    "qtc_ms": ("QTc", " ms"),
    "p_axis": ("P axis", "°"),
    "r_axis": ("R axis", "°"),
    "t_axis": ("T axis", "°"),
}


@dataclass(frozen=True)
class Panel:
    """A stretch of one lead."""

    lead: str
    row: int
    left: float
    start_s: float
    length_s: float


def measurements_in_words(values: Mapping[str, float | None]) -> dict[str, str]:
    return {
        label: NOTHING if (value := values[name]) is None else f"{round(value)}{unit}"
        for name, (label, unit) in MEASUREMENTS.items()
    }


def measurements_line(words: Mapping[str, str]) -> str:
    return "  ·  ".join(f"{label} {value}" for label, value in words.items())


def x_of(seconds: float) -> float:
    return LEFT + seconds * MM_PER_S


def is_short(microvolts: Samples, rate_hz: float) -> bool:
    """The last column would be mostly empty, so every column shows the start."""
    return bool(microvolts.shape[1] / rate_hz < SECONDS - COLUMN_S / 2)


def twelve_leads(
    microvolts: Samples,
    rate_hz: float,
    height: float,
    also: str | None = None,
    fault: str | None = None,
    stretches: Sequence[tuple[float, float]] = (),
) -> Drawing:
    """The lead `also` gets a strip of its own, and is marked if there is a `fault`."""
    panels = list(_panels(also, is_short(microvolts, rate_hz)))
    heights = {panel: _heights(microvolts, rate_hz, panel) for panel in panels}
    baselines = _baselines(heights, height)
    pitch = baselines[1] - baselines[0]
    sheet = Drawing(WIDTH, height, f"12-lead ECG at {SCALE}")
    sheet.add(Box(0, 0, WIDTH, height, WHITE))
    for start_s, end_s in stretches:
        sheet.add(Box(x_of(start_s), 0, (end_s - start_s) * MM_PER_S, height, HIGHLIGHT))
    sheet.add(_grid(height, 1, 0.08, FINE_GRID), _grid(height, 5, 0.18, BOLD_GRID))
    for edge_s in sorted({edge for stretch in stretches for edge in stretch}):
        sheet.add(Line([x_of(edge_s)] * 2, [0, height], 0.15, INK, dashed=True))
    sheet.add(*map(_calibration_pulse, baselines))
    for panel in panels:
        baseline = baselines[panel.row]
        sheet.add(*_trace(panel, baseline - heights[panel], rate_hz, height))
        if panel.left > LEFT:
            sheet.add(Line([panel.left] * 2, [baseline - 3, baseline + 3], 0.35))
        top = baseline - 0.5 * pitch
        if fault and panel.lead == also:
            sheet.add(*_fault_mark(panel, top, min(pitch, height - top), fault))
        else:
            sheet.add(Text(panel.left + 1, top + 4, panel.lead, 3.2, bold=True))
    return sheet


def _panels(also: str | None, from_start: bool) -> Iterator[Panel]:
    for index, lead in enumerate(LEADS):
        at_s = index // ROWS * COLUMN_S
        yield Panel(lead, index % ROWS, x_of(at_s), 0 if from_start else at_s, COLUMN_S)
    for row, lead in enumerate(dict.fromkeys([RHYTHM_LEAD, also or RHYTHM_LEAD]), ROWS):
        yield Panel(lead, row, LEFT, 0, SECONDS)


def _grid(height: float, step: int, thickness: float, colour: str) -> Line:
    upright = [[(x, 0), (x, height), (np.nan, np.nan)] for x in range(0, WIDTH + 1, step)]
    level = [[(0, y), (WIDTH, y), (np.nan, np.nan)] for y in range(0, int(height) + 1, step)]
    x, y = np.reshape(upright + level, (-1, 2)).T
    return Line(x, y, thickness, colour)


def _calibration_pulse(baseline: float) -> Line:
    """1 mV for 200 ms."""
    top, start, end = baseline - MM_PER_MV, 2, 2 + 0.2 * MM_PER_S
    x = [0.5, start, start, end, end, end + 1.5]
    return Line(x, [baseline, baseline, top, top, baseline, baseline], 0.25)


def _heights(microvolts: Samples, rate_hz: float, panel: Panel) -> Millimetres:
    """Unfiltered, about the median. NaN where samples are missing."""
    first, count = round(panel.start_s * rate_hz), round(panel.length_s * rate_hz)
    shown = microvolts[LEADS.index(panel.lead), first : first + count].astype(float)
    known = np.isfinite(shown)
    level = np.median(shown[known]) if known.any() else 0
    return np.asarray((np.where(known, shown, np.nan) - level) / 1000 * MM_PER_MV)


def _baselines(heights: Mapping[Panel, Millimetres], height: float) -> list[int]:
    """The outer rows move inwards for tall waves, which would otherwise leave the grid."""
    rows = max(panel.row for panel in heights) + 1

    def room(row: int, sign: int, usual: float) -> float:
        waves = (sign * mm for panel, mm in heights.items() if panel.row == row)
        tallest = max(np.nanmax(each, initial=0) for each in waves)
        return float(np.clip(tallest + 1, usual * height / rows, height / 4))

    first, last = room(0, +1, 0.55), height - room(rows - 1, -1, 0.45)
    return [round(each) for each in np.linspace(first, last, rows)]


def _trace(panel: Panel, y: Millimetres, rate_hz: float, height: float) -> Iterator[Shape]:
    yield Line(panel.left + np.arange(len(y)) / rate_hz * MM_PER_S, y.clip(0, height), 0.22)
    for beyond, at in (y < 0, 2.5), (y > height, height - 1):
        if beyond.any():
            right = panel.left + panel.length_s * MM_PER_S - 1
            yield Text(right, at, f"{panel.lead} is cut off", 2.2, anchor="end", colour=ORANGE)


def _fault_mark(panel: Panel, top: float, pitch: float, fault: str) -> Iterator[Shape]:
    label = f"{panel.lead}: {fault}"
    yield Box(panel.left, top, panel.length_s * MM_PER_S - 0.3, pitch - 1, None, ORANGE, 0.6, True)
    yield Box(panel.left, top, 3 + 2.3 * len(label), 5.5, ORANGE)
    yield Text(panel.left + 1, top + 4, label, 3.2, bold=True, colour=WHITE)
