"""Fits a paper's baselines on the cohort that a network is judged on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import pandas as pd
from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen_training.baselines.boosting import FOLDS, NETWORK, Baseline, boosted
from ecgscreen_training.baselines.ht_features import characteristics, ecg_features
from ecgscreen_training.baselines.pd_features import engineered_features
from ecgscreen_training.cohort.splits import TRAINING, VALIDATION
from ecgscreen_training.cohort.stored import Cohort

COMBINED = f"{NETWORK} and patient characteristics"


@dataclass
class Baselines:
    fitted: dict[str, Baseline] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _enough(labels: pd.Series) -> bool:
    return bool(min(labels.sum(), (~labels).sum()) >= FOLDS)


def fit_baselines(
    cohort: Cohort,
    archive: Archive,
    judged: pd.DataFrame,
    network: Callable[[Collection[str]], pd.Series],
) -> Baselines:
    """`judged` has the network's `score`, and `network` gives those of other ECGs."""
    rows, found = cohort.rows, Baselines()
    training, validation = rows.split == TRAINING, rows.split == VALIDATION
    if not _enough(rows.label[training]):
        found.notes.append(
            f"There are no baselines: they need {FOLDS} training ECGs of each class."
        )
        return found
    # No patient who is judged may choose a baseline's number of trees.
    apart = _enough(rows.label[validation]) and VALIDATION not in set(judged.split)
    is_ht = cohort.manifest.model == "ht"
    if is_ht:
        traits = characteristics(rows)
        families = {"ECG features": ecg_features(rows, archive), "patient characteristics": traits}
    else:
        families = engineered_features(rows, archive)
    together = "ECG features and patient characteristics" if is_ht else "all engineered features"
    families[together] = pd.concat(families.values(), axis=1)
    for name, features in tqdm(families.items(), "Fitting baselines", unit="model", delay=2):
        found.fitted[name] = boosted(features, rows.label, training, validation if apart else None)
    if is_ht and apart:
        # On its own training ECGs the network is too sure, and the trees would learn to trust it.
        ecg_ids = rows.ecg_id[validation]
        scores = pd.concat([ecg_ids.map(network(list(ecg_ids))), judged.score])
        combined = traits.assign(**{NETWORK: scores})
        found.fitted[COMBINED] = boosted(combined, rows.label, validation, None)
    elif is_ht:
        found.notes.append(f"A baseline of the {COMBINED} needs both a validation and a test set.")
    return found
