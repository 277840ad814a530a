"""`ecgscreen models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import going_live, options
from ecgscreen_cli.extras import need
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen_serving.bundle import Bundle

HT_SIZES = ("published", "compact", "tiny")


def show_card(bundle: "Bundle") -> None:
    click.echo("\n  ".join(bundle.card.lines()))


@click.group(commands=[going_live.promote, going_live.rollback])
def models() -> None:
    """List, add and promote model bundles, and build Triton's repository."""


@models.command("list")
@options.models
def list_models(models: Path | None, demo: bool) -> None:
    """Show each bundle's card. Without --models, the demo bundles'."""
    from ecgscreen_serving.bundle import DEMO_BUNDLES, list_bundles

    bundles = list_bundles(models or DEMO_BUNDLES)
    for bundle in bundles:
        show_card(bundle)
    if not bundles:
        click.echo(f"There is no model bundle in {models}.")


@models.command()
@click.argument("model", type=click.Choice(["pd"]))
@options.models_folder
@option("--url", help="A mirror of the authors' file. Its checksum must match.")
def fetch(model: str, models: Path, url: str | None) -> None:
    """Download the PD authors' weights (GPL-3.0) and import them."""
    need("train")
    from ecgscreen_training import pd_import

    show_card(pd_import.fetch_pd(models, url or pd_import.URL))


@models.command("import")
@click.argument("model", type=click.Choice(["pd"]))
@click.argument("file", type=options.FILE)
@options.models_folder
def import_model(model: str, file: Path, models: Path) -> None:
    """Make a shadow bundle from the PD authors' .h5 file."""
    need("train")
    from ecgscreen_training.pd_import import import_pd

    show_card(import_pd(file, models))


@models.command()
@click.argument("model", type=click.Choice(["ht"]))
@option("--size", type=click.Choice(HT_SIZES), default="published")
@options.models_folder
def init(model: str, size: str, models: Path) -> None:
    """Write an untrained demo bundle, for sizing hardware."""
    need("train")
    from ecgscreen_training.demo import init_ht

    click.echo("Building and exporting the network; this takes up to a minute.", err=True)
    show_card(init_ht(size, models))


@models.command()
@click.argument("onnx_file", type=options.FILE)
@option("--card", type=options.FILE, required=True, help="JSON: model, threshold, training_data.")
@options.models_folder
def add(onnx_file: Path, card: Path, models: Path) -> None:
    """Make a shadow bundle of your own ONNX model."""
    from ecgscreen_serving.own_model import add_own_model

    show_card(add_own_model(onnx_file, card, models))


@models.command("threshold")
@click.argument("name")
@click.argument("cohort", type=options.FOLDER)
@options.models_folder
@options.threshold_rule
@options.moved_archive
def set_threshold(
    name: str, cohort: Path, models: Path, threshold: str, archive_url: str | None
) -> None:
    """Copy a model into a shadow bundle with a threshold from COHORT's validation patients."""
    need("evaluate")
    from ecgscreen_serving.bundle import bundle_named, list_bundles
    from ecgscreen_training.cohort.stored import open_cohort
    from ecgscreen_training.evaluation.thresholds import Rule
    from ecgscreen_training.evaluation.tuning import with_new_threshold

    bundle, rule = bundle_named(list_bundles(models), name), Rule.read(threshold)
    show_card(with_new_threshold(bundle, *open_cohort(cohort, archive_url), rule, models))


@models.command()
@options.models
@option("--device", type=click.Choice(["cpu", "gpu", "tensorrt"]), default="cpu")
@option("--out", type=options.FOLDER, required=True, help="Triton's --model-repository.")
def triton(models: Path | None, demo: bool, device: Any, out: Path) -> None:
    """Build Triton's model repository."""
    from ecgscreen_serving.bundle import bundles_to_run
    from ecgscreen_serving.triton_repository import build_repository, version_folder

    bundles = bundles_to_run(models, demo)
    build_repository(bundles, out, device)
    for card in (bundle.card for bundle in bundles):
        click.echo(f"{card.name} is in {version_folder(out, card)}")
