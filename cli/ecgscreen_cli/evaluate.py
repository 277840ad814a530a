"""`ecgscreen evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options
from ecgscreen_cli.extras import need
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen_serving.bundle import Bundle


@click.command()
@click.argument("cohort", type=options.FOLDER, required=False)
@option("--out", type=options.FOLDER, required=True, help="Gets metrics.json and report.html.")
@options.models
@option("--model", metavar="NAME", help="[default: the new shadow model]")
@option("--against", metavar="NAME", help="The model to compare with.  [default: the live one]")
@options.moved_archive
@click.option(
    "--baselines/--no-baselines",
    default=True,
    envvar="ECGSCREEN_BASELINES",
    help="Fit the paper's simpler models on the cohort, and compare the network with them.",
)
@option("--scores", type=options.FILE, help="Instead of a cohort, a table of label and score.")
@option("--threshold", help="For --scores: a number, or a rule as in train.  [default: flag=5%]")
@option(
    "--paper",
    type=click.Choice(["ht", "pd", "mortality"]),
    help="For --scores: whose figures to show.",
)
@options.columns
def evaluate(
    cohort: Path | None,
    out: Path,
    scores: Path | None,
    threshold: str | None,
    paper: str | None,
    columns: dict[str, str],
    **choice: Any,
) -> None:
    """Measure a model on a cohort's held-out patients, or a table of scores."""
    need("evaluate")
    if (cohort is None) == (scores is None):
        raise click.UsageError("Give either COHORT with --models DIR, or --scores FILE.")
    if cohort and threshold:
        raise click.UsageError("A model is judged at its own threshold: see `models threshold`.")
    from ecgscreen_training.evaluation.output import PAGE_FILE, baseline_lines, write_evaluation

    bundle = None
    if cohort:
        bundle, metrics = _on_cohort(cohort, **choice)
    else:
        assert scores is not None
        metrics = _on_table(scores, threshold, paper, columns)
    # The shipped demo bundles are part of the installation, and are left as they are.
    evidence = write_evaluation(metrics, out, bundle if choice["models"] else None)
    click.echo("\n".join([*evidence.lines(), *baseline_lines(metrics), *metrics["notes"]]))
    click.echo(
        f"The full evaluation of {bundle.card.name if bundle else scores} is {out / PAGE_FILE}"
    )


def _on_cohort(
    folder: Path,
    models: Path | None,
    demo: bool,
    model: str | None,
    against: str | None,
    archive_url: str | None,
    baselines: bool,
) -> "tuple[Bundle, dict[str, Any]]":
    from ecgscreen_serving.bundle import bundles_to_run
    from ecgscreen_training.cohort.stored import open_cohort, open_mortality_cohort, read_manifest
    from ecgscreen_training.evaluation.on_cohort import choose_model, evaluate_bundle

    if read_manifest(folder).model == "mortality":
        from ecgscreen_training.mortality.evaluate import evaluate_mortality

        measured = open_mortality_cohort(folder, archive_url)
        return evaluate_mortality(measured, bundles_to_run(models, demo), model, against)
    cohort, archive = open_cohort(folder, archive_url)
    bundles = bundles_to_run(models, demo)
    bundle = choose_model(bundles, cohort, model)
    return bundle, evaluate_bundle(bundle, bundles, against, cohort, archive, baselines)


def _on_table(
    file: Path, threshold: str | None, paper: str | None, columns: dict[str, str]
) -> dict[str, Any]:
    from ecgscreen.formats.fields import optional_number
    from ecgscreen_training.evaluation.score_table import SCORES, evaluate_scores, read_scores
    from ecgscreen_training.evaluation.thresholds import DEFAULT_RULE, Rule

    number = optional_number(threshold)
    rule = Rule.read(threshold) if threshold and number is None else DEFAULT_RULE
    site, _ = options.site_and_policy("UTC", None, None, None, columns, [SCORES])
    return evaluate_scores(read_scores(file, site), rule if number is None else number, paper)
