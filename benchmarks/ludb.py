"""Measurements against the cardiologists' marks in LUDB (Kalyakulina et al. 2020, PhysioNet)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import wfdb
from numpy.typing import NDArray

import ecgscreen
from ecgscreen import LEADS, Ecg

INTERVALS = ("pr_ms", "qrs_ms", "qt_ms")
MS_PER_SAMPLE = 2
FEWEST_LEADS = 6
SAME_BEAT_MS = 150
LEFT_OUT = 0.08

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Reference:
    beats_ms: Floats
    intervals: dict[str, float | None]


@dataclass(frozen=True)
class Error:
    mean: float
    sd: float
    records: int
    missed: int
    """Marked by the cardiologists and not measured. They use up the 8 % first."""
    extra: int
    """Measured, though the cardiologists marked no such wave."""


@dataclass(frozen=True)
class Accuracy:
    errors: dict[str, Error]
    beats: int
    sensitivity: float
    precision: float


def halves(ludb: Path) -> dict[str, list[Path]]:
    """The records in turn, by number. Only the first half may ever guide a change."""
    headers = sorted(ludb.rglob("*.hea"), key=lambda header: int(header.stem))
    return {"tuning": headers[::2], "held-out": headers[1::2]}


def in_microvolts(header: Path) -> Ecg:
    """LUDB's gains scale every lead to a range of 1 mV. Its counts are the microvolts."""
    ecg = ecgscreen.read(header)
    steps = np.array([ecg.step_uv[lead] for lead in LEADS], np.float32)
    return replace(ecg, microvolts=ecg.microvolts / steps[:, None])


def _marks(header: Path) -> Iterator[tuple[str, Floats]]:
    """Each wave of each lead, with its onset, peak and end."""
    for lead in LEADS:
        found = wfdb.rdann(str(header.with_suffix("")), lead.lower())
        symbols = "".join(found.symbol)
        for at in range(1, len(symbols) - 1):
            if symbols[at - 1] + symbols[at + 1] == "()":
                yield symbols[at], found.sample[at - 1 : at + 2] * float(MS_PER_SAMPLE)


def _common(marks: Floats, after: float, before: float) -> Floats:
    """The lower quartile of the leads' onsets, and the upper of their ends."""
    its = marks[(marks[:, 1] > after) & (marks[:, 1] < before)]
    if len(its) < FEWEST_LEADS:
        return np.full(2, np.nan)
    return np.array([np.quantile(its[:, 0], 0.25), np.quantile(its[:, 2], 0.75)])


def reference(header: Path) -> Reference:
    marks = list(_marks(header))
    p, qrs, t = (np.reshape([m for kind, m in marks if kind == each], (-1, 3)) for each in "pNt")
    peaks = np.sort(qrs[:, 1])
    groups = np.split(peaks, np.flatnonzero(np.diff(peaks) > SAME_BEAT_MS) + 1)
    beats = np.array([np.median(group) for group in groups if len(group) >= FEWEST_LEADS])
    rows = []
    for last, beat, following in zip([0, *beats[:-1]], beats, [*beats[1:], np.inf], strict=True):
        onset, end = _common(qrs, beat - SAME_BEAT_MS, beat + SAME_BEAT_MS)
        p_onset = _common(p, max(last, beat - 500), beat)[0]
        rows.append([onset - p_onset, end - onset, _common(t, beat, following)[1] - onset])
    known = [column[np.isfinite(column)] for column in np.transpose(rows)]
    medians = [float(np.median(column)) if len(column) else None for column in known]
    return Reference(beats, dict(zip(INTERVALS, medians, strict=True)))


def _error(pairs: Sequence[tuple[float | None, float | None]]) -> Error:
    marked = [(ours, theirs) for ours, theirs in pairs if theirs is not None]
    errors = np.array([ours - theirs for ours, theirs in marked if ours is not None])
    kept = errors[np.argsort(np.abs(errors))][: len(marked) - int(LEFT_OUT * len(marked))]
    extra = sum(ours is not None and theirs is None for ours, theirs in pairs)
    return Error(kept.mean(), kept.std(ddof=1), len(marked), len(marked) - len(errors), extra)


def accuracy(records: Sequence[tuple[Ecg, Reference]]) -> Accuracy:
    measured = [(ecgscreen.measure(ecg), truth) for ecg, truth in records]
    marked = found = hits = 0
    for ours, truth in measured:
        times = np.array([beat.peak_ms for beat in ours.waves])
        # The first and the last second are not marked.
        first, last = truth.beats_ms[0] - SAME_BEAT_MS, truth.beats_ms[-1] + SAME_BEAT_MS
        times = times[(times > first) & (times < last)]
        hits += int((np.abs(times - truth.beats_ms[:, None]) < SAME_BEAT_MS).any(axis=1).sum())
        marked, found = marked + len(truth.beats_ms), found + len(times)
    errors = {
        name: _error([(getattr(ours, name), truth.intervals[name]) for ours, truth in measured])
        for name in INTERVALS
    }
    return Accuracy(errors, marked, hits / marked, hits / found)
