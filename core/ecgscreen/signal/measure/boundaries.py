"""Where each wave of the median beat begins and ends, in all leads together.

A wave lasts while the heart's vector moves: until its speed falls to a share of the wave's own.
"""

from dataclasses import dataclass

import numpy as np

from ecgscreen.signal.measure.traces import (
    Trace,
    extended,
    magnitude,
    middle,
    quiet_from,
    samples,
    slope,
    smoothed,
    summits,
)

QRS_CORE, QRS_REACH = samples(60), samples(190)
QRS_ONSET_SHARE, QRS_END_SHARE, T_END_SHARE, P_SHARE = 0.025, 0.03, 0.2, 0.25
ABOVE_REST = 1.25
"""The speed of noise and of a sloping ST segment is that of the stillest 20 ms."""
LONGEST_QTC_MS = 700
SHORTEST_PR, LONGEST_PR = samples(80), samples(440)
SMALLEST_T_UV, SMALLEST_P_UV = 10, 20
P_REPEATS = 0.5
"""The correlation from beat to beat. Fibrillation and dissociated P waves have about none."""


@dataclass(frozen=True)
class Cycle:
    """The usual samples from the beat before, and to the beat after."""

    before: int
    after: int


@dataclass(frozen=True)
class Boundaries:
    """Samples of the median beat."""

    p_onset: int | None
    p_end: int | None
    qrs_onset: int
    qrs_end: int
    t_end: int | None


def find_boundaries(beat: Trace, beats: Trace, centre: int, cycle: Cycle) -> Boundaries:
    """`beat` is the median of `beats`."""
    onset, end = find_qrs(beat, centre)
    t_end = _find_t_end(beat, onset, end, cycle)
    last_t_end = (t_end or end + samples(150)) - cycle.before
    p = _find_p(beat, max(last_t_end, onset - LONGEST_PR, 0), onset)
    if p is None or onset - p[0] < SHORTEST_PR or not _repeats(beats[..., p[0] : p[1] + 1]):
        return Boundaries(None, None, onset, end, t_end)
    return Boundaries(*p, onset, end, t_end)


def _evened(leads: Trace, start: int, end: int) -> Trace:
    """A small lead counts for more than its size, as it does for a reader of the page."""
    sizes = np.ptp(leads[:, start:end], axis=1, keepdims=True) + 1e-9
    return np.asarray(leads * np.sqrt(sizes.mean() / (sizes + 0.2 * sizes.mean())))


def _slowed(speed: Trace, limit: float, hold_ms: float) -> int:
    """How far into `speed` it first stays under the limit. Failing that, where it is lowest."""
    found = quiet_from(speed <= limit, samples(hold_ms))
    return int(speed.argmin()) if found is None else found


def find_qrs(beat: Trace, centre: int) -> tuple[int, int]:
    start, stop = centre - QRS_CORE, centre + QRS_CORE
    speed = magnitude(slope(smoothed(_evened(beat, start, stop), 6), 8))
    peak = float(speed[start:stop].max())
    first, last = (start + np.flatnonzero(speed[start:stop] >= 0.4 * peak)[[0, -1]]).tolist()

    def distance(outwards: Trace, share: float, hold_ms: float) -> int:
        rest = float(smoothed(outwards, 20).min())
        return _slowed(outwards, share * peak + ABOVE_REST * rest, hold_ms)

    return (
        first - distance(speed[centre - QRS_REACH : first + 1][::-1], QRS_ONSET_SHARE, 8),
        last + distance(speed[last : centre + QRS_REACH], QRS_END_SHARE, 12),
    )


def _fading(outwards: Trace, peak: float, share: float, hold_ms: float) -> int:
    rest = float(outwards.min())
    return _slowed(outwards, rest + share * (peak - rest), hold_ms)


def _find_t_end(beat: Trace, qrs_onset: int, qrs_end: int, cycle: Cycle) -> int | None:
    # From here on, samples count from the end of the QRS, which smoothing must not spread.
    next_qrs = qrs_onset + cycle.after - qrs_end
    longest_qt = samples(LONGEST_QTC_MS * (cycle.before / samples(1000)) ** 0.4)
    limits = next_qrs - samples(30), qrs_onset + longest_qt - qrs_end, beat.shape[1] - qrs_end
    start, end = samples(40), min(limits)
    if end - start < samples(30):
        return None
    low = smoothed(smoothed(beat[:, qrs_end : qrs_end + end], 20), 20)
    low = _evened(low - beat[:, qrs_onset, None], start, end)
    size, speed = magnitude(low - low[:, -1:] / 2), magnitude(slope(low, 20))
    tops = start + summits(size[start:])
    # A later hump is a U wave or the next P wave, unless there is no other.
    latest = min(next_qrs - samples(170), qrs_onset + 0.75 * longest_qt - qrs_end)
    if len(earlier := tops[tops < latest]):
        tops = earlier
    apex = int(tops[size[tops] >= 0.7 * size[tops].max()][-1]) if len(tops) else start
    if size[apex] < SMALLEST_T_UV:
        return None
    before_p = max(next_qrs - samples(150), apex + samples(70))
    falling = speed[apex : min(apex + samples(150), before_p)]
    falls = summits(falling) if len(summits(falling)) else np.array([falling.argmax()])
    steepest = apex + int(falls[falling[falls] >= 0.7 * falling[falls].max()][0])
    tail = speed[steepest : steepest + samples(150)]
    return qrs_end + steepest + _fading(tail, float(tail[0]), T_END_SHARE, 2)


def _find_p(beat: Trace, earliest: int, qrs_onset: int) -> tuple[int, int] | None:
    end, reach = qrs_onset - samples(8), samples(60)
    if end - earliest < samples(50):
        return None
    low = smoothed(smoothed(beat[:, :end], 20), 20)
    # A P wave stands out from the levels before and after it; the tail of a T wave does not.
    wide = extended(low[:, earliest:], reach, reach)
    here = low[:, earliest:]
    hump = ((here - wide[:, : -2 * reach]) * (here - wide[:, 2 * reach :])).clip(0).sum(0)
    if not len(tops := summits(hump)):
        return None
    apex = earliest + int(tops[hump[tops].argmax()])
    start, stop = max(apex - samples(70), earliest), min(apex + samples(70), end)
    if np.ptp(low[:, start:stop], axis=1).max() < SMALLEST_P_UV:
        return None
    speed = magnitude(slope(_evened(low, start, stop), 16))
    peak = float(speed[start:stop].max())
    rise = start + int(speed[start : apex + 1].argmax())
    fall = apex + int(speed[apex:stop].argmax())
    before = speed[max(apex - samples(150), earliest - samples(20), 0) : rise + 1][::-1]
    after = speed[fall : apex + samples(120)]
    onset, end = rise - _fading(before, peak, P_SHARE, 16), fall + _fading(after, peak, P_SHARE, 16)
    return (onset, end) if end - onset >= samples(30) else None


def _repeats(waves: Trace) -> bool:
    """Whether each beat has the same wave here. One beat alone cannot show that."""
    if len(waves) < 2:
        return False
    waves = smoothed(waves, 20)[..., ::2]
    ramp = np.linspace(-1, 1, waves.shape[-1])
    waves = waves - waves.mean(-1, keepdims=True) - (waves @ ramp / (ramp @ ramp))[..., None] * ramp
    noise = middle(np.sqrt(((waves - middle(waves, 0)) ** 2).mean(-1, keepdims=True)), 0)
    rows = (waves / (noise + 0.5 * middle(noise, 0) + 1)).reshape(len(waves), -1)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return bool(middle((rows @ rows.T)[np.triu_indices(len(rows), 1)]) >= P_REPEATS)
