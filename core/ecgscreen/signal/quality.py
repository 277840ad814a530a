"""The gate: no score for a recording that the models never saw the like of."""

import statistics

import numpy as np
from numpy.typing import NDArray

from ecgscreen.ecg import INDEPENDENT_ROWS, LEADS, Ecg, Samples
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats.leads import leads_in_turn
from ecgscreen.signal.electrodes import arms_swapped
from ecgscreen.signal.normalise import scored_part

MIN_SECONDS = 9.9
FLAT_UV = 40
QRS_STROKE_S, MIN_STROKE_UV, MIN_STROKE_SHARE = 0.02, 40, 0.05
MIN_LARGEST_LEAD_UV = 150
MAX_TYPICAL_LEAD_UV = 8_000
MAX_SWING_UV = 25_000
FAR_FROM_BASELINE_UV = 500
MAX_STILL_S = 1.0
MAX_ALL_STILL_S = 0.2
MAX_CLIPPED_S = 0.1
MIN_PULSE_S = 0.06
MAX_NOISE_UV = 150
MAX_NOISE_SHARE = 0.18

Flags = NDArray[np.bool_]


def check_quality(ecg: Ecg) -> None:
    """Raise InputError, with the lead and the cause, unless the first 10 s can be scored."""
    if ecg.duration_s < MIN_SECONDS:
        detail = f"The recording is too short: {ecg.duration_s:.2f} s, under {MIN_SECONDS} s."
        raise InputError(Reason.TOO_SHORT, detail)
    signal, rate = scored_part(ecg), ecg.sample_rate_hz
    missing = ~np.isfinite(signal)
    still = signal[:, 1:] == signal[:, :-1]
    if _recorded_in_turn(still | missing[:, 1:]):
        raise leads_in_turn()
    _refuse(np.asarray(missing.any(axis=1)), Reason.GAP, "has a gap: samples are missing")
    # Five windows of 2 s: each holds a beat, and little of any baseline drift.
    swings = np.ptp(_in_fifths(signal), axis=2)
    amplitude = _median(swings)
    _check_amplitude(amplitude, swings.max(axis=1))
    baseline = _median(signal[:, :: round(rate / 50)])
    all_still = _runs(still[INDEPENDENT_ROWS].all(axis=0))
    _check_pulse(signal, baseline, all_still, rate)
    _check_clipping(signal, baseline, still, rate)
    _check_dropouts(still, all_still, rate)
    _check_noise(signal, amplitude, rate)
    _check_beats(signal, rate)
    if arms_swapped(signal, rate):
        detail = "Lead I is inverted: the arm electrodes seem to be swapped. Take the ECG again."
        raise InputError(Reason.SWAPPED_ELECTRODES, detail, "I")


def _refuse(faulty: Flags, reason: Reason, fault: str) -> None:
    if faulty.any():
        # Name a measured lead before one that only follows from it.
        lead = LEADS[min(np.flatnonzero(faulty), key=lambda row: row not in INDEPENDENT_ROWS)]
        raise InputError(reason, f"Lead {lead} {fault}.", lead)


def _in_fifths(signal: Samples) -> Samples:
    return signal[:, : signal.shape[1] // 5 * 5].reshape(len(signal), 5, -1)


def _median(rows: Samples) -> Samples:
    middle = rows.shape[1] // 2
    return np.partition(rows, middle, axis=1)[:, middle]


def _runs(flags: Flags) -> NDArray[np.intp]:
    """The start and length of each stretch of True, as two rows."""
    closed = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(closed[1:] != closed[:-1])
    return np.array([edges[::2], edges[1::2] - edges[::2]])


def _count(flags: Flags) -> NDArray[np.uint32]:
    """Along the last axis, in half the time of count_nonzero."""
    counts: NDArray[np.uint32] = flags.view(np.uint8).sum(axis=-1, dtype=np.uint32)
    return counts


def _recorded_in_turn(idle: Flags) -> bool:
    quarters = idle[:, : idle.shape[1] // 4 * 4].reshape(len(LEADS), 4, -1)
    silent = _count(quarters) > 0.97 * quarters.shape[2]
    part_time = (silent.sum(axis=1) >= 2) & ~silent.all(axis=1)
    return bool(part_time.sum() >= 6 and not silent.all(axis=0).any())


def _check_amplitude(amplitude: Samples, largest_swing: Samples) -> None:
    if 0 < amplitude.max() < MIN_LARGEST_LEAD_UV:
        detail = f"The amplitude is too small ({amplitude.max():.3g} µV): is the unit wrong?"
        raise InputError(Reason.AMPLITUDE, detail, LEADS[amplitude.argmax()])
    if statistics.median(amplitude) > MAX_TYPICAL_LEAD_UV:
        detail = f"The amplitude is too large ({amplitude.max() / 1000:.0f} mV): is the unit wrong?"
        raise InputError(Reason.AMPLITUDE, detail, LEADS[amplitude.argmax()])
    _refuse(amplitude < FLAT_UV, Reason.FLAT_LEAD, "is flat")
    _refuse(
        largest_swing > MAX_SWING_UV,
        Reason.AMPLITUDE,
        f"has an amplitude of over {MAX_SWING_UV // 1000} mV: it is saturated or in a wrong unit",
    )


def _check_pulse(signal: Samples, baseline: Samples, runs: NDArray[np.intp], rate: float) -> None:
    starts = runs[0, runs[1] >= MIN_PULSE_S * rate]
    if not len(starts):
        return
    heights = (signal[:, starts] - baseline[:, None])[INDEPENDENT_ROWS]
    if (np.median(heights, axis=0) >= FAR_FROM_BASELINE_UV * 0.9).any():
        raise InputError(Reason.CALIBRATION_PULSE, "A calibration pulse lies in the first 10 s.")


def _check_clipping(signal: Samples, baseline: Samples, still: Flags, rate: float) -> None:
    clipped = np.zeros(len(LEADS))
    for rail in (signal.max(axis=1), signal.min(axis=1)):
        held = _count(still & (signal[:, 1:] == rail[:, None]))
        clipped += held * (np.abs(rail - baseline) >= FAR_FROM_BASELINE_UV)
    _refuse(clipped >= MAX_CLIPPED_S * rate, Reason.SATURATED, "is saturated")


def _check_dropouts(still: Flags, all_still: NDArray[np.intp], rate: float) -> None:
    limit = MAX_STILL_S * rate
    # A run of that length covers a whole block of half the length, and those are quick to find.
    block = int(limit) // 2
    blocks = still[:, : still.shape[1] // block * block].reshape(len(still), -1, block)
    suspects = zip(np.count_nonzero(blocks.all(axis=2), axis=1), still, strict=True)
    stuck = [suspect > 0 and _runs(row)[1].max() >= limit for suspect, row in suspects]
    _refuse(np.array(stuck), Reason.GAP, f"has a gap: it is flat for {MAX_STILL_S:g} s or more")
    # A patient simulator stands still between all its beats; a dropout happens once or twice.
    lengths = all_still[1]
    if (lengths > MAX_ALL_STILL_S * rate).any() and (lengths > lengths.max() / 3).sum() <= 3:
        raise InputError(Reason.GAP, "The recording has a gap: all leads are flat at once.")


def _check_noise(signal: Samples, amplitude: Samples, rate: float) -> None:
    # The median second difference at 250 Hz is small wherever the heart is between beats.
    thinned = signal[:, :: max(1, round(rate / 250))]
    before, at, after = thinned[:, :-2:3], thinned[:, 1:-1:3], thinned[:, 2::3]
    noise = _median(np.abs((after - at) - (at - before)))
    noisy = (noise > MAX_NOISE_UV) | (noise > MAX_NOISE_SHARE * amplitude)
    _refuse(noisy, Reason.NOISE, "has heavy noise")


def _check_beats(signal: Samples, rate: float) -> None:
    """A lead without a QRS, as from a swapped leg electrode, can drift too much to look flat."""
    lag = round(QRS_STROKE_S * rate)
    measured = signal[INDEPENDENT_ROWS]
    changes = measured[:, lag:] - measured[:, :-lag]
    strokes = _median(_in_fifths(np.abs(changes, out=changes)).max(axis=2))
    beatless = np.zeros(len(LEADS), bool)
    beatless[INDEPENDENT_ROWS] = strokes < min(
        MIN_STROKE_UV, MIN_STROKE_SHARE * float(statistics.median(strokes))
    )
    _refuse(beatless, Reason.FLAT_LEAD, "is flat: it drifts, but shows no QRS")
