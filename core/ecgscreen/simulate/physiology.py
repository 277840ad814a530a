"""Draws the features of a heart from the effect sizes of Lin et al. 2024."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Thyroid = Literal["overt", "subclinical", "not_ht"]
Spread = tuple[float, float]  # mean, SD


@dataclass(frozen=True)
class Group:
    patients: int
    rate_bpm: Spread
    pr_ms: Spread
    qrs_ms: Spread
    qt_ms: Spread
    axis_deg: Spread
    fibrillation: float
    high_voltage: float


GROUPS: dict[Thyroid, Group] = {
    "overt": Group(
        568, (99.4, 25.4), (149.3, 27.1), (89.1, 15.7), (353.5, 49.3), (51.1, 35.0), 0.106, 0.264
    ),
    "subclinical": Group(
        852, (87.5, 25.2), (159.0, 35.5), (96.5, 20.8), (383.6, 57.1), (39.7, 48.6), 0.095, 0.153
    ),
    "not_ht": Group(
        25_012, (76.7, 18.8), (161.4, 31.8), (94.9, 17.3), (394.0, 43.5), (43.1, 43.8), 0.046, 0.142
    ),
}


@dataclass(frozen=True)
class Heart:
    rate_bpm: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    axis_deg: float
    fibrillation: bool
    high_voltage: bool
    rr_variability: float
    tremor_uv: float


def draw_thyroid(rng: np.random.Generator, ht_share: float | None = None) -> Thyroid:
    """Without `ht_share`, in the paper's proportions."""
    sizes = np.array([group.patients for group in GROUPS.values()], float)
    if ht_share is not None:
        sizes = np.append(ht_share * sizes[:2] / sizes[:2].sum(), 1 - ht_share)
    return list(GROUPS)[rng.choice(len(sizes), p=sizes / sizes.sum())]


def _log_normal(spread: Spread, z: float) -> float:
    """Has the given mean and SD and, unlike a normal draw, is never negative."""
    mean, sd = spread
    variance = np.log1p((sd / mean) ** 2)
    return float(mean * np.exp(np.sqrt(variance) * z - variance / 2))


def draw_heart(rng: np.random.Generator, thyroid: Thyroid, prodromal_pd: bool = False) -> Heart:
    group = GROUPS[thyroid]
    rate, pr, qrs, qt = rng.standard_normal(4)
    return Heart(
        rate_bpm=_log_normal(group.rate_bpm, rate),
        pr_ms=_log_normal(group.pr_ms, pr),
        qrs_ms=_log_normal(group.qrs_ms, qrs),
        qt_ms=_log_normal(group.qt_ms, -0.8 * rate + 0.6 * qt),  # QT shortens as the rate rises.
        axis_deg=rng.normal(*group.axis_deg),
        fibrillation=rng.random() < group.fibrillation,
        high_voltage=rng.random() < group.high_voltage,
        # The PD paper gives no effect sizes. These two are invented, for the demo to learn.
        rr_variability=rng.uniform(0.002, 0.02) if prodromal_pd else rng.uniform(0.01, 0.06),
        tremor_uv=rng.uniform(20, 90) if prodromal_pd else rng.uniform(0, 25),
    )
