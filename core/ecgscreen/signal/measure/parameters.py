"""The 36 parameters of each lead. Amplitudes are from the level at the QRS onset, as GE's are."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ecgscreen.ecg import LEADS
from ecgscreen.signal.measure.boundaries import Boundaries
from ecgscreen.signal.measure.traces import MS_PER_SAMPLE, Trace, samples, smoothed

GLOBAL = ("pr_ms", "qrs_ms", "qtc_ms", "p_axis", "r_axis", "t_axis")
_AMPLITUDE, _DURATION, _AREA, _PEAK = _ALL = ("amplitude", "duration", "area", "peak_time")
_KEPT = {
    "p": _ALL,
    "p_prime": _ALL,
    "q": (_AMPLITUDE, _DURATION, _AREA),
    "r": (_DURATION, _AREA, _PEAK),
    "s": (_DURATION, _AREA, _PEAK),
    "r_prime": (_DURATION, _AREA),
    "s_prime": (_DURATION, _AREA),
    "t": _ALL,
    "t_prime": _ALL,
}
PER_LEAD = (
    *(f"{wave}_{trait}" for wave, traits in _KEPT.items() for trait in traits),
    *("full_p_area", "qrs_area", "full_t_area", "max_r_amplitude", "max_s_amplitude"),
    *("st_j", "st_extreme"),
)
_NAMES = {lead: {name: f"{lead}_{name}" for name in PER_LEAD} for lead in LEADS}
PARAMETERS = (*GLOBAL, *(name for its in _NAMES.values() for name in its.values()))
"""In the order of a mortality model's input. Stored bundles depend on it."""

# A stretch on one side of the baseline is a wave from this area, in µV·ms. 160 is GE's limit.
SMALLEST_WAVE = 160
SMALLEST_T = 800
LEAST_T_PHASE = 0.15
"""Of the area of both. A smaller one is only the end of a shifted ST segment, or a U wave."""
LEVEL_UV = 10
_MS = float(MS_PER_SAMPLE)

Values = dict[str, float | None]


@dataclass(frozen=True, slots=True)
class _Wave:
    amplitude: float
    duration: float
    area: float
    peak_time: float | None


_ABSENT = _Wave(0.0, 0.0, 0.0, None)


def _area(trace: Trace) -> Trace:
    return np.asarray(trace.sum(-1) * MS_PER_SAMPLE)


def _waves(part: Trace, smallest: float) -> list[list[_Wave]]:
    """Of each lead. Their signs alternate, as a stretch too small for a wave parts no others."""
    length = part.shape[1]
    turns = np.ones(part.shape, bool)
    turns[:, 1:] = (part[:, 1:] > 0) != (part[:, :-1] > 0)
    starts, flat = np.flatnonzero(turns), part.ravel()
    areas = np.add.reduceat(flat, starts) * MS_PER_SAMPLE
    spans: list[list[list[float]]] = [[] for _ in part]
    stretches = zip(pairwise([*starts.tolist(), flat.size]), areas.tolist(), strict=True)
    for (start, end), area in stretches:
        if abs(area) >= smallest:
            its = spans[start // length]
            if its and its[-1][2] * area > 0:
                its[-1][1:] = end, its[-1][2] + area
            else:
                its.append([start, end, area])

    def wave(start: int, end: int, area: float) -> _Wave:
        heights = flat[start:end] if area > 0 else -flat[start:end]
        peak = start + int(heights.argmax())
        amplitude = float(flat[peak])
        # The common boundaries can leave a lead a level stretch, which is no part of its wave.
        raised = (heights >= min(LEVEL_UV, abs(amplitude) / 10)).tobytes()
        duration, peak_time = len(raised.strip(b"\0")), peak % length
        return _Wave(amplitude, duration * _MS, area, peak_time * _MS)

    return [[wave(int(start), int(end), area) for start, end, area in its] for its in spans]


def _named(names: tuple[str, ...], waves: list[_Wave]) -> Values:
    filled = zip(names, [*waves, *[_ABSENT] * len(names)], strict=False)
    return {f"{n}_{trait}": getattr(wave, trait) for n, wave in filled for trait in _KEPT[n]}


def _two_phases(name: str, part: Trace, smallest: float, least_share: float = 0) -> list[Values]:
    """A P or a T: the two neighbouring waves that are largest together."""
    found = []
    for waves, area in zip(_waves(part, smallest), _area(part).tolist(), strict=True):
        pair = max(pairwise(waves), key=lambda two: abs(two[0].area - two[1].area), default=waves)
        size = sum(abs(wave.area) for wave in pair)
        phases = [wave for wave in pair if abs(wave.area) >= least_share * size]
        found.append(_named((name, f"{name}_prime"), phases) | {f"full_{name}_area": area})
    return found


def _qrs(part: Trace) -> list[Values]:
    found = []
    for waves, area in zip(_waves(part, SMALLEST_WAVE), _area(part).tolist(), strict=True):
        heights = [0.0, *(wave.amplitude for wave in waves)]
        sizes = [_Wave(abs(w.amplitude), w.duration, abs(w.area), w.peak_time) for w in waves]
        without_q = [_ABSENT] if waves and waves[0].area > 0 else []
        found.append(
            _named(("q", "r", "s", "r_prime", "s_prime"), without_q + sizes)
            | {"qrs_area": area, "max_r_amplitude": max(heights)}
            | {"max_s_amplitude": abs(min(heights))}
        )
    return found


def _st(beat: Trace, j: int, end: int) -> list[Values]:
    levels = beat[:, [j, (j + end) // 2, end]].tolist()
    return [{"st_j": its[0], "st_extreme": max(its, key=abs)} for its in levels]


def p_wave(beat: Trace, at: Boundaries) -> Trace | None:
    """From the line between its ends, as the atria's own recovery lowers the PR segment."""
    if at.p_onset is None or at.p_end is None:
        return None
    part = smoothed(beat[:, max(at.p_onset - 2, 0) : at.p_end + 3], 10)[:, 2:-2]
    return np.asarray(part - np.linspace(part[:, 0], part[:, -1], part.shape[1], axis=1))


def st_end(at: Boundaries, rr: float) -> int:
    """An eighth of a cycle after the J point, as GE's, but within the first half of ST and T."""
    span = min(rr / 8, samples(160), (at.t_end - at.qrs_end) / 2 if at.t_end else np.inf)
    return at.qrs_end + round(span)


def t_wave(beat: Trace, at: Boundaries, rr: float) -> Trace | None:
    return None if at.t_end is None else smoothed(beat, 10)[:, st_end(at, rr) : at.t_end + 1]


def qrs_complex(beat: Trace, at: Boundaries) -> Trace:
    return beat[:, at.qrs_onset : at.qrs_end + 1]


def lead_parameters(beat: Trace, at: Boundaries, rr: float) -> dict[str, Values]:
    """For each lead, those of PER_LEAD that can be measured, under their full names."""
    p, t = p_wave(beat, at), t_wave(beat, at, rr)
    groups = [_qrs(qrs_complex(beat, at)), _st(beat, at.qrs_end, st_end(at, rr))]
    if p is not None:
        groups.append(_two_phases("p", p, SMALLEST_WAVE))
    if t is not None:
        groups.append(_two_phases("t", t, SMALLEST_T, LEAST_T_PHASE))
    return {
        lead: {_NAMES[lead][name]: value for group in its for name, value in group.items()}
        for lead, *its in zip(LEADS, *groups, strict=True)
    }


def axis(wave: Trace | None) -> float | None:
    """In the frontal plane, from the net areas in I and aVF: over -180 and up to 180 degrees."""
    if wave is None:
        return None
    # aVF is shorter than I by this factor.
    left, down = _area(wave[0]), _area(wave[LEADS.index("aVF")]) * 2 / np.sqrt(3)
    if np.hypot(left, down) < SMALLEST_WAVE / 2:
        return None
    return float(np.degrees(np.arctan2(down, left)))
