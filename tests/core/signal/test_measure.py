import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ecgscreen
from benchmarks import ge_matrix, ludb
from ecgscreen import LEADS, measure
from ecgscreen.ecg import SUMMARY
from ecgscreen.formats.cart_measurements import cart_measurements
from ecgscreen.signal.measure import PARAMETERS
from tests.support.beats import QRS, USUAL, WIDE, Lobe, P, T, built, in_all_leads, regular
from tests.support.files import HEART, an_ecg, with_samples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NORMAL = in_all_leads(USUAL)
CLEAN = regular(NORMAL)
MS = np.arange(5000) * 2
EVERY_WAVE = {
    "p": Lobe(-160, 54, 160),
    "p_prime": Lobe(-106, 46, -110),
    "q": Lobe(0, 16, -220),
    "r": Lobe(16, 24, 900),
    "s": Lobe(40, 20, -600),
    "r_prime": Lobe(60, 16, 1100),
    "s_prime": Lobe(76, 14, -350),
    "t": Lobe(220, 90, -260),
    "t_prime": Lobe(310, 80, 180),
}


def intervals(measured):
    return [measured.pr_ms, measured.qrs_ms, measured.qt_ms]


def test_there_are_438_parameters():
    assert len(set(PARAMETERS)) == 438
    assert tuple(measure(CLEAN).parameters) == PARAMETERS


@pytest.mark.parametrize("axis", [-120, -45, 0, 50, 110, 170])
def test_the_global_measurements_of_a_known_beat(axis):
    parts = [in_all_leads(P, axis + 10), in_all_leads(QRS, axis), in_all_leads(T, axis - 30)]
    measured = measure(regular({lead: [w for its in parts for w in its[lead]] for lead in LEADS}))
    assert measured.rate_bpm == pytest.approx(75)
    # These waves start and end at full speed, which smoothing spreads most.
    assert intervals(measured) == pytest.approx([160, 90, 390], abs=16)
    assert measured.qtc_ms == pytest.approx(measured.qt_ms / 0.8**0.5)
    found = np.array([measured.p_axis, measured.r_axis, measured.t_axis])
    assert (found - [axis + 10, axis, axis - 30] + 180) % 360 - 180 == pytest.approx(0, abs=1)
    for name in PARAMETERS[:6]:
        assert measured.parameters[name] == getattr(measured, name)


@pytest.mark.parametrize("lead", LEADS)
def test_every_parameter_of_a_known_beat(lead):
    lobes = {name: lobe.times(1 + LEADS.index(lead) / 10) for name, lobe in EVERY_WAVE.items()}
    measured = measure(regular(NORMAL | {lead: list(lobes.values())}))
    beat = measured.waves[0]
    # Peak times count from the P onset, the QRS onset, and an eighth of a cycle after the J point.
    starts = {"p": beat.p_onset_ms, "t": beat.qrs_end_ms + 100}
    expected = {"st_j": 0, "st_extreme": 0}
    for name, lobe in lobes.items():
        sign = 1 if name[0] in starts else np.sign(lobe.amplitude)
        expected |= {
            f"{name}_amplitude": sign * lobe.amplitude,
            f"{name}_duration": lobe.duration,
            f"{name}_area": sign * lobe.area,
            f"{name}_peak_time": 500 + lobe.peak - starts.get(name[0], beat.qrs_onset_ms),
        }
    for name, waves in ("full_p_area", "p"), ("qrs_area", "qrs"), ("full_t_area", "t"):
        expected[name] = sum(lobe.area for wave, lobe in lobes.items() if wave[0] in waves)
    expected["max_r_amplitude"] = lobes["r_prime"].amplitude
    expected["max_s_amplitude"] = -lobes["s"].amplitude
    names = [name for name in PARAMETERS if name.startswith(f"{lead}_")]
    assert len(names) == 36
    for name in names:
        tolerance = {"abs": 4} if name.endswith(("duration", "time")) else {"rel": 0.04, "abs": 1}
        wanted = expected[name.removeprefix(f"{lead}_")]
        assert measured.parameters[name] == pytest.approx(wanted, **tolerance), name


@pytest.mark.parametrize("sign", [1, -1])
def test_st_levels(sign):
    shift = Lobe(30, 340, 200 * sign)
    measured = measure(regular(NORMAL | {"V2": [*USUAL, shift]}))
    j = measured.waves[0].qrs_end_ms - 500
    found = [measured.parameters[f"V2_st_{name}"] for name in ("j", "extreme")]
    assert found == pytest.approx(shift.at(np.array([j, j + 100])), abs=5)


def test_an_absent_wave_has_no_size_and_no_time():
    found = measure(regular(NORMAL | {"V1": [*P, Lobe(0, 90, -900), *T]})).parameters
    assert [found[f"V1_{n}"] for n in ("r_area", "r_duration", "max_r_amplitude")] == [0, 0, 0]
    assert found["V1_r_peak_time"] is None
    assert found["V1_q_amplitude"] == found["V1_max_s_amplitude"] == pytest.approx(900, rel=0.02)


def test_fibrillation_has_no_p_wave():
    measured = measure(an_ecg(heart=replace(HEART, fibrillation=True)))
    missing = {name for name, value in measured.parameters.items() if value is None}
    assert missing >= {"pr_ms", "p_axis", "II_p_amplitude", "V1_p_prime_area", "V6_full_p_area"}
    assert measured.qrs_ms == pytest.approx(HEART.qrs_ms, abs=8)


def test_p_waves_that_do_not_conduct_give_no_pr():
    atria = [(onset, in_all_leads(P)) for onset in range(300, 10_000, 710)]
    ventricles = [(onset, in_all_leads(QRS + T)) for onset in range(500, 9700, 1500)]
    measured = measure(built(*atria, *ventricles))
    assert (measured.rate_bpm, measured.pr_ms) == (pytest.approx(40), None)


@pytest.mark.parametrize("pattern", ["NNNVNNNNVNNN", "NVNVNVNVNVNV", "VNVNVNVNVNV", "NNVVNNNNNNVN"])
def test_ectopic_beats_count_for_the_rate_and_stay_out_of_the_median(pattern):
    ectopic = in_all_leads(WIDE, -70)
    beats = [
        (600 + 800 * n - 280 * (kind == "V"), ectopic if kind == "V" else NORMAL)
        for n, kind in enumerate(pattern)
    ]
    measured = measure(built(*beats, noise_uv=3))
    assert "".join("N" if beat.dominant else "V" for beat in measured.waves) == pattern
    assert measured.rate_bpm == pytest.approx(75, abs=3)
    assert intervals(measured) == pytest.approx(intervals(measure(CLEAN)), abs=8)
    assert measured.parameters["V4_max_r_amplitude"] == pytest.approx(1200, rel=0.02)


@pytest.mark.parametrize("rr_ms", [260, 400, 1000, 2400])
def test_slow_and_fast_rates(rr_ms):
    lobes = in_all_leads([*QRS, Lobe(120, min(0.3 * rr_ms, 250), 500)])
    assert measure(regular(lobes, rr_ms)).rate_bpm == pytest.approx(60_000 / rr_ms)


def test_a_wide_qrs_and_a_tall_t_are_one_beat():
    measured = measure(regular(in_all_leads([*P, Lobe(0, 160, -1800), Lobe(220, 220, 1000)])))
    assert (measured.rate_bpm, measured.qrs_ms) == (pytest.approx(75), pytest.approx(160, abs=12))


def test_pacing_spikes_are_noticed_and_not_measured():
    unpaced = regular(in_all_leads(WIDE, -70), noise_uv=3)
    spikes = 4000 * (MS % 800 == 496)
    measured = measure(with_samples(unpaced, unpaced.microvolts + spikes))
    assert (measured.paced, measure(unpaced).paced) == (True, False)
    assert measured.qrs_ms == pytest.approx(measure(unpaced).qrs_ms, abs=12)
    assert measured.parameters["V4_max_r_amplitude"] < 50


DISTURBANCES = {
    "offset and drift": -15_000 + 0.8 * MS,
    "breathing": 300 * np.sin(2 * np.pi * 0.2 * MS / 1000),
    "50 Hz": 30 * np.sin(2 * np.pi * 50.1 * MS / 1000),
    "60 Hz": 30 * np.sin(2 * np.pi * 60.1 * MS / 1000),
    "muscle": np.random.default_rng(1).normal(0, 25, (12, 5000)),
    "a jump in one lead": np.outer(np.arange(12) == 8, 4000 * (MS > 4900)),
    "a gap": np.where(abs(MS - 4900) < 50, np.nan, 0),
}


@pytest.mark.parametrize("kind", DISTURBANCES)
def test_disturbances(kind):
    measured = measure(with_samples(CLEAN, CLEAN.microvolts + DISTURBANCES[kind]))
    assert (len(measured.waves), measured.paced) == (12, False)
    assert intervals(measured) == pytest.approx(intervals(measure(CLEAN)), abs=8)
    assert measured.parameters["V5_t_amplitude"] == pytest.approx(350, abs=25)


@pytest.mark.parametrize(("rate_hz", "seconds"), [(240, 10), (250, 10), (1000, 30), (500, 2.5)])
def test_other_sample_rates_and_lengths(rate_hz, seconds):
    measured = measure(regular(NORMAL, rate_hz=rate_hz, seconds=seconds))
    assert measured.rate_bpm == pytest.approx(75, abs=0.1)
    assert intervals(measured) == pytest.approx(intervals(measure(CLEAN)), abs=6)
    assert measured.waves[1].qrs_onset_ms == pytest.approx(1300, abs=10)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros((12, 5000)),
        np.full((12, 5000), np.nan),
        np.random.default_rng(0).normal(0, 200, (12, 5000)),
        CLEAN.microvolts[:, :600],
        CLEAN.microvolts[:, :1],
    ],
    ids=["flat", "missing", "noise", "one beat", "one sample"],
)
def test_without_beats_everything_is_missing(samples):
    measured = measure(with_samples(CLEAN, samples))
    assert {*measured.parameters.values(), *(getattr(measured, n) for n in SUMMARY)} == {None}
    assert measured.waves == ()


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_dead_lead_is_missing_and_the_others_are_measured(value):
    samples = CLEAN.microvolts.copy()
    samples[LEADS.index("V3")] = value
    found = measure(with_samples(CLEAN, samples)).parameters
    assert {value for name, value in found.items() if name.startswith("V3_")} == {None}
    assert found["V4_max_r_amplitude"] == pytest.approx(1200, rel=0.01)


LOBES = st.builds(Lobe, st.integers(-300, 500), st.integers(2, 300), st.integers(-5000, 5000))


@settings(max_examples=150)
@given(
    st.lists(st.lists(LOBES, min_size=1, max_size=4), min_size=1, max_size=2),
    st.lists(st.integers(-100, 10_000), max_size=25),
    st.sampled_from([1, 3, 10]),
    st.sampled_from([0, 5, 300]),
)
def test_any_signal_gives_ordered_waves_and_finite_numbers(shapes, onsets, seconds, noise_uv):
    beats = [(at, in_all_leads(shapes[at % len(shapes)])) for at in onsets]
    measured = measure(built(*beats, seconds=seconds, noise_uv=noise_uv))
    json.dumps(measured.parameters, allow_nan=False)
    for beat in measured.waves:
        marks = [beat.p_onset_ms, beat.p_end_ms, beat.qrs_onset_ms, beat.qrs_end_ms, beat.t_end_ms]
        known = [mark for mark in marks if mark is not None]
        assert known == sorted(known)
    assert all(value is None or value > 0 for value in [measured.rate_bpm, *intervals(measured)])


def test_ludb_within_the_limits_on_the_held_out_half(shared):
    headers = ludb.halves(shared / "data/ludb")["held-out"]
    found = ludb.accuracy([(ludb.in_microvolts(each), ludb.reference(each)) for each in headers])
    assert min(found.sensitivity, found.precision) >= 0.995
    for name, (mean, sd) in {"pr_ms": (10, 10), "qrs_ms": (10, 10), "qt_ms": (25, 30)}.items():
        error = found.errors[name]
        assert abs(error.mean) <= mean, error
        assert error.sd <= sd, error
        assert error.missed <= ludb.LEFT_OUT * error.records, error


def test_amplitudes_agree_with_ges_matrix(vendor_files):
    files = sorted(vendor_files.glob("muse/v9*.xml"))
    assert len(files) == 3
    for file in files:
        assert min(ge_matrix.correlations([file]).values()) >= 0.95


def test_real_fibrillation_has_no_pr_and_real_sinus_rhythm_has_one(shared):
    folder = shared / "data/chapman-shaoxing"
    rows = pd.read_csv(folder / "labels.csv")[:250]
    has_pr = pd.Series(measure(ecgscreen.read(folder / name)).pr_ms for name in rows.record).notna()
    assert has_pr[rows.diagnoses.str.startswith("AFIB")].mean() <= 0.03
    assert has_pr[rows.diagnoses.str.match("S[BRT]\\b")].mean() >= 0.97


def test_the_carts_own_measurements_are_read(vendor_files):
    described = json.loads((vendor_files / "manifest.json").read_text())
    for entry in (each for each in described if "mfer" not in each["file"]):
        file = vendor_files / entry["file"]
        expected = (entry.get("vendor_measurements") or dict.fromkeys(SUMMARY)).values()
        assert list(cart_measurements(file, ecgscreen.read(file)).values()) == list(expected), file
