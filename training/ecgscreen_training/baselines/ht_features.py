"""The ECG features and patient characteristics of Lin et al. 2024."""

import warnings

import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import SUMMARY
from ecgscreen_training.baselines.statements import PATTERNS, patterns_in
from ecgscreen_training.cohort.codes import COMORBIDITIES
from ecgscreen_training.cohort.findings import summary_of
from ecgscreen_training.cohort.splits import TRAINING
from ecgscreen_training.cohort.waveforms import derived


def ecg_features(rows: pd.DataFrame, archive: Archive) -> pd.DataFrame:
    """The patterns are missing for an ECG without codes, which is not to say absent."""
    found = derived(archive, list(rows.ecg_id), summary_of, "Measuring")
    measured = pd.DataFrame([found[each] for each in rows.ecg_id], rows.index, SUMMARY, float)
    imputer = IterativeImputer(keep_empty_features=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        measured[:] = imputer.fit(measured[rows.split == TRAINING]).transform(measured)
    stored = archive.read("statements", ["patient_key", "ecg_id", "codes"], set(rows.patient))
    codes = dict(zip(stored["ecg_id"].to_pylist(), stored["codes"].to_pylist(), strict=True))
    patterns = [patterns_in(codes[each]) if each in codes else {} for each in rows.ecg_id]
    return measured.join(pd.DataFrame(patterns, rows.index, list(PATTERNS)).astype(float))


def characteristics(rows: pd.DataFrame) -> pd.DataFrame:
    """Only what was known before the ECG: an undated history may be what the ECG led to."""
    found = pd.DataFrame({"age": rows.age, "male": rows.sex.map({"female": 0, "male": 1})})
    if "history" in rows:
        found["history of HT"] = rows.history == "yes"
    if "comorbidities" in rows:
        for name in COMORBIDITIES:
            found[f"history of {name}"] = [name in listed for listed in rows.comorbidities]
    return found.astype(float).assign(**{"care setting": rows.care_setting.astype("category")})
