"""Finds a pacemaker's spikes and takes them out, as they are no part of any wave."""

import numpy as np

from ecgscreen.ecg import INDEPENDENT_ROWS
from ecgscreen.signal.measure.traces import (
    Indices,
    Trace,
    apart,
    extended,
    magnitude,
    middle,
    samples,
    summits,
    windows,
)

SMALLEST_BEND_UV = 60
ABOVE_NOISE = 7
SHARPNESS = 1.1
SPIKE = samples(8)
"""To either side, with the ringing of a cart's filter."""
AROUND = samples(40)
SHORTEST_DELAY, LONGEST_DELAY, SAME_DELAY = samples(30), samples(400), samples(12)
FEWEST_PACED = 3


def find_spikes(leads: Trace) -> Indices:
    """A spike turns round within a sample or two, which no heart muscle does."""
    steps = np.diff(leads[INDEPENDENT_ROWS])
    speed, bend = magnitude(steps), extended(magnitude(np.diff(steps)), 1, 1)
    tops = summits(bend)
    tops = tops[bend[tops] > max(SMALLEST_BEND_UV, ABOVE_NOISE * float(middle(bend[::5])))]
    fastest = windows(speed[None], tops, SPIKE, SPIKE)[:, 0].max(-1)
    # A burst of muscle noise is as sharp, but lasts.
    nearby = middle(windows(bend[None], tops, AROUND, AROUND)[:, 0])
    tops = tops[bend[tops] > np.maximum(SHARPNESS * fastest, ABOVE_NOISE / 2 * nearby)]
    return apart(tops, bend[tops], SPIKE)


def without_spikes(leads: Trace, spikes: Indices) -> Trace:
    cleaned = leads.copy() if len(spikes) else leads
    for spike in spikes.tolist():
        start, end = max(spike - SPIKE, 0), min(spike + SPIKE, leads.shape[1] - 1)
        cleaned[:, start : end + 1] = np.linspace(
            cleaned[:, start], cleaned[:, end], end - start + 1, axis=1
        )
    return cleaned


def is_paced(spikes: Indices, beats: Indices) -> bool:
    """Several beats follow a spike by the same delay, as they would not follow artefacts."""
    delays = (beats[:, None] - spikes).ravel()
    of_beat = np.repeat(np.arange(len(beats)), len(spikes))
    usable = (delays >= SHORTEST_DELAY) & (delays < LONGEST_DELAY)
    delays, of_beat = delays[usable], of_beat[usable]
    fewest = max(FEWEST_PACED, len(spikes) / 3)  # A beat can have three spikes.
    return any(len(set(of_beat[np.abs(delays - each) <= SAME_DELAY])) >= fewest for each in delays)
