"""The commands from the archive to an evaluation, on simulated ECGs: time and peak memory."""

import shutil
import subprocess
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import trange

from benchmarks.commands import watch
from benchmarks.timing import ecgscreen, report, side_by_side
from ecgscreen.archive.key import SiteKey, write_key
from ecgscreen.archive.store import Archive
from ecgscreen.archive.writer import ArchiveWriter
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.records.recording import Recording
from ecgscreen.rules.policy import Policy
from ecgscreen.simulate import SIMULATED_CART
from ecgscreen.simulate.physiology import draw_heart, draw_thyroid
from ecgscreen.simulate.waveform import simulate_ecg
from ecgscreen_training.evaluation.delong import auc_with_interval

TRAINING_ECGS, VALIDATION_ECGS = 50_000, 2_000
PROC = """
rows <- read.csv(commandArgs(TRUE))
once <- function() pROC::ci.auc(pROC::roc(rows$label, rows$score, quiet = TRUE))
cat(median(replicate(5, system.time(once())[["elapsed"]])))
"""


def measure(scratch: Path, sizes: tuple[int, ...]) -> None:
    write_key(scratch / "key")
    for ecgs in sizes:
        folder = scratch / f"study-{ecgs}"
        shares = ["--ht-share=0.2", "--pd-share=0.1"]
        ecgscreen("simulate", "--out", folder, "--ecgs", ecgs, "--days=3000", *shares)
        archive = [f"--archive={folder / 'archive'}", f"--key-file={scratch / 'key'}"]
        inputs = [str(folder / "ecgs"), f"--labs={folder / 'labs.csv'}"]
        watch("archive files", ecgs, "archive", "files", *inputs, *archive)
        tables = [f"--{file.stem}={file}" for file in (folder / "history").iterdir()]
        for kind in ("ht", "pd", "mortality"):
            watch(f"cohort {kind}", ecgs, "cohort", kind, *archive, *tables, "--out", folder / kind)
        models = f"--models={folder / 'models'}"
        ecgscreen("models", "init", "ht", "--size=tiny", models)
        out = ["--demo", f"--out={folder / 'evaluation'}"]
        watch(
            "evaluate --no-baselines",
            ecgs,
            "evaluate",
            folder / "ht",
            models,
            *out,
            "--no-baselines",
        )
        watch("evaluate, HT", ecgs, "evaluate", folder / "ht", models, *out)
        watch("evaluate, PD", ecgs, "evaluate", folder / "pd", *out)
        _scores(folder, 100 * ecgs)


def _scores(folder: Path, count: int) -> None:
    rng, file = np.random.default_rng(0), folder / "scores.csv"
    labels = rng.random(count) < 0.05
    scores = 1 / (1 + np.exp(3 - labels - rng.normal(size=count)))
    pd.DataFrame({"label": labels.astype(int), "score": scores}).to_csv(file, index=False)
    watch("evaluate --scores", count, "evaluate", "--scores", file, "--out", folder / "table")
    if shutil.which("Rscript"):
        peer_s = float(subprocess.check_output(["Rscript", "-e", PROC, file]))
        (ours_s,) = side_by_side(lambda: auc_with_interval(labels, scores), rounds=5)
        report("  its AUC and interval, beside R's pROC", ours_s, peer_s)


def measure_training(scratch: Path) -> None:
    """One epoch. The archive is filled directly, which spares writing and reading the files."""
    rng, key_file, rows = np.random.default_rng(0), scratch / "training.key", []
    write_key(key_file)
    key, url = SiteKey.read(key_file), str(scratch / "large-archive")
    writer = ArchiveWriter(Archive(url, key, create=True), key, Policy())
    when = pd.Timestamp("2026-03-09", tz=UTC).to_pydatetime()
    times = {"acquired_at": when, "acquired_on": when.date(), "arrived_at": when}
    for number in trange(TRAINING_ECGS + VALIDATION_ECGS, desc="Simulating", mininterval=10):
        thyroid, name = draw_thyroid(rng), f"p{number}"
        ids = dict.fromkeys(("ecg_id", "patient_id", "patient_key", "source"), name)
        fact = ScoredEcg.model_validate(ids | times | {"cart": SIMULATED_CART, "age_years": 60})
        writer.add(Recording(fact, simulate_ecg(rng, draw_heart(rng, thyroid)).microvolts))
        rows.append((name, thyroid != "not_ht", "training" if number < TRAINING_ECGS else "val"))
    writer.commit()
    labels, cohort = scratch / "labels.csv", scratch / "large-cohort"
    pd.DataFrame(rows, columns=["patient_id", "label", "split"]).to_csv(labels, index=False)
    archive = [f"--archive={url}", f"--key-file={key_file}"]
    watch(
        "cohort labels",
        len(rows),
        "cohort",
        "labels",
        labels,
        "--model=ht",
        *archive,
        "--out",
        cohort,
    )
    settings = [f"--models={scratch / 'trained'}", "--size=tiny", "--epochs=1"]
    watch("train, one epoch of tiny", TRAINING_ECGS, "train", cohort, *settings)
