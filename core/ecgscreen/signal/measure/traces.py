"""Small operations on traces at 500 Hz. Time is the last axis."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ecgscreen.signal.normalise import RATE_HZ

MS_PER_SAMPLE = 1000 // RATE_HZ

Trace = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


def samples(ms: float) -> int:
    return round(ms / MS_PER_SAMPLE)


def extended(trace: Trace, before: int, after: int) -> Trace:
    """With its first and last values held. np.pad takes several times as long."""
    first, last = trace[..., :1].repeat(before, -1), trace[..., -1:].repeat(after, -1)
    return np.concatenate([first, trace, last], -1)


def smoothed(trace: Trace, ms: float) -> Trace:
    """A moving mean."""
    width = samples(ms)
    sums = extended(trace, width // 2 + 1, (width - 1) // 2).cumsum(-1, np.float64)
    return np.asarray((sums[..., width:] - sums[..., :-width]) / width)


def slope(trace: Trace, ms: float) -> Trace:
    """Per ms, over a span that is centred on each sample."""
    half = samples(ms / 2)
    wide = extended(trace, half, half)
    return (wide[..., 2 * half :] - wide[..., : -2 * half]) / (2 * half * MS_PER_SAMPLE)


def magnitude(leads: Trace) -> Trace:
    """The root mean square over the leads."""
    return np.asarray(np.sqrt(np.einsum("...lt,...lt->...t", leads, leads) / leads.shape[-2]))


def middle(values: Trace, axis: int = -1) -> Trace:
    """The median, without np.median's overhead, which would be much of the time to measure."""
    count, in_order = values.shape[axis], np.sort(values, axis)
    return np.asarray((in_order.take((count - 1) // 2, axis) + in_order.take(count // 2, axis)) / 2)


def windows(leads: Trace, at: Indices, before: int, after: int) -> Trace:
    """Beats × leads × time."""
    every = sliding_window_view(extended(leads, before, after), before + after, -1)
    return every.swapaxes(0, 1)[at]


def summits(trace: Trace) -> Indices:
    return np.flatnonzero((trace[1:-1] > trace[:-2]) & (trace[1:-1] >= trace[2:])) + 1


def apart(at: Indices, heights: Trace, distance: int) -> Indices:
    """The highest first, and none near one that is higher. In order of time."""
    kept: list[int] = []
    for each in at[np.argsort(-heights, kind="stable")].tolist():
        if all(abs(each - other) >= distance for other in kept):
            kept.append(each)
    return np.array(sorted(kept), np.intp)


def quiet_from(quiet: Flags, hold: int) -> int | None:
    """Where the first run of `hold` quiet samples starts."""
    found = quiet.tobytes().find(b"\1" * hold)
    return None if found < 0 else found
