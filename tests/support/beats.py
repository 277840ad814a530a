"""ECGs built from waves of known size, independently of the simulator."""

from dataclasses import dataclass, replace

import numpy as np

from ecgscreen import LEADS, Ecg

FRONTAL = dict(zip(LEADS, (0, 60, 120, -150, -30, 90), strict=False))


@dataclass(frozen=True)
class Lobe:
    """Half a sine. Times are in ms from the QRS onset."""

    start: float
    duration: float
    amplitude: float

    @property
    def area(self):
        return 2 / np.pi * self.amplitude * self.duration

    @property
    def peak(self):
        return self.start + self.duration / 2

    def at(self, ms):
        return self.amplitude * np.sin(np.pi * ((ms - self.start) / self.duration).clip(0, 1))

    def times(self, factor):
        return replace(self, amplitude=factor * self.amplitude)


P = [Lobe(-160, 100, 120)]
QRS = [Lobe(0, 20, -150), Lobe(20, 40, 1200), Lobe(60, 30, -400)]
T = [Lobe(220, 170, 350)]
USUAL = P + QRS + T
WIDE = [Lobe(0, 160, -1800), Lobe(190, 200, 700)]


def in_all_leads(lobes, axis=50):
    """The limb leads as a vector on this axis gives them."""
    gains = {
        lead: np.cos(np.radians(axis - angle)) * (1 if lead in LEADS[:3] else np.sqrt(3) / 2)
        for lead, angle in FRONTAL.items()
    }
    return {lead: [lobe.times(gains.get(lead, 1)) for lobe in lobes] for lead in LEADS}


def built(*beats, rate_hz=500, seconds=10, noise_uv=0):
    """Each beat is its QRS onset in ms, and the lobes of each lead."""
    ms = np.arange(round(seconds * rate_hz)) * 1000 / rate_hz
    leads = np.random.default_rng(0).normal(0, noise_uv, (12, len(ms)))
    for onset, lobes in beats:
        near = np.abs(ms - onset) < 700
        for row, lead in zip(leads, LEADS, strict=True):
            row[near] += sum(lobe.at(ms[near] - onset) for lobe in lobes[lead])
    return Ecg(leads.astype(np.float32), rate_hz, "built", dict.fromkeys(LEADS, 1.0))


def regular(lobes, rr_ms=800, **settings):
    return built(*((onset, lobes) for onset in range(500, 9700, rr_ms)), **settings)
