"""`ecgscreen screen`."""

import shlex
from pathlib import Path
from typing import Any

import click

from ecgscreen_cli import options
from ecgscreen_cli.options import option


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@option("--out", type=options.FOLDER, required=True, help="Folder for the results.")
@options.models
@options.inputs
@options.timezone
@options.site
@option("--as-of", metavar="TIME", help="Decide as at this time.  [default: the latest input's]")
@option("--patient-id", help="For one file that lacks it.")
@option("--acquired-at", metavar="TIME", help="For one file that lacks it.")
@option("--age", type=click.FloatRange(0, 150), metavar="YEARS", help="For one file that lacks it.")
def screen(
    paths: tuple[Path, ...],
    out: Path,
    models: Path | None,
    demo: bool,
    labs: tuple[Path, ...],
    patients: tuple[Path, ...],
    care_setting: str | None,
    as_of: str | None,
    patient_id: str | None,
    acquired_at: str | None,
    age: float | None,
    **site_options: Any,
) -> None:
    """Score ECG files or folders, pair them with lab results and raise alerts, with no servers."""
    from ecgscreen.records.labs import LABS
    from ecgscreen.records.patients import PATIENTS
    from ecgscreen.records.recording import Envelope
    from ecgscreen_serving import screen as run
    from ecgscreen_serving import screen_output
    from ecgscreen_serving.bundle import bundles_to_run
    from ecgscreen_serving.embedded import EmbeddedScorer
    from ecgscreen_serving.inputs import Inputs, ecg_files, read_tables
    from ecgscreen_serving.summary import summarise

    site, policy = options.site_and_policy(**site_options)
    bundles = bundles_to_run(models, demo)
    files = ecg_files(paths, leave_out=[*labs, *patients, *screen_output.files_in(out)])
    if not files:
        raise click.UsageError("There is no file to screen in PATHS.")
    if len(files) > 1 and (patient_id, acquired_at, age) != (None, None, None):
        raise click.UsageError("--patient-id, --acquired-at and --age describe one file only.")
    envelope = Envelope(
        source="",
        patient_id=patient_id and patient_id.strip(),
        acquired_at=options.moment(acquired_at, "--acquired-at", site, exact=True),
        age_years=age,
        care_setting=care_setting,
    )
    until = options.moment(as_of, "--as-of", site)
    inputs = Inputs(files, read_tables(labs, LABS, site), read_tables(patients, PATIENTS, site))
    out.mkdir(parents=True, exist_ok=True)
    scorer = EmbeddedScorer(bundles, one_at_a_time=len(files) == 1)
    screening = run.screen(inputs, scorer, envelope, site, policy, until)
    screen_output.write(out, screening, bundles, models, site.zone)
    if any(bundle.card.demo for bundle in bundles):
        click.echo("Demo models: their scores and alerts are medically meaningless.")
    click.echo("\n".join(summarise(screening, site.zone)))
    click.echo(f"\nEvery score, pair, alert and reject is in {out}")
    click.echo(f"To see them: ecgscreen report {shlex.quote(str(out))}")
