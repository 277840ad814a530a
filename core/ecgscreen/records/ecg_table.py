"""A table of what ECG files lack, with a row for each file."""

import logging
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from ecgscreen.errors import SetupError
from ecgscreen.records.batch import Layout
from ecgscreen.records.recording import Envelope
from ecgscreen.records.row import Row

Ending = tuple[str, ...]

log = logging.getLogger(__name__)


def _entry(row: Row) -> tuple[Ending, Envelope]:
    path = PureWindowsPath(row.required("file"))  # It takes either kind of slash.
    envelope = Envelope(
        source=row.source,
        patient_id=row.identifier("patient_id"),
        acquired_at=row.moment("acquired_at") if row.text("acquired_at") else None,
        age_years=row.optional_number("age"),
        site=row.text("site"),
        care_setting=row.text("care_setting"),
    )
    return path.parts[1:] if path.anchor else path.parts, envelope


ECG_TABLE = Layout(
    required=("file",),
    optional=("patient_id", "acquired_at", "age", "site", "care_setting"),
    dates=("acquired_at",),
    read=_entry,
    numbers=("age",),
)


def match_files(files: list[Path], entries: list[tuple[Ending, Envelope]]) -> dict[Path, Envelope]:
    """A row names a file by the end of its path. Any doubt could mislabel a patient."""
    by_ending: dict[Ending, list[Envelope]] = {}
    for ending, envelope in entries:
        by_ending.setdefault(ending, []).append(envelope)
    matched, used = {}, set()
    for file in files:
        path = file.absolute()
        # A WFDB record goes by its name.
        names = {path.parts, (path.with_suffix("") if path.suffix == ".hea" else path).parts}
        endings = (parts[start:] for parts in names for start in range(len(parts)))
        rows = [envelope for ending in endings for envelope in by_ending.get(ending, ())]
        if len({replace(row, source="") for row in rows}) > 1:
            raise SetupError(f"{rows[0].source} and {rows[-1].source} disagree about one file.")
        for row in rows:
            if row.source in used:
                raise SetupError(f"{row.source} fits several files. Give more of the path.")
            used.add(row.source)
            matched[file] = row
    if entries and not matched:
        raise SetupError(
            f"No row of the ECG table names one of the files ({entries[0][1].source})."
        )
    if idle := len(entries) - len(used):
        log.warning("%s rows of the ECG table name none of the files.", idle)
    return matched
