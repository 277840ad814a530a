"""`ecgscreen models`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen_serving.bundle import Bundle

into_folder = option(
    "--models", type=options.FOLDER, required=True, help="Folder of model bundles."
)


def _need_train_extra() -> None:
    if not all(map(find_spec, ("torch", "onnxscript", "h5py"))):
        raise click.UsageError('This needs the train extra: pip install ".[train]" in a checkout.')


def _show(bundle: "Bundle") -> None:
    card = bundle.card
    marks = f"{card.status}, demo" if card.demo else card.status
    click.echo(f"{card.name}  {marks}  threshold {card.threshold:g}")
    for line in (f"Training data: {card.training_data}", *card.limits):
        click.echo(f"  {line}")


@click.group()
def models() -> None:
    """List, fetch and make model bundles, and build Triton's repository."""


@models.command("list")
@options.models
def list_models(models: Path | None, demo: bool) -> None:
    """Show each bundle's card. Without --models, the demo bundles'."""
    from ecgscreen_serving.bundle import DEMO_BUNDLES, list_bundles

    bundles = list_bundles(models or DEMO_BUNDLES)
    for bundle in bundles:
        _show(bundle)
    if not bundles:
        click.echo(f"There is no model bundle in {models}.")


@models.command()
@click.argument("model", type=click.Choice(["pd"]))
@into_folder
@option("--url", help="A mirror of the authors' file. Its checksum must match.")
def fetch(model: str, models: Path, url: str | None) -> None:
    """Download the PD authors' weights (GPL-3.0) and import them."""
    _need_train_extra()
    from ecgscreen_training import pd_import

    _show(pd_import.fetch_pd(models, url or pd_import.URL))


@models.command("import")
@click.argument("model", type=click.Choice(["pd"]))
@click.argument("file", type=options.FILE)
@into_folder
def import_model(model: str, file: Path, models: Path) -> None:
    """Make a shadow bundle from the PD authors' .h5 file."""
    _need_train_extra()
    from ecgscreen_training.pd_import import import_pd

    _show(import_pd(file, models))


@models.command()
@click.argument("model", type=click.Choice(["ht"]))
@option("--size", type=click.Choice(["published", "tiny"]), default="published")
@into_folder
def init(model: str, size: str, models: Path) -> None:
    """Write an untrained demo bundle, for sizing hardware."""
    _need_train_extra()
    from ecgscreen_training.demo import init_ht

    click.echo("Building and exporting the network; this takes up to a minute.", err=True)
    _show(init_ht(size, models))


@models.command()
@options.models
@option("--device", type=click.Choice(["cpu", "gpu", "tensorrt"]), default="cpu")
@option("--out", type=options.FOLDER, required=True, help="Triton's --model-repository.")
def triton(models: Path | None, demo: bool, device: Any, out: Path) -> None:
    """Build Triton's model repository."""
    from ecgscreen_serving.bundle import bundles_to_run
    from ecgscreen_serving.triton_repository import build_repository

    bundles = bundles_to_run(models, demo)
    build_repository(bundles, out, device)
    for card in (bundle.card for bundle in bundles):
        click.echo(f"{card.name} is in {out / card.model / card.triton_version}")
