"""The median of the dominant kind of beat."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgscreen.ecg import INDEPENDENT_ROWS
from ecgscreen.signal.measure.boundaries import Cycle, find_qrs
from ecgscreen.signal.measure.traces import (
    Flags,
    Indices,
    Trace,
    magnitude,
    middle,
    samples,
    slope,
    smoothed,
    windows,
)

BEFORE, AFTER = samples(500), samples(700)
HALF_QRS, MAX_SHIFT = samples(80), samples(40)
QRS_REACH = samples(200)
SAME_SHAPE = 0.85
SAME_SIZE = 1.6
RIVAL_SHARE = 0.45
CLEARLY_NARROWER = 0.85
PREMATURE = 0.8
LEVEL = samples(20)
FEWEST_BEATS = 3


@dataclass(frozen=True)
class MedianBeat:
    microvolts: Trace
    """12 × 1.2 s, with the QRS at BEFORE."""
    beats: Trace
    """Those that it was made of, without their drift."""
    times: Indices
    """Of every beat. The dominant ones are aligned to each other."""
    dominant: Flags
    used: Flags

    @property
    def cycle(self) -> Cycle:
        """On the short side, so that a search for a wave stops before the next beat."""
        gaps = np.diff(self.times)
        to_next = gaps - HALF_QRS * ~self.dominant[1:]  # An ectopic beat is wider.
        sides = (gaps[self.used[1:]], to_next[self.used[:-1]])
        before, after = (np.sort(its if len(its) else gaps) for its in sides)
        return Cycle(int(before[len(before) // 2]), int(after[len(after) // 3]))


def median_beat(leads: Trace, times: Indices) -> MedianBeat:
    whole = (times >= HALF_QRS) & (times < leads.shape[1] - HALF_QRS)
    times, dominant = _dominant(leads, times)
    gaps = np.diff(times)
    early = gaps < PREMATURE * middle(gaps.astype(float))
    # An early beat of the usual shape has another P wave, and hides the T wave before it.
    level = _preferring(dominant, whole)
    used = _preferring(_preferring(level, np.append(True, ~early)), np.append(~early, True))
    complexes = windows(leads, times[used], QRS_REACH, QRS_REACH)
    complexes = complexes - complexes[..., : QRS_REACH - samples(40)].mean(-1, keepdims=True)
    onset = find_qrs(middle(complexes, 0), QRS_REACH)[0] - QRS_REACH
    steady = leads - _drift(leads, times[level] + onset)
    beats = windows(steady, times[used], BEFORE, AFTER)
    return MedianBeat(middle(beats, 0), beats, times, dominant, used)


def _preferring(beats: Flags, wanted: Flags) -> Flags:
    both = beats & wanted
    return both if both.sum() >= min(FEWEST_BEATS, beats.sum()) else beats


def _dominant(leads: Trace, times: Indices) -> tuple[Indices, Flags]:
    """The commonest shape. Where another is about as common, as in bigeminy, the narrower."""
    reach = HALF_QRS + MAX_SHIFT
    wide = slope(smoothed(windows(leads[INDEPENDENT_ROWS], times, reach, reach), 12), 12)
    # Each lead counts by its usual size, so that neither the largest nor a jump in one decides.
    sizes = np.sqrt((wide**2).mean(-1, keepdims=True))
    usual = middle(sizes, 0) + 0.2 * middle(sizes, 0).mean() + 1e-9
    wide = (wide / usual / np.maximum(sizes / usual / 2, 1)).astype(np.float32)
    shifted = sliding_window_view(wide, 2 * HALF_QRS, -1).copy()
    norms = np.sqrt(np.einsum("blst,blst->bs", shifted, shifted)) + 1e-9
    size = norms[:, MAX_SHIFT]
    # Lead by lead, as BLAS gives a larger product to threads that stall on a busy machine.
    products = (shifted @ shifted[:, :, MAX_SHIFT].transpose(1, 2, 0).copy()).sum(1)
    likeness = products / norms[..., None] / size
    best = likeness.max(1)
    alike = (best > SAME_SHAPE) & (np.abs(np.log(size / size[:, None])) < np.log(SAME_SIZE))
    alike |= np.eye(len(times), dtype=bool)
    support = (alike * best).sum(0)
    model = int(support.argmax())
    others = ~alike[:, model]
    if others.any():
        rival = int(np.where(others, support, -1).argmax())
        common = alike[others, rival].sum() >= max(2, RIVAL_SHARE * alike[:, model].sum())
        if common and _width(wide[rival]) < CLEARLY_NARROWER * _width(wide[model]):
            model = rival
    shifts = np.where(alike[:, model], likeness[..., model].argmax(1) - MAX_SHIFT, 0)
    return np.clip(times + shifts, 0, leads.shape[1] - 1), alike[:, model]


def _width(slopes: Trace) -> float:
    """The spread in time of a complex's steepness."""
    weights, at = magnitude(slopes) ** 2 + 1e-9, np.arange(slopes.shape[1])
    return float(np.sqrt(np.cov(at, aweights=weights, ddof=0)))


def _drift(leads: Trace, onsets: Indices) -> Trace:
    """Lines through the level before each QRS. A filter would bend the ST segment."""
    onsets = np.maximum(onsets, 0)
    levels = windows(leads, onsets, LEVEL, 0).mean(-1).T
    knots, last = onsets - LEVEL // 2, leads.shape[1]
    if len(knots) > 1:
        trend = middle(np.diff(levels) / np.maximum(np.diff(knots), 1))
        levels = np.column_stack(
            [levels[:, 0] - trend * (knots[0] + last), levels, levels[:, -1] + trend * last]
        )
        knots = np.array([-last, *knots, knots[-1] + last])
    at, knots_at = np.arange(last, dtype=float), knots.astype(float)
    return np.array([np.interp(at, knots_at, row) for row in levels], np.float32)
