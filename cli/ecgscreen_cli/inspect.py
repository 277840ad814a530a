"""`ecgscreen inspect`."""

import json
from pathlib import Path

import click

from ecgscreen_cli.extras import need


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with all parameters.")
@click.option(
    "--plot-beat",
    "plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the median beat and its waves in this PNG file.",
)
def inspect(file: Path, as_json: bool, plot: Path | None) -> None:
    """Show what an ECG file holds, its measurements, and whether it can be scored."""
    from ecgscreen import measure, read
    from ecgscreen.overview import overview, overview_lines

    if plot:
        need("evaluate")
        if plot.suffix.lower() != ".png":
            raise click.UsageError("--plot-beat must name a .png file.")
    ecg = read(file)
    measured = measure(ecg)
    fields = overview(file, ecg, measured)
    click.echo(json.dumps(fields, indent=2) if as_json else "\n".join(overview_lines(fields)))
    if plot and measured.median_beat is None:
        raise click.ClickException("There is nothing to plot: no beats were found.")
    if plot:
        from ecgscreen_reports.plots import median_beat

        plot.write_bytes(median_beat(measured))
