"""`ecgscreen train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ecgscreen_cli import options
from ecgscreen_cli.extras import need
from ecgscreen_cli.models import HT_SIZES, show_card
from ecgscreen_cli.options import option

PAPERS = "  [default: the paper's]"


@click.command()
@click.argument("cohort", type=options.FOLDER)
@options.models_folder
@option("--size", type=click.Choice(HT_SIZES), help="[default: published]")
@option("--from", "parent", metavar="NAME", help="Start from this model in --models.")
@options.threshold_rule
@option("--seed", type=click.IntRange(0, 2**32), default=0)
@option("--epochs", type=click.IntRange(1), help="At most." + PAPERS)
@option("--batch-size", type=click.IntRange(2), help="Over all processes." + PAPERS)
@option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), help=PAPERS.strip())
@option("--cpu", is_flag=True, help="Use no GPU.")
@option("--runs", type=options.FOLDER, help="For checkpoints and curves.  [default: COHORT/runs]")
@options.moved_archive
def train(
    cohort: Path,
    models: Path,
    size: str | None,
    parent: str | None,
    threshold: str,
    seed: int,
    cpu: bool,
    runs: Path | None,
    archive_url: str | None,
    **recipe_changes: Any,
) -> None:
    """Train a shadow model on a cohort. Run the same command again to resume."""
    need("evaluate")
    from ecgscreen_serving.bundle import bundle_named, list_bundles
    from ecgscreen_training.cohort.stored import open_cohort, open_mortality_cohort, read_manifest
    from ecgscreen_training.evaluation.thresholds import Rule

    rule = Rule.read(threshold)
    if read_manifest(cohort).model == "mortality":
        if any((size, parent, *recipe_changes.values())):
            raise click.UsageError("--size, --from and the recipe's options are for the networks.")
        from ecgscreen_training.mortality.train import train_mortality

        measured = open_mortality_cohort(cohort, archive_url)
        for trained in train_mortality(measured, rule, seed, models, runs or cohort / "runs"):
            show_card(trained)
        return
    need("train")
    opened, archive = open_cohort(cohort, archive_url)
    start = bundle_named(list_bundles(models), parent) if parent else None

    from ecgscreen_training import train as run
    from ecgscreen_training.recipes import RECIPES
    from ecgscreen_training.team import joined

    changes = {name: value for name, value in recipe_changes.items() if value is not None}
    recipe = replace(RECIPES[opened.manifest.model], **changes)
    plan = run.Plan(recipe, size, seed, start, rule, models, runs or cohort / "runs")
    with joined(use_gpu=not cpu) as team:
        bundle = run.train(opened, archive, plan, team)
    if bundle:
        show_card(bundle)
