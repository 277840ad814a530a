"""Ten seconds of 12-lead ECG from a moving dipole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgscreen.ecg import INDEPENDENT_ROWS, LEADS, Ecg
from ecgscreen.formats.leads import Channel, assemble
from ecgscreen.signal.normalise import RATE_HZ, SAMPLES, SECONDS
from ecgscreen.simulate.physiology import Heart

STEP_UV = 5.0
CART_LEADS = [LEADS[row] for row in INDEPENDENT_ROWS]

Floats = NDArray[np.float64]

_SECONDS = np.arange(SAMPLES) / RATE_HZ
# What I, II and V1 to V6 see of the dipole's leftward, downward and forward parts.
_LEAD_VECTORS = np.array(
    [
        [1.0, 0.0, 0.0],
        [0.5, 0.866, 0.0],
        [-0.5, 0.0, 1.0],
        [-0.1, 0.1, 1.7],
        [0.6, 0.2, 1.4],
        [1.2, 0.3, 0.8],
        [1.3, 0.3, 0.2],
        [1.1, 0.3, -0.2],
    ]
)


def simulate_ecg(rng: np.random.Generator, heart: Heart, **header: Any) -> Ecg:
    """`header` holds the optional fields of Ecg."""
    electrodes = _LEAD_VECTORS.copy()
    electrodes[2:] += rng.normal(0, 0.12, (6, 3))
    signal = electrodes @ _dipole(rng, heart) + _artefacts(rng, heart)
    counts = np.rint(signal / STEP_UV)
    channels = [Channel(lead, row, STEP_UV) for lead, row in zip(CART_LEADS, counts, strict=True)]
    return assemble(channels, RATE_HZ, "simulated", **header)


def _qrs_onsets_s(rng: np.random.Generator, heart: Heart) -> Floats:
    mean_rr = 60 / heart.rate_bpm
    spread = 0.2 if heart.fibrillation else heart.rr_variability
    intervals = mean_rr * rng.normal(1, spread, int((SECONDS + 6) / mean_rr)).clip(0.55, 1.6)
    return np.asarray(intervals.cumsum() - 2 - mean_rr * rng.random())


def _bumps(starts_s: Floats, duration_s: float) -> Floats:
    """A smooth bump from each start, so that every wave begins and ends where it should."""
    latest = (np.searchsorted(starts_s, _SECONDS, "right") - 1).clip(0)
    phase = ((_SECONDS - starts_s[latest]) / duration_s).clip(0, 1)
    return np.asarray(np.sin(np.pi * phase) ** 2)


def _towards(axis_deg: float, forward: float) -> Floats:
    return np.array([np.cos(np.radians(axis_deg)), np.sin(np.radians(axis_deg)), forward])


def _dipole(rng: np.random.Generator, heart: Heart) -> Floats:
    onsets = _qrs_onsets_s(rng, heart)
    pr, qrs, qt = heart.pr_ms / 1000, heart.qrs_ms / 1000, heart.qt_ms / 1000
    r_uv = rng.lognormal(np.log(1000), 0.2) * (1.9 if heart.high_voltage else 1)
    t_duration = max(0.55 * (qt - qrs), 0.06)
    atrial = _bumps(onsets - pr, min(0.1, 0.8 * pr))
    if heart.fibrillation:
        wobble = rng.normal(0, 0.04, SAMPLES).cumsum()
        atrial = 0.3 * np.sin(2 * np.pi * rng.uniform(5, 8) * _SECONDS + wobble)
    waves = [
        (rng.uniform(80, 160) * _towards(rng.normal(55, 15), 0.2), atrial),
        (0.12 * r_uv * _towards(heart.axis_deg + 180, 1.5), _bumps(onsets, 0.35 * qrs)),
        (r_uv * _towards(heart.axis_deg, -0.1), _bumps(onsets + 0.15 * qrs, 0.6 * qrs)),
        (
            0.2 * r_uv * _towards(heart.axis_deg + 180, -3.5),
            _bumps(onsets + 0.45 * qrs, 0.55 * qrs),
        ),
        (
            rng.uniform(150, 400) * _towards(rng.normal(45, 25), 0.6),
            _bumps(onsets + qt - t_duration, t_duration),
        ),
    ]
    directions, shapes = zip(*waves, strict=True)
    return np.asarray(np.transpose(directions) @ shapes)


def _artefacts(rng: np.random.Generator, heart: Heart) -> Floats:
    def sines(amplitude_uv: Floats, hz: float) -> Floats:
        phases = rng.uniform(0, 2 * np.pi, (len(CART_LEADS), 1))
        return amplitude_uv[:, None] * np.sin(2 * np.pi * hz * _SECONDS + phases)

    limbs = np.array([1, 1, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2])
    breathing = sines(rng.exponential(40, len(CART_LEADS)), rng.uniform(0.1, 0.4))
    tremor = sines(heart.tremor_uv * limbs, rng.uniform(4, 6))
    muscle = rng.normal(0, rng.uniform(2, 10), (len(CART_LEADS), SAMPLES))
    return breathing + tremor + muscle + rng.normal(0, 40, (len(CART_LEADS), 1))
