"""`ecgscreen publish`, `worker` and `topics`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options, servers
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen_stream.servers import Cluster

ROLES = ("score", "decide")


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@options.inputs
@options.timezone
@options.site
@servers.kafka
def publish(
    paths: tuple[Path, ...],
    labs: tuple[Path, ...],
    patients: tuple[Path, ...],
    care_setting: str | None,
    cluster: "Cluster",
    **site_options: Any,
) -> None:
    """Put ECG files or folders, lab results and patients on Kafka."""
    import asyncio

    from ecgscreen_serving.inputs import ecg_files
    from ecgscreen_stream import publish as run

    if not (paths or labs or patients):
        raise click.UsageError("Give PATHS, --labs or --patients.")
    site, _ = options.site_and_policy(**site_options)
    total, messages = run.messages(ecg_files(paths, [*labs, *patients]), labs, patients, site)
    given = {"site": site.name, "care_setting": care_setting}
    headers = {name: value for name, value in given.items() if value}
    counts = asyncio.run(run.publish(cluster, total, messages, headers))
    for topic, count in counts.items():
        click.echo(f"{count} to {cluster.prefix}{topic}")


@click.command()
@option("--role", type=click.Choice(ROLES), help="Run one app only.  [default: both]")
@options.site_timezone
@options.models
@options.site
@servers.redis
@servers.triton
@servers.long_running(9464)
@option(
    "--tick-seconds", type=options.SECONDS, default=60, help="How often the log is told the time."
)
def worker(role: str | None, models: Path | None, demo: bool, **given: Any) -> None:
    """Run the Faust apps until SIGTERM."""
    from ecgscreen_serving.bundle import DEMO_BUNDLES, bundles_to_run
    from ecgscreen_stream.lifecycle import Process
    from ecgscreen_stream.worker import Settings, run_worker

    site, policy = options.take_site(given)
    bundles = [] if role == "decide" else bundles_to_run(models, demo)
    settings = Settings(
        roles=[role] if role else ROLES,
        redis=given["redis"],
        triton=given["triton"],
        cards=[bundle.card for bundle in bundles],
        models=models or DEMO_BUNDLES,
        demo=demo,
        site=site,
        policy=policy,
        tick_s=given["tick_seconds"],
    )
    run_worker(Process(given["basics"]), settings)


@click.group()
def topics() -> None:
    """Provision Kafka."""


@topics.command()
@servers.kafka
@option("--partitions", type=click.IntRange(1), default=8, help="The most workers of one role.")
@options.replicas
def create(cluster: "Cluster", partitions: int, replicas: int | None) -> None:
    """Create the topics that are missing."""
    import asyncio

    from ecgscreen_stream.provision import create_topics

    created = asyncio.run(create_topics(cluster, partitions, replicas))
    click.echo(f"Created {', '.join(sorted(created))}" if created else "Every topic exists.")
