"""`ecgscreen models promote` and `rollback`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecgscreen_cli import options, servers
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen_stream.servers import Cluster

BY = "The person who answers for this change."


@click.command()
@click.argument("name")
@options.models_folder
@option("--by", metavar="PERSON", help=BY)
@click.option("--override", metavar="REASON", help="Promote without a sound evaluation.")
@servers.kafka_with(None, "Count the alerts that it would have raised in this stream.")
@click.option("--dry-run", is_flag=True, help="Only show the evidence.")
@click.option("--yes", is_flag=True, help="At a terminal, do not ask.")
def promote(
    name: str,
    models: Path,
    by: str | None,
    override: str | None,
    cluster: "Cluster | None",
    dry_run: bool,
    yes: bool,
) -> None:
    """Show a shadow model's evidence, and make it the live one."""
    from ecgscreen_serving import promotion
    from ecgscreen_serving.bundle import bundle_named, list_bundles
    from ecgscreen_serving.evidence import evidence_of

    bundle = bundle_named(list_bundles(models), name)
    evidence, name = evidence_of(bundle), bundle.card.name
    click.echo("\n".join(evidence.lines()) if evidence else f"{name} has no evaluation")
    if cluster:
        import asyncio

        from ecgscreen_stream.shadow import replay_as_live

        click.echo(asyncio.run(replay_as_live(cluster, bundle.card)))
    elif not bundle.card.is_mortality:
        click.echo("Give --kafka to count the alerts that it would have raised in the stream.")
    if dry_run:
        return
    promotion.check_promotable(bundle, by, override)
    if sys.stdin.isatty() and not yes:
        click.confirm(f"Make {name} live?", abort=True)
    replaced = promotion.promote(models, name, by, override)
    click.echo(f"{name} is live." + (f" {replaced.card.name} is in shadow." if replaced else ""))
    click.echo(f"To undo: ecgscreen models rollback {name} --models {models} --by PERSON")


@click.command()
@click.argument("name")
@options.models_folder
@option("--by", metavar="PERSON", required=True, help=BY)
@click.option("--reason")
def rollback(name: str, models: Path, by: str, reason: str | None) -> None:
    """Put the live model NAME back in shadow, and restore the one that it replaced."""
    from ecgscreen_serving.promotion import roll_back

    restored = roll_back(models, name, by, reason)
    now = f"{restored.card.name} is live again" if restored else "No model of its kind alerts now"
    click.echo(f"{name} is in shadow. {now}.")
