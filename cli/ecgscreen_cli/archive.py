"""`ecgscreen archive`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options, servers
from ecgscreen_cli.extras import need
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen.archive.writer import ArchiveWriter
    from ecgscreen.rules.policy import Policy
    from ecgscreen_stream.lifecycle import Basics


def _writer(archive_url: str, key_file: Path, policy: "Policy") -> "ArchiveWriter":
    from ecgscreen.archive.key import SiteKey
    from ecgscreen.archive.store import Archive
    from ecgscreen.archive.writer import ArchiveWriter

    key = SiteKey.read(key_file)
    return ArchiveWriter(Archive(archive_url, key, create=True), key, policy)


def _show(counts: Mapping[str, int]) -> None:
    for name, count in counts.items():
        click.echo(f"{count:>9}  {name}")


def _show_run(writer: "ArchiveWriter") -> None:
    from ecgscreen.archive.patients import count_records

    _show(dict(sorted(writer.counts.items())))
    click.echo(f"The archive in {writer.archive.url} now holds:")
    _show(count_records(writer.archive))


@click.group()
def archive() -> None:
    """Keep pseudonymised ECGs and their pairs, for training and validation."""


@archive.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def key(file: Path) -> None:
    """Write a new secret key, from which pseudonyms are made."""
    from ecgscreen.archive.key import write_key

    write_key(file)
    click.echo(f"Wrote {file}. Keep it secret and back it up, apart from the archive.")


@archive.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@options.keyed_archive
@options.inputs
@option("--ecg-table", type=options.FILE, multiple=True, help="What the files lack, by file.")
@options.timezone
@options.site
@option("--rejects", type=click.Path(dir_okay=False, path_type=Path), help="Gets each, as JSON.")
def files(
    paths: tuple[Path, ...],
    archive_url: str,
    key_file: Path,
    labs: tuple[Path, ...],
    patients: tuple[Path, ...],
    ecg_table: tuple[Path, ...],
    care_setting: str | None,
    rejects: Path | None,
    **site_options: Any,
) -> None:
    """Add ECG files or folders, lab results and patients. It is safe to run again."""
    need("archive")
    from ecgscreen.records.ecg_table import ECG_TABLE, match_files
    from ecgscreen.records.labs import LABS
    from ecgscreen.records.patients import PATIENTS
    from ecgscreen_serving.archive_files import archive_files
    from ecgscreen_serving.inputs import Inputs, ecg_files, read_strictly, read_tables

    if not (paths or labs or patients):
        raise click.UsageError("Give PATHS, --labs or --patients.")
    site, policy = options.site_and_policy(**site_options, layouts=(LABS, PATIENTS, ECG_TABLE))
    ours = [*labs, *patients, *ecg_table, key_file, Path(archive_url), *filter(None, [rejects])]
    found = ecg_files(paths, leave_out=ours)
    envelopes = match_files(found, read_strictly(ecg_table, ECG_TABLE, site))
    inputs = Inputs(found, read_tables(labs, LABS, site), read_tables(patients, PATIENTS, site))
    writer = _writer(archive_url, key_file, policy)
    rejected = archive_files(writer, inputs, envelopes, care_setting, site)
    _show_run(writer)
    if rejects:
        rejects.write_text("".join(each.model_dump_json() + "\n" for each in rejected), "utf-8")
    elif rejected:
        click.echo("To see which were rejected and why, give --rejects FILE.")


@archive.command()
@options.keyed_archive
@servers.long_running(9467)
@options.site_timezone
@options.site
@option(
    "--every",
    type=click.FloatRange(0, min_open=True),
    metavar="MINUTES",
    help="Keep running, with health checks, and catch up this often.",
)
def stream(
    archive_url: str,
    key_file: Path,
    basics: "Basics",
    every: float | None,
    **site_options: Any,
) -> None:
    """Add what is new in the stream since the last run."""
    need("archive")
    import asyncio

    from ecgscreen_stream.archiver import archive_once, run_archiver
    from ecgscreen_stream.lifecycle import Process

    site, policy = options.site_and_policy(**site_options)
    writer = _writer(archive_url, key_file, policy)
    if every:
        run_archiver(Process(basics), writer, site, 60 * every)
    asyncio.run(archive_once(basics.cluster, writer, site))
    _show_run(writer)


@archive.command()
@click.argument("patient_id")
@options.keyed_archive
@options.site
@click.option("--even-if-absent", is_flag=True, help="Bar a patient of whom nothing is held yet.")
def erase(
    patient_id: str, archive_url: str, key_file: Path, even_if_absent: bool, **site_options: Any
) -> None:
    """Remove one patient for good, and never store them again."""
    need("archive")
    from ecgscreen.archive.key import SiteKey
    from ecgscreen.archive.patients import all_ids, count_records, survivors
    from ecgscreen.archive.store import Archive

    site, _ = options.site_and_policy("UTC", **site_options)
    patient_key = options.patient_key(patient_id, site)
    site_key = SiteKey.read(key_file)
    store, patient = Archive(archive_url, site_key), site_key.patient(patient_key)
    ids = all_ids([patient], survivors(store))
    held = count_records(store, ids)
    if not (any(held.values()) or even_if_absent or patient in store.erased()):
        raise click.UsageError(
            "The archive holds nothing of this patient. Check the id, --site and --policy, "
            "or give --even-if-absent."
        )
    store.erase(*ids)
    click.echo("Erased:")
    _show(held)


@archive.command()
@options.archive
def status(archive_url: str) -> None:
    """Count what the archive holds."""
    need("archive")
    from ecgscreen.archive.patients import count_records
    from ecgscreen.archive.store import Archive

    store = Archive(archive_url)
    _show(count_records(store) | {"patients erased": len(store.erased())})
