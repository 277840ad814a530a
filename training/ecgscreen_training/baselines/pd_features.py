"""The engineered features that Karabayir et al. 2023 name. The settings are ours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import LEADS, Samples
from ecgscreen.signal.normalise import RATE_HZ
from ecgscreen_training.cohort.splits import TRAINING
from ecgscreen_training.cohort.waveforms import derived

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
    tolerance, rank = TOLERANCE_SD * lead.std(), np.argsort(order).astype(np.uint16)
    # The samples near one are a range of ranks, and 16-bit ranks compare several times as fast.
    low = np.searchsorted(lead[order], lead - tolerance).astype(np.uint16)
    high = np.searchsorted(lead[order], lead + tolerance, "right").astype(np.uint16)
    near = rank - low[:, None] < (high - low)[:, None]
    two = near[:-2, :-2] & near[1:-1, 1:-1]
    twos, threes = (np.count_nonzero(each) - len(two) for each in (two, two & near[2:, 2:]))
    return float(np.log(twos / threes)) if threes else np.nan


def transitions(leads: Samples, length: int) -> Samples:
    """Leads × patterns × symbols: how often each pattern of quartiles led to each quartile."""
    edges = np.quantile(leads, np.arange(1, SYMBOLS) / SYMBOLS, axis=1)
    symbols = (leads > edges[..., None]).sum(0)
    words = sliding_window_view(symbols, length + 1, 1) @ SYMBOLS ** np.arange(length, -1, -1)
    counts = [np.bincount(each, minlength=SYMBOLS ** (length + 1)) for each in words]
    return np.array(counts, np.float32).reshape(len(leads), -1, SYMBOLS)


def pattern_distance(own: Samples, reference: Samples) -> Samples:
    """Between the chances of the next symbol, weighted by how often the ECG has each pattern."""
    expected = (reference + 1) / (reference + 1).sum(-1, keepdims=True)
    surprise = np.abs(own - own.sum(-1, keepdims=True) * expected)
    return np.asarray(surprise.sum((-2, -1)) / own.sum((-2, -1)))


def _at(leads: Samples, hz: int) -> Samples:
    return np.asarray(leads.reshape(len(leads), -1, RATE_HZ // hz).mean(2))


@dataclass(frozen=True)
class _Described:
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


def engineered_features(rows: pd.DataFrame, archive: Archive) -> dict[str, pd.DataFrame]:
    """By family."""
    found = derived(archive, list(rows.ecg_id), _Described.of, "Describing")
    ecgs = [found[each] for each in rows.ecg_id]
    statistics = [f"{lead} {name}" for lead in LEADS for name in STATISTICS]
    entropies = [f"{lead} sample entropy" for lead in LEADS]
    return {
        "descriptive statistics": pd.DataFrame(
            np.array([each.statistics.ravel() for each in ecgs]), rows.index, statistics
        ),
        "sample entropy": pd.DataFrame([each.entropy for each in ecgs], rows.index, entropies),
        "symbolic patterns": _distances(rows, ecgs),
    }


def _distances(rows: pd.DataFrame, ecgs: list[_Described]) -> pd.DataFrame:
    """From the training cases and controls, apart from the patient's own ECGs."""
    columns = {}
    for length in PATTERN_LENGTHS:
        counts = np.array([each.transitions[length] for each in ecgs])
        for name, label in ("cases", True), ("controls", False):
            members = ((rows.split == TRAINING) & (rows.label == label)).to_numpy()
            pooled, distances = counts[members].sum(0), np.zeros((len(rows), len(LEADS)))
            for its in rows.groupby("patient").indices.values():
                others = pooled - counts[its[members[its]]].sum(0)
                distances[its] = pattern_distance(counts[its], others)
            for lead, column in zip(LEADS, distances.T, strict=True):
                columns[f"{lead} patterns of {length}, from {name}"] = column
    return pd.DataFrame(columns, rows.index)
