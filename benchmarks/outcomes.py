"""The mortality model on two public cohorts with real deaths, by the commands that a user runs."""

import shutil
import subprocess
from pathlib import Path

import click
import pandas as pd

from benchmarks.timing import COMMAND, ecgscreen

FOLDER = Path("build/outcomes")
# The records are public. A fixed key gives the same folds on every run.
KEY = "public cohorts with deaths, not a secret"
MUSIC_CAUSES = {1: "other", 3: "cardiovascular", 6: "cardiovascular", 7: "cardiovascular"}


def _written(table: pd.DataFrame, name: str) -> Path:
    table.to_csv(FOLDER / name, index=False)
    return FOLDER / name


def _mimic(data: Path, key: str) -> list[str | Path]:
    """MIMIC-IV looks up deaths until a year after a patient's last stay."""
    archive = [f"--archive={FOLDER / 'archive'}", key]
    ecgs = pd.read_csv(data / "labels.csv").rename(columns={"patient": "patient_id"})
    ages = _written(ecgs.assign(file=ecgs.record)[["file", "age"]], "ecgs.csv")
    files = [data / f"{record}.hea" for record in ecgs.record]
    ecgscreen("archive", "files", *files, "--ecg-table", ages, "--timezone=UTC", *archive)
    stays = pd.read_csv(data / "hosp/admissions.csv", parse_dates=["dischtime"])
    followed = stays.groupby("subject_id").dischtime.max() + pd.Timedelta(days=365)
    patients = ecgs.drop_duplicates("patient_id")[["patient_id", "sex", "dod"]]
    patients["last_seen_on"] = patients.patient_id.map(followed).where(patients.dod.isna())
    codes = pd.read_csv(data / "hosp/diagnoses_icd.csv", dtype={"icd_code": str}).merge(stays)
    # ICD-9's E and V codes would read as ICD-10.
    codes = codes[(codes.icd_version == 10) | codes.icd_code.str[0].str.isdigit()]
    names = {"subject_id": "patient_id", "icd_code": "code", "admittime": "diagnosed_on"}
    return [
        *archive,
        f"--patients={_written(patients.rename(columns={'dod': 'died_on'}), 'patients.csv')}",
        f"--diagnoses={_written(codes[list(names)].rename(columns=names), 'diagnoses.csv')}",
    ]


def _music(data: Path, key: str) -> list[str | Path]:
    table = pd.read_csv(data / "labels.csv").rename(columns={"patient": "patient_id"})
    causes = pd.read_csv(data / "subject-info.csv", sep=";", index_col=0)["Cause of death"]
    table["cause_of_death"] = table.patient_id.map(causes).map(MUSIC_CAUSES)
    return [key, "--measurements", _written(table, "music.csv")]


def _study(name: str, options: list[str | Path]) -> None:
    print(f"\n== {name}", flush=True)
    folder = FOLDER / name.replace(",", "").replace(" ", "-")
    cohort, models = folder / "cohort", f"--models={folder / 'models'}"
    subprocess.run([*COMMAND, "cohort", "mortality", *options, "--out", cohort], check=True)
    # It refuses a cohort with too few deaths, and that is a result too.
    if subprocess.run([*COMMAND, "train", cohort, models], check=False).returncode == 0:
        ecgscreen("evaluate", cohort, models, "--out", folder)


@click.command()
@click.option("--data", type=Path, default=Path("../shared/data"))
def main(data: Path) -> None:
    """DATA has the folders mimic-iv-demo and music, each with a labels.csv."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    (FOLDER / "key").write_text(KEY)
    key = f"--key-file={FOLDER / 'key'}"
    cohorts = {"MIMIC": _mimic(data / "mimic-iv-demo", key), "MUSIC": _music(data / "music", key)}
    for name, options in cohorts.items():
        _study(f"{name}, with exclusions", options)
        _study(f"{name}, everyone", [*options, "--no-exclusions"])


if __name__ == "__main__":
    main()
