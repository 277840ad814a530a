"""A cohort's folder. It names ECGs in the archive, and holds no waveform."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from ecgscreen.archive.store import Archive
from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.base import Frozen, ModelName, derive_id
from ecgscreen.files import write_whole
from ecgscreen.rules.policy import Policy
from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_training.cohort.splits import SPLITS, TRAINING, VALIDATION

MANIFEST_FILE = "cohort.json"
ROWS_FILE = "cohort.parquet"
ELIGIBLE_FILE = "eligible.parquet"
FEWEST_PATIENTS = {TRAINING: 10, VALIDATION: 5}
"""Of each class."""

Labels = Literal["tsh", "codes", "table", "death"]

log = logging.getLogger(__name__)


class Manifest(Frozen):
    format_version: Literal[1] = 1
    model: ModelName
    labels: Labels
    archive: str | None
    """None for a table of measurements."""
    key_fingerprint: str
    simulated: bool
    seed: int
    shares: tuple[int, int, int]
    home_sites: tuple[str, ...]
    eligible_per_day: float | None
    bad_rows_skipped: int
    policy: Policy


@dataclass(frozen=True)
class Cohort:
    manifest: Manifest
    rows: pd.DataFrame
    eligible: pd.DataFrame
    """ECGs of validation and test patients on which the service could have alerted."""

    def split(self, *names: str) -> pd.DataFrame:
        return self.rows[self.rows.split.isin(names)]

    def eligible_ids(self, split: str) -> list[str]:
        return list(self.eligible.ecg_id[self.eligible.split == split])

    @property
    def fingerprint(self) -> str:
        return derive_id(self.rows[["ecg_id", "split", "label"]].to_csv(index=False))

    def check_size(self, *splits: str) -> None:
        for split in splits:
            rows = self.split(split)
            check_both_classes(rows.label, f"The {split} set")
            for name, label in ("cases", True), ("controls", False):
                count = rows.patient[rows.label == label].nunique()
                if count < FEWEST_PATIENTS[split]:
                    raise SetupError(
                        f"The {split} set has too few {name}: {count} patients, "
                        f"where at least {FEWEST_PATIENTS[split]} are needed."
                    )

    def save(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The manifest goes first and comes last, so that a half-written cohort never opens.
        (folder / MANIFEST_FILE).unlink(missing_ok=True)
        write_whole(folder / ROWS_FILE, self.rows.to_parquet(index=False))
        write_whole(folder / ELIGIBLE_FILE, self.eligible.to_parquet(index=False))
        write_whole(folder / MANIFEST_FILE, self.manifest.model_dump_json(indent=2).encode())


def check_both_classes(labels: pd.Series, what: str) -> None:
    if labels.empty:
        raise SetupError(f"{what} is empty.")
    if labels.nunique() < 2:
        raise SetupError(
            f"{what} has one class only: no {'controls' if labels.any() else 'cases'}."
        )


def check_splits_apart(rows: pd.DataFrame) -> None:
    if overlapping := int((rows.groupby("patient").split.nunique() > 1).sum()):
        raise SetupError(f"The splits overlap: {overlapping} patients are in more than one.")


def read_manifest(folder: Path) -> Manifest:
    if not (file := folder / MANIFEST_FILE).is_file():
        raise SetupError(f"{folder} holds no cohort. Build one with `ecgscreen cohort`.")
    return parse_stored(Manifest, file.read_bytes(), str(file))


def open_cohort(folder: Path, archive_url: str | None = None) -> tuple[Cohort, Archive]:
    """A network's cohort, and the archive that has its waveforms."""
    manifest = read_manifest(folder)
    if manifest.model == "mortality":
        raise SetupError(
            f"{folder} is a mortality cohort, which `train` and `evaluate` alone take."
        )
    archive = _archive_of(manifest, folder, archive_url)
    return _opened(manifest, folder, archive.erased()), archive


def open_mortality_cohort(folder: Path, archive_url: str | None = None) -> Cohort:
    """Its rows hold the parameters, so the archive is asked only who has been erased."""
    manifest = read_manifest(folder)
    erased = _archive_of(manifest, folder, archive_url).erased() if manifest.archive else set()
    return _opened(manifest, folder, erased, "cardiovascular_death", *PARAMETERS)


def _archive_of(manifest: Manifest, folder: Path, url: str | None) -> Archive:
    archive = Archive(url or manifest.archive or "")
    if archive.key_fingerprint != manifest.key_fingerprint:
        raise SetupError(f"The cohort {folder} was not built from the archive in {archive.url}.")
    return archive


def _opened(manifest: Manifest, folder: Path, erased: set[str], *columns: str) -> Cohort:
    """Without the patients who have been erased since it was built."""
    rows, eligible = _read(folder / ROWS_FILE, "label", *columns), _read(folder / ELIGIBLE_FILE)
    if not rows.label.isin([0, 1]).all() or not rows.split.isin(SPLITS).all():
        raise SetupError(f"In {ROWS_FILE}, label must be 0 or 1, and split one of {SPLITS}.")
    check_splits_apart(rows)
    if rows.ecg_id.duplicated().any():
        raise SetupError(f"{ROWS_FILE} lists an ECG twice.")
    if gone := len(erased.intersection(rows.patient)):
        log.warning("%s erased patients are left out. Build the cohort again to drop them.", gone)
    rows, eligible = (each[~each.patient.isin(erased)] for each in (rows, eligible))
    return Cohort(manifest, rows.astype({"label": bool}), eligible)


def _read(file: Path, *more_columns: str) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(file)
    except pa.ArrowException as error:
        raise SetupError(f"{file} is damaged: {error}") from None
    if missing := {"patient", "ecg_id", "split", *more_columns} - set(frame):
        raise SetupError(f"{file} has no column {', '.join(sorted(missing)[:5])}.")
    return frame
