from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy.signal import find_peaks

from ecgscreen.simulate.hospital import Hospital, simulate_visits
from ecgscreen.simulate.physiology import draw_heart
from tests.support.files import HEART, an_ecg

END = datetime(2026, 3, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("group", "rate", "qt", "fibrillation"),
    [
        ("overt", (99.4, 25.4), (353.5, 49.3), 0.106),
        ("subclinical", (87.5, 25.2), (383.6, 57.1), 0.095),
        ("not_ht", (76.7, 18.8), (394.0, 43.5), 0.046),
    ],
)
def test_hearts_have_the_papers_effect_sizes(group, rate, qt, fibrillation):
    rng = np.random.default_rng(0)
    hearts = [draw_heart(rng, group) for _ in range(5000)]
    for name, expected in ("rate_bpm", rate), ("qt_ms", qt):
        values = [getattr(heart, name) for heart in hearts]
        assert (np.mean(values), np.std(values)) == pytest.approx(expected, rel=0.04)
    assert np.mean([heart.fibrillation for heart in hearts]) == pytest.approx(
        fibrillation, abs=0.015
    )


@pytest.mark.parametrize(("rate_bpm", "axis_deg"), [(55, 0), (80, 60), (130, 90)])
def test_the_waveform_shows_the_rate_and_axis(rate_bpm, axis_deg):
    samples = an_ecg(heart=replace(HEART, rate_bpm=rate_bpm, axis_deg=axis_deg)).microvolts
    left, down = samples[0] - np.median(samples[0]), (samples[5] - np.median(samples[5])) / 0.866
    peaks, _ = find_peaks(np.hypot(left, down), height=600, distance=100)
    assert 60 * 500 / np.diff(peaks).mean() == pytest.approx(rate_bpm, rel=0.04)
    angle = np.degrees(np.arctan2(down[peaks].mean(), left[peaks].mean()))
    assert angle == pytest.approx(axis_deg, abs=10)


def test_a_seed_repeats():
    first, again, other = (next(simulate_visits(1, Hospital(7, END, seed))) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.ecg.microvolts, again.ecg.microvolts)
    assert (first.labs, first.patient) == (again.labs, again.patient)
    assert not np.array_equal(first.ecg.microvolts, other.ecg.microvolts)


def test_results_come_late_censored_and_corrected():
    rows = [row for visit in simulate_visits(400, Hospital(7, END)) for row in visit.labs]
    assert {row["status"] for row in rows} >= {"preliminary", "final", "corrected", "cancelled"}
    assert any(row["value"].startswith("<") for row in rows)
    assert any(row["reported_at"] - row["collected_at"] > timedelta(days=2) for row in rows)
    assert max(row["reported_at"] for row in rows) <= END
