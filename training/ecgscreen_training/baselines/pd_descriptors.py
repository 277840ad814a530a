"""What the PD baselines take from one ECG. The settings are ours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ecgscreen.ecg import Samples
from ecgscreen.signal.normalise import RATE_HZ

STATISTICS = (
    *("minimum", "lower quartile", "median", "upper quartile", "maximum"),
    *("mean", "SD", "skewness", "kurtosis"),
)
ENTROPY_HZ, TOLERANCE_SD = 125, 0.2
SYMBOL_HZ, SYMBOLS, PATTERN_LENGTHS = 25, 4, (1, 2, 3)


def descriptive_statistics(leads: Samples) -> Samples:
    """Leads × STATISTICS."""
    mean, sd = leads.mean(1), leads.std(1)
    scaled = (leads - mean[:, None]) / np.maximum(sd[:, None], 1e-6)
    squares = scaled * scaled
    shape = (squares * scaled).mean(1), (squares * squares).mean(1) - 3
    return np.column_stack([*np.quantile(leads, np.linspace(0, 1, 5), axis=1), mean, sd, *shape])


def sample_entropy(lead: Samples) -> float:
    """How seldom two stretches that match for two samples match for a third, as a logarithm."""
    order = np.argsort(lead)
    tolerance, ranked, rank = TOLERANCE_SD * lead.std(), lead[order], np.argsort(order)
    # The samples near one are a range of ranks.
    low = np.searchsorted(ranked, ranked - tolerance)[rank]
    high = np.searchsorted(ranked, ranked + tolerance, "right")[rank]
    stretches = np.arange(len(lead) - 2)
    word, bit = stretches >> 6, np.uint64(1) << (stretches & 63).astype(np.uint64)

    def near(place: int) -> NDArray[np.uint64]:
        """For each stretch, a bit for each one that matches it in this place."""
        at = slice(place, place + len(stretches))
        below = np.zeros((len(lead) + 1, len(lead) // 64 + 1), np.uint64)
        below[rank[at] + 1, word] = bit
        below.cumsum(axis=0, out=below)  # Row n has the stretches whose rank is under n.
        return np.asarray(below.take(high[at], axis=0) - below.take(low[at], axis=0))

    two = near(0) & near(1)
    twos, threes = (int(np.bitwise_count(each).sum()) - len(two) for each in (two, two & near(2)))
    return float(np.log(twos / threes)) if threes else np.nan


def transitions(leads: Samples, length: int) -> Samples:
    """Leads × patterns × symbols: how often each pattern of quartiles led to each quartile."""
    edges = np.quantile(leads, np.arange(1, SYMBOLS) / SYMBOLS, axis=1)
    symbols = (leads > edges[..., None]).sum(0)
    words = sliding_window_view(symbols, length + 1, 1) @ SYMBOLS ** np.arange(length, -1, -1)
    counts = [np.bincount(each, minlength=SYMBOLS ** (length + 1)) for each in words]
    return np.array(counts, np.float32).reshape(len(leads), -1, SYMBOLS)


def _at(leads: Samples, hz: int) -> Samples:
    return np.asarray(leads.reshape(len(leads), -1, RATE_HZ // hz).mean(2))


@dataclass(frozen=True)
class Described:
    statistics: Samples
    entropy: list[float]
    transitions: dict[int, Samples]

    @classmethod
    def of(cls, microvolts: Samples) -> Self:
        leads = microvolts[:, RATE_HZ:]  # The network too drops the first second.
        return cls(
            descriptive_statistics(leads[:, ::2]),
            list(map(sample_entropy, _at(leads, ENTROPY_HZ))),
            {length: transitions(_at(leads, SYMBOL_HZ), length) for length in PATTERN_LENGTHS},
        )
