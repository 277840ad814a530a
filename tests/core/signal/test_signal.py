from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly

import ecgscreen
from benchmarks.measuring import with_arms_swapped
from ecgscreen.errors import InputError
from ecgscreen.signal.normalise import normalise
from ecgscreen.signal.quality import check_quality
from tests.support.files import HEART, an_ecg, with_samples

ECG = an_ecg()
SECONDS = np.arange(5000) / 500
V3 = 8


def verdict(ecg):
    try:
        check_quality(ecg)
    except InputError as error:
        return error.reason, error.lead
    return "ok", None


def changed(rows, columns, values):
    samples = ECG.microvolts.copy()
    samples[rows, columns] = values
    return samples


def three_by_four(filler):
    samples = np.full_like(ECG.microvolts, filler)
    for column in range(4):
        part = np.s_[3 * column : 3 * column + 3, 1250 * column : 1250 * (column + 1)]
        samples[part] = ECG.microvolts[part]
    samples[1] = ECG.microvolts[1]
    return samples


ALL = np.s_[:]
NOISE = np.random.default_rng(0).normal(0, 1, 5000)
CASES = {
    "9.9 s": (ECG.microvolts[:, :4950], "ok", None),
    "under 9.9 s": (ECG.microvolts[:, :4949], "too_short", None),
    "a median beat": (ECG.microvolts[:, :600], "too_short", None),
    "huge offset and drift": (
        changed(V3, ALL, ECG.microvolts[V3] - 17e3 + 1200 * SECONDS),
        "ok",
        None,
    ),
    "some noise": (changed(V3, ALL, ECG.microvolts[V3] + 30 * NOISE), "ok", None),
    "pulse after 10 s": (np.c_[ECG.microvolts, np.full((12, 100), 1000)], "ok", None),
    "pulse inside": (changed(ALL, np.s_[4850:4950], 1000), "calibration_pulse", None),
    "one missing sample": (changed(V3, 7, np.nan), "gap", "V3"),
    "one lead drops out": (changed(V3, np.s_[1000:1600], 0), "gap", "V3"),
    "padded to 10 s": (changed(ALL, np.s_[4800:], 0), "gap", None),
    "flat": (changed(V3, ALL, 300), "flat_lead", "V3"),
    "nearly flat": (changed(V3, ALL, 2 * NOISE), "flat_lead", "V3"),
    "all zero": (0 * ECG.microvolts, "flat_lead", "I"),
    "clipped peaks": (
        changed(V3, ALL, (4 * ECG.microvolts[V3]).clip(-1500, 1500)),
        "saturated",
        "V3",
    ),
    "at the rail": (changed(V3, np.s_[2000:2300], 10_000), "saturated", "V3"),
    "white noise": (changed(V3, ALL, ECG.microvolts[V3] + 300 * NOISE), "noise", "V3"),
    "noise only": (changed(V3, ALL, 40 * NOISE), "noise", "V3"),
    "mains": (changed(V3, ALL, ECG.microvolts[V3] + 500 * np.sin(314.16 * SECONDS)), "noise", "V3"),
    "3 x 4, zeros between": (three_by_four(0), "leads_in_turn", None),
    "3 x 4, padding between": (three_by_four(np.nan), "leads_in_turn", None),
}


@pytest.mark.parametrize("case", CASES)
def test_gate(case):
    samples, *expected = CASES[case]
    assert verdict(with_samples(ECG, samples)) == tuple(expected)


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 10, 1e3])
def test_a_wrong_unit(factor):
    assert verdict(with_samples(ECG, ECG.microvolts * factor))[0] == "amplitude"


@pytest.mark.parametrize("rate_bpm", [30, 60, 180])
def test_slow_and_fast_hearts_pass(rate_bpm):
    assert verdict(an_ecg(heart=replace(HEART, rate_bpm=rate_bpm, qt_ms=280))) == ("ok", None)


def test_passes_97_percent_of_real_ecgs_and_stops_most_with_swapped_arms(shared):
    together = Counter()
    for cohort in ("chapman-shaoxing/records", "mimic-iv-demo/ecg", "ludb"):
        verdicts, swapped = Counter(), Counter()
        for ecg in map(ecgscreen.read, (shared / "data" / cohort).rglob("*.hea")):
            verdicts[reason := verdict(ecg)[0]] += 1
            if reason == "ok":
                swapped[verdict(with_arms_swapped(ecg))[0]] += 1
        # Five of the MIMIC ECGs look truly swapped, by a model's reading.
        assert verdicts["swapped_electrodes"] <= (5 if "mimic" in cohort else 0)
        assert verdicts["ok"] + verdicts["swapped_electrodes"] >= 0.97 * verdicts.total() > 100
        assert swapped["swapped_electrodes"] >= 0.7 * swapped.total(), swapped
        together += verdicts
    assert together["ok"] >= 0.97 * together.total(), together


@pytest.mark.parametrize("rate", [250, 500, 1000])
def test_swapped_arms(rate):
    ecg = with_samples(ECG, resample_poly(ECG.microvolts, rate, 500, axis=1), rate)
    assert verdict(ecg) == ("ok", None)
    assert verdict(with_arms_swapped(ecg)) == ("swapped_electrodes", "I")


@pytest.mark.parametrize("axis", range(-180, 180, 20))
def test_no_axis_of_the_heart_is_taken_for_swapped_arms(axis):
    for seed in range(5):
        assert verdict(an_ecg(seed, replace(HEART, axis_deg=axis)))[0] != "swapped_electrodes"


def tone(hz, rate, seconds=10):
    return np.tile(1000 * np.sin(2 * np.pi * hz * np.arange(seconds * rate) / rate), (12, 1))


@pytest.mark.parametrize("rate", [240, 250, 257, 1000])
def test_resampling_keeps_the_signal_and_its_offset(rate):
    result = normalise(with_samples(ECG, tone(10, rate, 12) - 15_000, rate))
    assert result.dtype == np.float32
    np.testing.assert_allclose(result[:, 25:-25], tone(10, 500)[:, 25:-25] - 15_000, atol=5)


def test_resampling_does_not_alias():
    assert np.abs(normalise(with_samples(ECG, tone(400, 1000), 1000))[:, 25:-25]).max() < 10


def test_500_hz_is_only_cut_or_padded():
    longer = with_samples(ECG, np.c_[ECG.microvolts, ECG.microvolts])
    np.testing.assert_array_equal(normalise(longer), ECG.microvolts)
    padded = normalise(with_samples(ECG, ECG.microvolts[:, :4998]))
    np.testing.assert_array_equal(padded, ECG.microvolts[:, [*range(4998), 4997, 4997]])


def test_a_lead_that_drifts_without_beats_is_flat():
    ecg = an_ecg()
    ecg.microvolts[1] = np.linspace(0, 2000, 5000) + np.random.default_rng(0).normal(0, 2, 5000)
    with pytest.raises(InputError, match="Lead II is flat"):
        check_quality(ecg)
