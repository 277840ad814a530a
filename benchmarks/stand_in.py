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


def _trained_on(name: str, labels: pd.DataFrame, archive: list[str], seed: int) -> list[float]:
    """The test set's AUC and its interval."""
    folder = FOLDER / name
    folder.mkdir()
    labels.to_csv(folder / "labels.csv", index=False)
    cohort, models, lot = folder / "cohort", f"--models={folder / 'models'}", f"--seed={seed}"
    ecgscreen(
        "cohort", "labels", folder / "labels.csv", "--model=ht", *archive, lot, "--out", cohort
    )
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
    records = pd.read_csv(data / "labels.csv", dtype=str)
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    (FOLDER / "key").write_text(KEY)
    archive = [f"--archive={FOLDER / 'archive'}", f"--key-file={FOLDER / 'key'}"]
    ids = pd.DataFrame({"file": records.record, "patient_id": records.patient})
    ids.to_csv(FOLDER / "ecgs.csv", index=False)
    ecgscreen("archive", "files", data / "records", "--ecg-table", FOLDER / "ecgs.csv", *archive)
    labels = ids[["patient_id"]].assign(label=records.snomed.str.contains(FIBRILLATION))
    auc, *_ = _trained_on("true-labels", labels, archive, seed)
    shuffled = labels.assign(label=np.random.default_rng(seed).permutation(labels.label))
    _, low, high = _trained_on("shuffled-labels", shuffled, archive, seed)
    if auc < LEAST_AUC or not low < 0.5 < high:
        raise SystemExit(f"Wanted: {LEAST_AUC} or more, and 0.5 within the shuffled interval.")


if __name__ == "__main__":
    main()
