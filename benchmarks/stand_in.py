"""Shows that training learns from real ECGs. Atrial fibrillation stands in for a low TSH."""

import json
import shutil
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.timing import ecgscreen

FOLDER = Path("build/stand-in")
FIBRILLATION = "164889003"  # SNOMED CT
LEAST_AUC = 0.90
# The records are public. A fixed key gives the same splits on every run.
KEY = "chapman-shaoxing stand-in, not a secret"


def new_archive(folder: Path) -> list[str]:
    """The options that name it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "key").write_text(KEY)
    return [f"--archive={folder / 'archive'}", f"--key-file={folder / 'key'}"]


def archived(data: Path, folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """The records' labels, and the options that name their archive."""
    records, archive = pd.read_csv(data / "labels.csv", dtype=str), new_archive(folder)
    ids = pd.DataFrame({"file": records.record, "patient_id": records.patient})
    ids.to_csv(folder / "ecgs.csv", index=False)
    ecgscreen("archive", "files", data / "records", "--ecg-table", folder / "ecgs.csv", *archive)
    return ids[["patient_id"]].assign(label=records.snomed.str.contains(FIBRILLATION)), archive


def write_cohort(labels: pd.DataFrame, archive: list[str], seed: int, folder: Path) -> None:
    labels.to_csv(folder / "labels.csv", index=False)
    out = [f"--seed={seed}", f"--out={folder / 'cohort'}"]
    ecgscreen("cohort", "labels", folder / "labels.csv", "--model=ht", *archive, *out)


def _trained_on(name: str, labels: pd.DataFrame, archive: list[str], seed: int) -> list[float]:
    """The test set's AUC and its interval."""
    folder = FOLDER / name
    folder.mkdir()
    write_cohort(labels, archive, seed, folder)
    cohort, models, lot = folder / "cohort", f"--models={folder / 'models'}", f"--seed={seed}"
    ecgscreen("train", cohort, models, "--size=tiny", lot)
    ecgscreen("evaluate", cohort, models, "--out", folder)
    metrics = json.loads((folder / "metrics.json").read_bytes())
    auc, low, high = (metrics[key] for key in ("auc", "auc_low", "auc_high"))
    held_out = f"{metrics['cases']} cases and {metrics['controls']} controls"
    print(f"{name}: AUC {auc:.3f} ({low:.3f} to {high:.3f}) on {held_out}", flush=True)
    return [auc, low, high]


@click.command()
@click.option("--data", type=Path, default=Path("../shared/data/chapman-shaoxing"))
@click.option("--seed", default=0, help="Of the splits, the training and the shuffle.")
def main(data: Path, seed: int) -> None:
    """DATA has records/ and a labels.csv with the columns record, patient and snomed."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    labels, archive = archived(data, FOLDER)
    auc, *_ = _trained_on("true-labels", labels, archive, seed)
    shuffled = labels.assign(label=np.random.default_rng(seed).permutation(labels.label))
    _, low, high = _trained_on("shuffled-labels", shuffled, archive, seed)
    if auc < LEAST_AUC or not low < 0.5 < high:
        raise SystemExit(f"Wanted: {LEAST_AUC} or more, and 0.5 within the shuffled interval.")


if __name__ == "__main__":
    main()
