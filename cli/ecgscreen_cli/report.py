"""`ecgscreen report`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecgscreen_cli import options, servers
from ecgscreen_cli.extras import need
from ecgscreen_cli.options import option
from ecgscreen_cli.terminal import show

if TYPE_CHECKING:
    from ecgscreen.archive.key import SiteKey
    from ecgscreen.archive.store import Archive
    from ecgscreen_stream.servers import Cluster

MODELS = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option("--alert", metavar="ID", help="Instead, this alert's evidence as a page and a PDF.")
@option(
    "--evidence",
    "most",
    type=click.IntRange(0),
    default=50,
    help="For so many of the newest open alerts.",
)
@option("--models", type=MODELS, help="Folder of model bundles.  [default: that of `screen`]")
@options.archive
@option("--key-file", type=options.FILE, help="With it, the archive gives the lost waveforms.")
@option("--timezone", metavar="ZONE", help="To show times in.  [default: that of `screen`]")
@click.option("--stream", is_flag=True, help="Report on the stream, and only write to DIR.")
@click.option("--since", metavar="TIME", help="Of the stream's period.  [default: 45 days of it]")
@click.option("--until", metavar="TIME", help="The period ends before it.  [default: now]")
@servers.kafka
def report(
    folder: Path,
    alert: str | None,
    most: int,
    models: Path | None,
    archive_url: str,
    key_file: Path | None,
    timezone: str | None,
    stream: bool,
    since: str | None,
    until: str | None,
    cluster: "Cluster",
) -> None:
    """Write DIR/report.html from the output of `screen` in DIR, or from the stream."""
    from tqdm import tqdm

    from ecgscreen.records.site import Site, zone_named
    from ecgscreen_reports.evidence.examine import examine
    from ecgscreen_reports.evidence.models import Models
    from ecgscreen_reports.programme.record import Choice
    from ecgscreen_reports.report import write_evidence, write_report
    from ecgscreen_reports.screened import Screened

    if not stream and (since or until or _typed("kafka") or _typed("prefix")):
        raise click.UsageError("--since, --until, --kafka and --prefix need --stream.")
    archive, choice = _archive(archive_url, key_file), Choice(alert, most)
    if stream:
        from ecgscreen_stream.reporting.period import read_period

        site, bundles = Site(zone := zone_named(timezone)), Models(models)
        period = options.moment(since, "--since", site), options.moment(until, "--until", site)
        programme, cases = read_period(cluster, *period, choice)
        folder.mkdir(parents=True, exist_ok=True)
    else:
        screened = Screened(folder)
        programme, cases = screened.programme, screened.cases(screened.programme.chosen(choice))
        zone, bundles = screened.zone(timezone), screened.models(models)
    examined = examine(cases, bundles, archive)
    evidence = list(tqdm(examined, "Evidence", len(cases), unit="alert", delay=2, leave=False))
    for gap in dict.fromkeys(gap for findings in evidence for gap in findings.gaps):
        show(f"For {sum(gap in each.gaps for each in evidence)} of {len(evidence)} alerts: {gap}")
    if alert is not None:
        page, pdf = write_evidence(folder, evidence[0], zone)
        show(f"The evidence is in {page} and {pdf}")
    else:
        command = shlex.join(["ecgscreen", "report", str(folder), *["--stream"] * stream])
        page = write_report(folder, programme, evidence, zone, command)
        show(f"Open the report in a browser: {page.resolve()}")


def _typed(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source == click.core.ParameterSource.COMMANDLINE


def _archive(url: str, key_file: Path | None) -> "tuple[Archive, SiteKey] | None":
    if key_file is None:
        if _typed("archive_url"):
            raise click.UsageError("--archive needs --key-file.")
        return None
    need("archive")
    from ecgscreen.archive.key import SiteKey
    from ecgscreen.archive.store import Archive

    key = SiteKey.read(key_file)
    return Archive(url, key), key
