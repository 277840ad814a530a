"""`ecgscreen backup` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options, servers

if TYPE_CHECKING:
    from collections import Counter

    from ecgscreen_stream.operate.backup import Manifest
    from ecgscreen_stream.servers import Cluster, RedisServer


@click.command()
@click.argument("folder", type=options.FOLDER)
@servers.kafka
def backup(folder: Path, cluster: "Cluster") -> None:
    """Copy the log and the record of deliveries to a new FOLDER. The service may be running."""
    import asyncio

    from ecgscreen_stream.broker import reached
    from ecgscreen_stream.operate.backup import take_backup
    from ecgscreen_stream.topics import ALL

    async def run() -> "Manifest":
        async with reached(cluster, "The backup is unfinished.", ALL) as broker:
            return await take_backup(broker, folder)

    for topic, parts in asyncio.run(run()).parts.items():
        click.echo(f"{sum(part.records for part in parts)} records of {topic}")
    click.echo(f"Wrote {folder}. It is patient data, and is not encrypted.")


@click.command()
@click.argument("folder", type=options.FOLDER)
@click.option("--partitions", type=click.IntRange(1), help="A multiple of the backup's.")
@options.replicas
@click.option("--erase", multiple=True, metavar="PATIENT_ID", help="Leave out, with merged ids.")
@click.option("--overwrite", is_flag=True, help="Though the topics hold what the backup lacks.")
@options.site
@servers.kafka
@servers.redis
def restore(
    folder: Path,
    partitions: int | None,
    replicas: int | None,
    erase: tuple[str, ...],
    overwrite: bool,
    cluster: "Cluster",
    redis: "RedisServer",
    **site_options: Any,
) -> None:
    """Make the log and the record of deliveries again from a backup, and empty the state.

    Stop the workers and deliverers first. Gateways may run on.
    """
    import asyncio

    from ecgscreen_stream.operate.backup import Backup
    from ecgscreen_stream.operate.restore import Changes, restore

    site, _ = options.site_and_policy("UTC", **site_options)
    erased = [options.patient_key(each, site) for each in erase]
    changes = Changes(overwrite, partitions, replicas, erased)
    counts: Counter[str] = asyncio.run(restore(cluster, redis, Backup(folder), changes))
    click.echo(f"{counts['restored']} records restored, {counts['erased']} erased.")
    click.echo("Start the workers. They rebuild the state and the pairs from the log.")
