"""Measures an ECG from its waveform, whichever cart took it."""

from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from ecgscreen.ecg import LEADS, Ecg, Samples
from ecgscreen.signal.measure import parameters as per_lead
from ecgscreen.signal.measure.beats import find_beats
from ecgscreen.signal.measure.boundaries import Boundaries, find_boundaries
from ecgscreen.signal.measure.median import AFTER, BEFORE, MedianBeat, median_beat
from ecgscreen.signal.measure.pacing import find_spikes, is_paced, without_spikes
from ecgscreen.signal.measure.parameters import GLOBAL, PARAMETERS
from ecgscreen.signal.measure.traces import MS_PER_SAMPLE, Trace, samples
from ecgscreen.signal.normalise import resampled, scored_part

__all__ = ["MEDIAN_BEAT_MS", "PARAMETERS", "Beat", "Measurements", "measure", "measure_normalised"]

MEDIAN_BEAT_MS = np.arange(-BEFORE, AFTER) * MS_PER_SAMPLE
SHORTEST_S = 1
LARGEST_UV = 1e7
FLAT_UV = 10


@dataclass(frozen=True)
class Beat:
    """Times are in ms from the start. A beat that is not in the median has no boundaries."""

    peak_ms: float
    """The middle of the steep part of the QRS."""
    dominant: bool
    """It has the shape of the median beat."""
    p_onset_ms: float | None = None
    p_end_ms: float | None = None
    qrs_onset_ms: float | None = None
    qrs_end_ms: float | None = None
    t_end_ms: float | None = None


@dataclass(frozen=True, eq=False)
class Measurements:
    """What cannot be measured is None."""

    rate_bpm: float | None = None
    pr_ms: float | None = None
    qrs_ms: float | None = None
    qt_ms: float | None = None
    qtc_ms: float | None = None
    """Bazett's."""
    p_axis: float | None = None
    r_axis: float | None = None
    t_axis: float | None = None
    paced: bool = False
    parameters: dict[str, float | None] = field(
        default_factory=lambda: dict.fromkeys(PARAMETERS), repr=False
    )
    waves: tuple[Beat, ...] = field(default=(), repr=False)
    median_beat: Samples | None = field(default=None, repr=False)
    """12 × 600 µV, at the times of MEDIAN_BEAT_MS from a beat's `peak_ms`."""

    def as_row(self) -> Samples:
        """The parameters as a mortality model takes them, with NaN for None."""
        return np.array(list(self.parameters.values()), np.float32)


def measure(ecg: Ecg) -> Measurements:
    """The first 10 s, whether or not they would pass the quality gate."""
    if ecg.duration_s < SHORTEST_S:
        return Measurements()
    return measure_normalised(resampled(_bridged(scored_part(ecg)), ecg.sample_rate_hz))


def measure_normalised(microvolts: Samples) -> Measurements:
    """For 12 leads at 500 Hz without gaps, as the archive holds and the networks take."""
    leads = microvolts - microvolts[:, :1]
    spikes = find_spikes(leads)
    leads = without_spikes(leads, spikes)
    times = find_beats(leads)
    if len(times) < 2:
        return Measurements()
    median = median_beat(leads, times)
    rr = float(np.diff(median.times).mean())
    at = find_boundaries(median.microvolts, median.beats, BEFORE, median.cycle)
    level = median.microvolts[:, at.qrs_onset - samples(6) : at.qrs_onset + 1]
    beat = median.microvolts - level.mean(axis=1, keepdims=True)
    live = np.ptp(beat, axis=1) >= FLAT_UV
    summary = _summary(beat, at, rr, limbs_live=bool(live[:2].all()))
    parameters = dict.fromkeys(PARAMETERS) | {name: summary[name] for name in GLOBAL}
    for lead, its in per_lead.lead_parameters(beat, at, rr).items():
        if live[LEADS.index(lead)]:
            parameters |= its
    return Measurements(
        **summary,
        paced=is_paced(spikes, median.times),
        parameters=parameters,
        waves=_waves(median, at, leads.shape[1]),
        median_beat=beat.astype(np.float32),
    )


def _bridged(leads: Samples) -> Samples:
    """Gaps become straight lines. A lead that is mostly gap becomes flat, and is not measured."""
    known = np.abs(leads) < LARGEST_UV
    if known.all():
        return leads
    at = np.arange(leads.shape[1])
    rows = zip(leads, known, strict=True)
    return np.array(
        [np.interp(at, at[its], row[its]) if its.mean() > 0.5 else 0 * at for row, its in rows],
        np.float32,
    )


def _ms(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else float((end - start) * MS_PER_SAMPLE)


def _summary(beat: Trace, at: Boundaries, rr: float, limbs_live: bool) -> dict[str, float | None]:
    rr_s, qt = rr * MS_PER_SAMPLE / 1000, _ms(at.qrs_onset, at.t_end)
    waves = {
        "p_axis": per_lead.p_wave(beat, at),
        "r_axis": per_lead.qrs_complex(beat, at),
        "t_axis": per_lead.t_wave(beat, at, rr),
    }
    return {
        "rate_bpm": 60 / rr_s,
        "pr_ms": _ms(at.p_onset, at.qrs_onset),
        "qrs_ms": _ms(at.qrs_onset, at.qrs_end),
        "qt_ms": qt,
        "qtc_ms": qt and qt / sqrt(rr_s),
        **{name: per_lead.axis(wave if limbs_live else None) for name, wave in waves.items()},
    }


def _waves(median: MedianBeat, at: Boundaries, length: int) -> tuple[Beat, ...]:
    def placed(mark: int | None, time: int) -> float | None:
        recorded = mark is not None and 0 <= time + mark - BEFORE < length
        return _ms(BEFORE - time, mark) if recorded else None

    marks = (at.p_onset, at.p_end, at.qrs_onset, at.qrs_end, at.t_end)
    beats = zip(median.times.tolist(), median.dominant.tolist(), median.used, strict=True)
    return tuple(
        Beat(float(time * MS_PER_SAMPLE), dominant, *(placed(m, time) for m in marks if used))
        for time, dominant, used in beats
    )
