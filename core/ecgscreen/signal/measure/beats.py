"""Finds the QRS complexes, from all leads at once."""

import numpy as np

from ecgscreen.ecg import INDEPENDENT_ROWS
from ecgscreen.signal.measure.traces import (
    Indices,
    Trace,
    apart,
    middle,
    samples,
    slope,
    smoothed,
    summits,
)

REFRACTORY = samples(200)
T_WAVE = samples(400)
STRETCH = samples(2000)
"""Holds a beat at any rate over 30 a minute."""
FAINTEST_UV_PER_MS = 0.5
LEAST_SHARE = 0.35
T_WAVE_SHARE = 0.6
ABOVE_BACKGROUND = 2.0


def _typical_peak(trace: Trace) -> Trace:
    """The median of each stretch's highest value, which one artefact does not move."""
    stretches = max(trace.shape[-1] // STRETCH, 1)
    whole = trace[..., : trace.shape[-1] // stretches * stretches]
    return middle(whole.reshape(*trace.shape[:-1], stretches, -1).max(-1))


def _activity(leads: Trace) -> Trace | None:
    """About 1 in a usual QRS. Each lead has one vote, so a jump in one makes no beat."""
    # Spans of 20 and 16 ms cancel mains hum at 50 and 60 Hz.
    low = smoothed(leads[INDEPENDENT_ROWS], 20)
    steepness = smoothed(np.abs(slope(low, 16)), 100)
    peak, background = _typical_peak(steepness), middle(steepness[:, ::10])
    alive = peak > FAINTEST_UV_PER_MS
    if not alive.any():
        return None
    clarity = np.minimum(peak[alive] / np.maximum(background[alive], 1e-6), 8) ** 2
    votes = np.minimum(steepness[alive] / peak[alive, None], 1.5)
    return np.asarray(np.einsum("l,lt->t", clarity, votes) / clarity.sum())


def find_beats(leads: Trace) -> Indices:
    activity = _activity(leads)
    if activity is None:
        return np.empty(0, np.intp)
    activity = smoothed(activity, 40)
    usual, background = float(_typical_peak(activity)), float(np.quantile(activity[::10], 0.1))
    if usual <= ABOVE_BACKGROUND * background:
        return np.empty(0, np.intp)
    activity = (activity - background) / (usual - background)
    tops = summits(activity)
    tops = tops[activity[tops] > LEAST_SHARE]
    beats = apart(tops, activity[tops], REFRACTORY)
    # What is near a beat and much weaker is its T or its P.
    near = np.abs(beats - beats[:, None]) < T_WAVE
    strongest = np.minimum((near * activity[beats]).max(1, initial=0), 1)
    strongest[beats < T_WAVE] = 1  # Its QRS may have come before the recording.
    return np.asarray(beats[activity[beats] >= T_WAVE_SHARE * strongest])
