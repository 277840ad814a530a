"""`ecgscreen stack`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from platformdirs import user_state_path

from ecgscreen_cli import options
from ecgscreen_cli.options import option

if TYPE_CHECKING:
    from ecgscreen_stream.stack.servers import Stack

PORT = click.IntRange(1, 65535)
stack_dir = option(
    "--stack-dir",
    type=options.FOLDER,
    default=lambda: user_state_path("ecgscreen") / "stack",
    show_default="in your state folder",
    help="Holds the servers' data and logs.",
)


def _show(stack: "Stack") -> None:
    for daemon in stack.daemons:
        state = f"running on 127.0.0.1:{daemon.port}" if daemon.process() else "stopped"
        click.echo(f"{daemon.name:<8}{state}")


@click.group()
def stack() -> None:
    """Run Kafka, Redis and Triton on this machine, without Docker."""


@stack.command()
@stack_dir
@options.models
@option("--kafka-port", type=PORT, default=9092)
@option("--controller-port", type=PORT, default=9093, help="Kafka's own.")
@option("--redis-port", type=PORT, default=6379)
@option("--triton-port", type=PORT, default=8001)
def up(stack_dir: Path, models: Path | None, demo: bool, **ports: int) -> None:
    """Install and start the servers, and create the topics. Without --models, serve the demo."""
    from ecgscreen_serving.bundle import bundles_to_run
    from ecgscreen_stream.stack.servers import Ports, Stack

    bundles = bundles_to_run(models, demo or models is None)
    servers = Stack(
        stack_dir, Ports(**{name.removesuffix("_port"): n for name, n in ports.items()})
    )
    click.echo("Starting the servers.", err=True)
    servers.up(bundles)
    _show(servers)


@stack.command()
@stack_dir
def down(stack_dir: Path) -> None:
    """Stop the servers. Their data is kept."""
    from ecgscreen_stream.stack.servers import Stack

    servers = Stack(stack_dir)
    servers.down()
    _show(servers)


@stack.command()
@stack_dir
def status(stack_dir: Path) -> None:
    """Show which servers run. Exits 1 unless all do."""
    from ecgscreen_stream.stack.servers import Stack

    servers = Stack(stack_dir)
    _show(servers)
    if not all(daemon.process() for daemon in servers.daemons):
        raise SystemExit(1)
