"""`ecgscreen inspect`."""

import json
from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(file: Path, as_json: bool) -> None:
    """Show what an ECG file holds and whether it can be scored."""
    from ecgscreen import read
    from ecgscreen.overview import overview

    fields = overview(read(file))
    if as_json:
        click.echo(json.dumps(fields, indent=2))
        return
    for name, value in fields.items():
        text = " ".join(value) if isinstance(value, list) else "" if value is None else str(value)
        # A file's text must not reach the terminal as control codes.
        click.echo(f"{name:<16}{text if text.isprintable() else ascii(text)}".rstrip())
