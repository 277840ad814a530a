"""The kinds of case and the subgroups that an evaluation looks at."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ecgscreen_training.cohort.candidates import UNKNOWN

SMALL_GROUP = 20
"""With fewer cases or controls, the interval of an AUC is wider than about 0.25."""
MAX_LEVELS = 20
AGE_BANDS = {"under 40": 40, "40 to 59": 60, "60 to 74": 75, "75 and over": np.inf}
CATEGORIES = ("sex", "race", "care_setting", "history", "site")


def kinds_of_case(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each with all the controls."""
    kinds: dict[str, pd.Series] = {}
    if "thyroid" in rows:
        kinds |= {name: rows.thyroid == name for name in ("overt", "subclinical")}
    if "severe" in rows:
        kinds["severe"] = rows.severe.isin([True])
    if "horizon_years" in rows:
        for years, name in (1, "1 year"), (3, "3 years"), (5, "5 years"):
            kinds[f"6 months to {name}"] = rows.horizon_years.astype(float) <= years
    return ((name, rows[members | ~rows.label]) for name, members in kinds.items())


def subgroups(rows: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The trait, its level, and the members. A trait that nobody's record gives is left out."""
    traits = {name.replace("_", " "): _commonest(rows[name]) for name in CATEGORIES if name in rows}
    if "age" in rows:
        traits = {"age": _bands(rows.age, AGE_BANDS, ends_included=False)} | traits
    if "hours_apart" in rows:
        hours = {"up to 24": 24, "over 24": np.inf}
        traits["hours from ECG to TSH"] = _bands(rows.hours_apart.abs(), hours, ends_included=True)
    for trait, levels in traits.items():
        if (levels != UNKNOWN).any():
            for level, members in rows.groupby(levels, observed=True):
                yield trait, str(level), members


def _bands(values: pd.Series, ends: dict[str, float], ends_included: bool) -> pd.Series:
    bands = pd.cut(values.astype(float), [-np.inf, *ends.values()], ends_included, list(ends))
    return bands.cat.add_categories(UNKNOWN).fillna(UNKNOWN)


def _commonest(values: pd.Series) -> pd.Series:
    values = values.astype(object).where(values.notna(), UNKNOWN)
    return values.where(values.isin(values.value_counts().index[:MAX_LEVELS]), "all others")
