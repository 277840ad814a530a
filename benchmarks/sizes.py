"""Trains `published` and `compact` alike, on the real stand-in and on simulated HT.

It takes an hour and a half on one core. Run again, it resumes.
"""

import json
from functools import partial
from pathlib import Path

import click

from benchmarks import stand_in
from benchmarks.timing import ecgscreen
from ecgscreen_serving.bundle import Bundle, list_bundles
from ecgscreen_training.cohort.splits import TEST
from ecgscreen_training.cohort.stored import open_cohort
from ecgscreen_training.evaluation.archived_scores import exact_scores, served_scores

FOLDER = Path("build/sizes")
STAND_IN, SIMULATED = FOLDER / "stand-in", FOLDER / "simulated"
SIMULATED_ECGS, MOST_COMPARED = 5000, 300
# Far shorter than the default recipe, which would take `published` a day on a CPU.
RECIPE = ("--epochs=3", "--batch-size=16")


def _stand_in_cohort(data: Path) -> None:
    stand_in.write_cohort(*stand_in.archived(data, STAND_IN), seed=0, folder=STAND_IN)


def _simulated_cohort() -> None:
    files, zone = SIMULATED / "hospital", "--timezone=UTC"
    ecgs = [f"--ecgs={SIMULATED_ECGS}", "--ht-share=0.3", "--end=2026-03-09"]
    ecgscreen("simulate", f"--out={files}", *ecgs, zone)
    archive = stand_in.new_archive(SIMULATED)
    ecgscreen("archive", "files", files / "ecgs", f"--labs={files / 'labs.csv'}", zone, *archive)
    ecgscreen("cohort", "ht", *archive, f"--out={SIMULATED / 'cohort'}")


def _compare(folder: Path) -> None:
    cohort, models = folder / "cohort", f"--models={folder / 'models'}"
    for size in ("compact", "published"):
        if not any(folder.glob(f"models/ht-{size}-*")):
            ecgscreen("train", cohort, models, f"--size={size}", *RECIPE)
    cards = {each.card.size: each.card for each in list_bundles(folder / "models")}
    pair = [f"--model={cards['compact'].name}", f"--against={cards['published'].name}"]
    ecgscreen("evaluate", cohort, models, "--demo", "--no-baselines", *pair, "--out", folder)
    metrics = json.loads((folder / "metrics.json").read_bytes())
    change = metrics["comparison"]
    print(
        f"{folder.name}, {metrics['cases']} cases and {metrics['controls']} controls: AUC "
        f"{metrics['auc']:.3f} compact, {metrics['auc'] - change['difference']:.3f} published; "
        f"difference {change['difference']:+.3f} ({change['difference_low']:+.3f} to "
        f"{change['difference_high']:+.3f})",
        flush=True,
    )
    for bundle in list_bundles(folder / "models"):
        _show_agreement(bundle, cohort)


def _show_agreement(bundle: Bundle, cohort_folder: Path) -> None:
    """On test patients, who had no part in making or choosing the served form."""
    cohort, archive = open_cohort(cohort_folder, None)
    ecg_ids = sorted(cohort.split(TEST).ecg_id)[:MOST_COMPARED]
    served, exact = (scores(bundle, archive, ecg_ids) for scores in (served_scores, exact_scores))
    changed = (served >= bundle.card.threshold) != (exact >= bundle.card.threshold)
    print(
        f"  {bundle.card.name}", *(check.line() for check in bundle.card.form_checks), sep="\n    "
    )
    print(
        f"    of {len(ecg_ids)} test scores, {changed.sum()} crossed the threshold, and the "
        f"largest move was {(served - exact).abs().max():.4f}",
        flush=True,
    )


@click.command()
@click.option("--data", type=Path, default=Path("../shared/data/chapman-shaoxing"))
def main(data: Path) -> None:
    for folder, make in (STAND_IN, partial(_stand_in_cohort, data)), (SIMULATED, _simulated_cohort):
        if not (folder / "cohort").exists():
            make()
        _compare(folder)


if __name__ == "__main__":
    main()
