"""Plots. Lines differ in dash as well as colour, so that they read in grey."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import wraps
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ecgscreen.ecg import LEADS
from ecgscreen.signal.measure import MEDIAN_BEAT_MS, Measurements

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")
Figures = Mapping[str, Any]

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#767676"
SQUARE = (3.6, 3.5)
STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "ecgscreen",
    "text.parse_math": False,  # Users' text stays text.
}


def saved_as(kind: str) -> Callable[[Callable[P, Figure]], Callable[P, bytes]]:
    def decorate(draw: Callable[P, Figure]) -> Callable[P, bytes]:
        @wraps(draw)
        def save(*arguments: P.args, **named: P.kwargs) -> bytes:
            with matplotlib.rc_context(STYLE):
                draw(*arguments, **named).savefig(file := io.BytesIO(), format=kind, dpi=130)
            return file.getvalue()

        return save

    return decorate


def _lines() -> Iterator[dict[str, Any]]:
    return cycle([{"color": BLUE, "linestyle": "-"}, {"color": ORANGE, "linestyle": "--"}])


def _square(x: str, y: str, diagonal: bool = False) -> tuple[Figure, Any]:
    figure = Figure(SQUARE)
    axes = figure.add_subplot(xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1.01))
    if diagonal:
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1)
    return figure, axes


@saved_as("png")
def learning_curves(history: "pd.DataFrame", best_epoch: int) -> Figure:
    figure = Figure((8, 3.2))
    losses, aucs = figure.subplots(1, 2)
    for name, line in zip(("training", "validation"), _lines(), strict=False):
        losses.plot(history[f"{name}_loss"], marker=".", label=name, **line)
    aucs.plot(history.validation_auc, marker=".", color=ORANGE, linestyle="--")
    for axes, title in (losses, "Loss"), (aucs, "Validation AUC"):
        axes.axvline(best_epoch, color=GREY, linestyle=":", label="kept")
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    losses.legend()
    return figure


@saved_as("png")
def median_beat(measured: Measurements) -> Figure:
    """Each lead, with the boundaries that they share."""
    assert measured.median_beat is not None
    beat = min(measured.waves, key=lambda each: astuple(each).count(None))
    spans = {
        "P": (beat.p_onset_ms, beat.p_end_ms, BLUE),
        "QRS": (beat.qrs_onset_ms, beat.qrs_end_ms, ORANGE),
        "ST and T": (beat.qrs_end_ms, beat.t_end_ms, GREY),
    }
    figure = Figure((11, 6.5))
    grid = figure.subplots(3, 4, sharex=True, sharey=True).T.flat
    for axes, lead, microvolts in zip(grid, LEADS, measured.median_beat, strict=True):
        axes.axhline(0, color=GREY, linestyle=":", linewidth=1)
        axes.plot(MEDIAN_BEAT_MS, microvolts, color="black", linewidth=1)
        axes.set_title(lead, loc="left")
        for name, (start, end, colour) in spans.items():
            if start is not None and end is not None:
                span = start - beat.peak_ms, end - beat.peak_ms
                axes.axvspan(*span, color=colour, alpha=0.2, linewidth=0, label=name)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    figure.supxlabel("ms")
    figure.supylabel("µV")
    return figure


@saved_as("svg")
def roc(figures: Figures, names: Sequence[str]) -> Figure:
    figure, axes = _square("1 - specificity", "Sensitivity", diagonal=True)
    for key, name, line in zip(("roc", "other_roc"), names, _lines(), strict=False):
        if curve := figures["curves"].get(key):
            axes.plot(curve["x"], curve["y"], label=name, **line)
    axes.plot(1 - figures["specificity"], figures["sensitivity"], "ko", label="threshold")
    axes.legend(loc="lower right")
    return figure


@saved_as("svg")
def precision_recall(figures: Figures) -> Figure:
    figure, axes = _square("Sensitivity", "PPV")
    curve = figures["curves"]["precision_recall"]
    axes.step(curve["x"], curve["y"], where="post", color=BLUE)
    prevalence = figures["cases"] / (figures["cases"] + figures["controls"])
    axes.axhline(prevalence, color=GREY, linestyle=":", linewidth=1, label="chance")
    axes.legend()
    return figure


@saved_as("svg")
def calibration(bins: Figures) -> Figure:
    figure, axes = _square("Mean score, by tenth", "Share of cases", diagonal=True)
    axes.plot(bins["predicted"], bins["observed"], marker="o", color=BLUE, clip_on=False)
    top = min(1, 1.15 * max(*bins["predicted"], *bins["observed"]))
    axes.set(xlim=(0, top), ylim=(0, top))
    return figure


@saved_as("svg")
def forest(groups: Mapping[str, Figures], overall: float) -> Figure:
    """Small groups are hollow."""
    figure = Figure((6.5, 0.8 + 0.23 * len(groups)))
    axes = figure.add_subplot(xlabel="AUC, with its 95 % interval")
    for row, group in enumerate(groups.values()):
        if group["auc_low"] is not None:
            axes.plot([group["auc_low"], group["auc_high"]], [row, row], color=BLUE)
        face = "white" if group.get("small") else BLUE
        axes.plot(group["auc"], row, "o", color=BLUE, markerfacecolor=face)
    axes.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
    axes.axvline(overall, color=ORANGE, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(groups)), [name[:45] for name in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    return figure


def _importances(shares: Mapping[str, float], title: str, most: int = 30) -> Figure:
    """`shares` come from the highest."""
    shown = dict(islice(shares.items(), most))
    figure = Figure((5.2, 0.7 + 0.2 * len(shown)))
    axes = figure.add_subplot(xlabel=title, ylim=(len(shown) - 0.5, -0.5))
    axes.barh(list(shown), list(shown.values()), color=BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


importances, importance_picture = saved_as("svg")(_importances), saved_as("png")(_importances)


@saved_as("svg")
def cumulative_incidence(curves: Mapping[str, Figures], outcome: str) -> Figure:
    figure = Figure((4.8, 3.4))
    axes = figure.add_subplot(xlabel="Years after the ECG", ylabel=outcome)
    for (name, curve), line in zip(curves.items(), _lines(), strict=False):
        label = f"{name}: {curve['events']} of {curve['patients']}"
        axes.step(curve["years"], curve["incidence"], where="post", label=label, **line)
        band = curve["years"], curve["low"], curve["high"]
        axes.fill_between(*band, step="post", color=line["color"], alpha=0.12, linewidth=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(loc="upper left")
    return figure
