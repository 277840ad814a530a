"""The tables that describe a cohort to a person."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ecgscreen.errors import SetupError
from ecgscreen.files import write_whole
from ecgscreen_training.cohort.codes import COMORBIDITIES
from ecgscreen_training.cohort.selection import Selection
from ecgscreen_training.cohort.splits import EXTERNAL, SPLITS
from ecgscreen_training.cohort.stored import Cohort

MEANS = {
    "age": "age, years",
    "hours_apart": "hours from ECG to TSH",
    "followed_days": "days followed",
}
CATEGORIES = (
    "sex",
    "race",
    "care_setting",
    "history",
    "thyroid",
    "severe",
    "horizon_years",
    "cause_of_death",
)


def named_sets(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each split, with each external site as a set of its own."""
    for split in SPLITS:
        members = rows[rows.split == split]
        if split == EXTERNAL and "site" in rows:
            yield from ((f"external: {site}", its) for site, its in members.groupby("site"))
        elif not members.empty:
            yield split, members


def baseline_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Means with SD, and counts with percent, of ECGs."""
    levels = {name: sorted(rows[name].dropna().unique()) for name in CATEGORIES if name in rows}
    columns = {
        f"{name}, {'cases' if label else 'controls'}": _describe(members, levels)
        for name, its_rows in named_sets(rows)
        for label, members in its_rows.groupby("label")
    }
    return pd.DataFrame(columns).rename_axis("characteristic").reset_index()


def _describe(rows: pd.DataFrame, levels: dict[str, list[object]]) -> dict[str, str]:
    def share(members: pd.Series) -> str:
        return f"{members.sum()} ({100 * members.mean():.1f} %)"

    cells = {"patients": str(rows.patient.nunique()), "ECGs": str(len(rows))}
    for name, title in MEANS.items():
        if name in rows:
            values = rows[name].dropna().astype(float)
            spread = f" ({values.std():.1f})" if len(values) > 1 else ""
            cells[title] = f"{values.mean():.1f}{spread}" if len(values) else ""
    for name, its_levels in levels.items():
        for level in its_levels:
            text = f"{level:g}" if isinstance(level, float) else str(level).lower()
            cells[f"{name.replace('_', ' ')}: {text}"] = share(rows[name] == level)
    if "comorbidities" in rows:
        for name in COMORBIDITIES:
            cells[name] = share(pd.Series([name in listed for listed in rows.comorbidities]))
    return cells


def save_with_tables(cohort: Cohort, selection: Selection, folder: Path) -> str:
    """Returns a summary. No cell starts with a user's text, so a spreadsheet runs none."""
    steps = pd.DataFrame(selection.steps)
    if cohort.rows.empty:
        raise SetupError(f"No ECG is left for the cohort:\n{_shown(steps)}")
    cohort.save(folder)
    tables = {
        "exclusions.csv": steps,
        "baseline.csv": baseline_table(cohort.rows),
        "excluded.csv": pd.DataFrame(selection.excluded, columns=["patient", "ecg_id", "reason"]),
    }
    for name, table in tables.items():
        write_whole(folder / name, table.to_csv(index=False).encode())
    sizes = pd.DataFrame(
        {
            "set": name,
            "patients": rows.patient.nunique(),
            "ECGs": len(rows),
            "of cases": rows.label.sum(),
        }
        for name, rows in named_sets(cohort.rows)
    )
    skipped = cohort.manifest.bad_rows_skipped
    return (
        f"{_shown(steps)}\n\n{_shown(sizes)}\n\n"
        + (f"Bad rows skipped: {skipped}\n" if skipped else "")
        + f"The cohort is in {folder}, with {', '.join(tables)}"
    )


def _shown(table: pd.DataFrame) -> str:
    first = table.columns[0]
    return str(table.set_index(first).rename_axis(None).to_string())
