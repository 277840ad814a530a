"""`ecgscreen doctor` and `trace`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options, servers
from ecgscreen_cli.options import option
from ecgscreen_cli.stream import ROLES
from ecgscreen_cli.terminal import show

if TYPE_CHECKING:
    from datetime import datetime

    from ecgscreen_stream.servers import Cluster


@click.command()
@option("--role", type=click.Choice(ROLES), help="Check only what it needs.  [default: both]")
@option("--timezone", metavar="ZONE", help="The workers'.")
@options.models
@options.site
@servers.kafka
@servers.redis
@servers.triton
def doctor(role: str | None, site_name: str | None, date_order: str | None, **given: Any) -> None:
    """Check the servers and settings of a worker, and say how to fix them. Exits 1 on a fault."""
    import asyncio
    from collections import Counter

    from ecgscreen_stream.operate.doctor import Doctor

    levels: Counter[str] = Counter()

    async def examine() -> None:
        async for part, finding in Doctor([role] if role else ROLES, **given).examine():
            levels[finding.level] += 1
            show(f"{finding.level:<8}{part}: {finding.text}")
            if finding.fix:
                show(f"{'':<8}To fix: {finding.fix}")

    asyncio.run(examine())
    click.echo(f"Faults: {levels['FAULT']}. Warnings: {levels['warning']}.")
    if levels["FAULT"]:
        raise SystemExit(1)


@click.command()
@click.argument("ecg", required=False)
@click.option("--patient", metavar="ID", help="Instead, each ECG of this patient.")
@options.days
@options.timezone
@options.site
@servers.kafka
def trace(
    ecg: str | None, patient: str | None, since: "datetime", cluster: "Cluster", **given: Any
) -> None:
    """Tell what happened to an ECG, and why. Exits 1 if it is not found.

    ECG is its file, its place (ecg.recordings:0:17), or the start of its id, of its alert's or
    of its reject's.
    """
    import asyncio

    from ecgscreen_stream.broker import reached
    from ecgscreen_stream.operate.trace import Tracer
    from ecgscreen_stream.topics import ALL

    if (ecg is None) == (patient is None):
        raise click.UsageError("Give ECG or --patient.")
    site, _ = options.take_site(given)

    async def search() -> list[str]:
        async with reached(cluster, needs=ALL) as broker:
            tracer = Tracer(broker, since)
            if ecg is None:
                return await tracer.by_patient(options.patient_key(patient, site))
            if Path(ecg).is_file():
                return await tracer.by_file(Path(ecg), site)
            return await tracer.by_name(ecg)

    lines = asyncio.run(search())
    for line in lines:
        show(line)
    if not lines:
        click.echo(
            f"Kafka has no such ECG since {since:%Y-%m-%d}. Check --days and --prefix, and that "
            "--site and --policy are the workers'. Then look at the gateway and the cart."
        )
        raise SystemExit(1)
