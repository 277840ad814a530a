"""The report's charts, small enough to read on a phone."""

from typing import Any

from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DayLocator, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ecgscreen_reports.plots import BLUE, ORANGE, saved_as
from ecgscreen_reports.programme.calendar import AlertRate, Calendar, ScoreTrend

SIZE = (4.0, 2.3)
TICKS = 6


def _over_time(calendar: Calendar, label: str) -> tuple[Figure, Any, Any]:
    """Also the steps' edges. A day's tick is in its middle."""
    figure = Figure(SIZE)
    axes = figure.add_subplot(ylabel=label)
    edges = date2num(calendar.edges) - 0.5  # type: ignore[no-untyped-call]
    dates: Any = DayLocator if calendar.days <= TICKS else AutoDateLocator
    ticks = dates() if calendar.days <= TICKS else dates(minticks=3, maxticks=TICKS + 2)
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
    axes.set_xlim(edges[0], edges[-1])
    return figure, axes, edges


@saved_as("svg")
def alerts_a_day(calendar: Calendar, rate: AlertRate) -> Figure:
    figure, axes, edges = _over_time(calendar, "Alerts a day")
    widths = edges[1:] - edges[:-1]
    axes.bar(edges[:-1] + widths / 2, rate.per_day, 0.85 * widths, color=BLUE)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


@saved_as("svg")
def scores_over_time(calendar: Calendar, trend: ScoreTrend) -> Figure:
    figure, axes, edges = _over_time(calendar, "Score")
    low, median, high = trend.low_median_high
    axes.stairs(high, edges, baseline=low, fill=True, color=BLUE, alpha=0.2, label="5 to 95 %")
    axes.stairs(median, edges, baseline=None, color=BLUE, linewidth=1.6, label="median")
    dashes: dict[str, Any] = {"color": ORANGE, "linestyle": "--", "linewidth": 1.3}
    axes.stairs(trend.threshold, edges, baseline=None, label="threshold", **dashes)
    axes.set_ylim(0, None)
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    return figure
