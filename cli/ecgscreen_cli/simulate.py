"""`ecgscreen simulate`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ecgscreen_cli import options
from ecgscreen_cli.options import option


@click.command()
@option("--out", type=options.FOLDER, required=True, help="Gets ecgs/ and the tables.")
@option("--ecgs", type=click.IntRange(1, 10**6), default=700, help="How many patients have an ECG.")
@option("--days", type=click.FloatRange(0, 3650), default=7, help="The length of the period.")
@option("--end", metavar="TIME", help="The end of the period.  [default: now]")
@option("--seed", type=click.IntRange(0, 10**6), default=0)
@option("--ht-share", type=click.FloatRange(0, 1), help="With a low TSH.  [default: 0.054]")
@option("--pd-share", type=click.FloatRange(0, 1), default=0.01, help="With prodromal PD.")
@options.timezone
def simulate(out: Path, ecgs: int, end: str | None, timezone: str | None, **settings: Any) -> None:
    """Write a simulated hospital's DICOM files and tables."""
    from tqdm import tqdm

    from ecgscreen.records.site import Site, zone_named
    from ecgscreen.simulate.hospital import Hospital, simulate_visits, write_hospital

    site = Site(zone_named(timezone))
    until = options.moment(end, "--end", site) or datetime.now().replace(second=0, microsecond=0)
    visits = simulate_visits(ecgs, Hospital(end=until.astimezone(site.zone), **settings))
    write_hospital(tqdm(visits, total=ecgs, desc="Simulating", unit="ECG", mininterval=1), out)
    click.echo(f"Wrote {ecgs} simulated ECGs, labs.csv, patients.csv and history/ to {out}")
