"""The engineered features that Karabayir et al. 2023 name."""

import numpy as np
import pandas as pd

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import LEADS, Samples
from ecgscreen_training.baselines.pd_descriptors import PATTERN_LENGTHS, STATISTICS, Described
from ecgscreen_training.cohort.splits import TRAINING
from ecgscreen_training.cohort.waveforms import derived


def pattern_distance(own: Samples, reference: Samples) -> Samples:
    """Between the chances of the next symbol, weighted by how often the ECG has each pattern."""
    expected = (reference + 1) / (reference + 1).sum(-1, keepdims=True)
    surprise = np.abs(own - own.sum(-1, keepdims=True) * expected)
    return np.asarray(surprise.sum((-2, -1)) / own.sum((-2, -1)))


def engineered_features(rows: pd.DataFrame, archive: Archive) -> dict[str, pd.DataFrame]:
    """By family."""
    found = derived(archive, list(rows.ecg_id), Described.of, "Describing")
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


def _distances(rows: pd.DataFrame, ecgs: list[Described]) -> pd.DataFrame:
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
