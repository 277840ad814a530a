"""`ecgscreen inspect`."""

import json
from pathlib import Path

import click

PICTURE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with all parameters.")
@click.option("--plot", type=PICTURE, help="Draw the 12-lead sheet in this SVG, PNG or PDF file.")
@click.option(
    "--plot-beat", type=PICTURE, help="Draw the median beat and its waves in this PNG file."
)
def inspect(file: Path, as_json: bool, plot: Path | None, plot_beat: Path | None) -> None:
    """Show what an ECG file holds, its measurements, and whether it can be scored."""
    from ecgscreen import measure, read
    from ecgscreen.errors import InputError, Reason
    from ecgscreen.overview import overview, overview_lines, rejection_of

    _check_picture(plot, "--plot", (".svg", ".png", ".pdf"), file)
    _check_picture(plot_beat, "--plot-beat", (".png",), file)
    try:
        ecg = read(file)
    except InputError as error:
        if plot and (error.lead or error.reason == Reason.LEADS_IN_TURN):
            from ecgscreen_reports.printout import as_file, unread_printout

            plot.write_bytes(as_file(unread_printout(error), plot.suffix.lower()))
        raise
    measured = measure(ecg)
    fields = overview(file, ecg, measured)
    click.echo(json.dumps(fields, indent=2) if as_json else "\n".join(overview_lines(fields)))
    if plot:
        from ecgscreen_reports.printout import as_file, printout

        plot.write_bytes(as_file(printout(ecg, fields, rejection_of(ecg)), plot.suffix.lower()))
    if plot_beat and measured.median_beat is None:
        raise click.ClickException("There is nothing to plot: no beats were found.")
    if plot_beat:
        from ecgscreen_reports.plots import median_beat

        plot_beat.write_bytes(median_beat(measured))


def _check_picture(picture: Path | None, flag: str, suffixes: tuple[str, ...], file: Path) -> None:
    if picture and picture.suffix.lower() not in suffixes:
        raise click.UsageError(f"{flag} must name a {' or '.join(suffixes)} file.")
    if picture and not picture.parent.is_dir():
        raise click.UsageError(f"The folder {picture.parent} of {flag} does not exist.")
    if picture and picture.resolve() == file.resolve():
        raise click.UsageError(f"{flag} would overwrite the ECG.")
