"""Prints text that came from a file or a message."""

import click


def show(line: str) -> None:
    """Control characters are spelt out, so that they cannot steer the terminal."""
    click.echo("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line))
