"""`ecgscreen rejects`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ecgscreen_cli import options, servers
from ecgscreen_cli.terminal import show

if TYPE_CHECKING:
    from ecgscreen_stream.broker import Broker
    from ecgscreen_stream.operate.rejects import Listed
    from ecgscreen_stream.servers import Cluster

T = TypeVar("T")

choice = options.together(
    click.argument("ids", nargs=-1),
    click.option("--reason", "reasons", multiple=True, help="Such as unknown_unit."),
    click.option("--cart", "carts", multiple=True),
    click.option("--replayed", "with_replayed", is_flag=True, help="Also those replayed before."),
    options.days,
    servers.kafka,
)


def _with_chosen(
    work: "Callable[[Broker, list[Listed]], Awaitable[T]]", cluster: "Cluster", **chosen: Any
) -> T:
    import asyncio

    from ecgscreen_stream.broker import reached
    from ecgscreen_stream.operate.rejects import Choice, list_rejects

    wanted = Choice(**chosen)

    async def run() -> T:
        async with reached(cluster) as broker:
            return await work(broker, await list_rejects(broker, wanted))

    return asyncio.run(run())


@click.group()
def rejects() -> None:
    """See what the stream could not use, and try it again after a fix."""


@rejects.command("list")
@choice
@click.option("--last", type=click.IntRange(0), default=20, help="Show so many, and count all.")
@click.option("--json", "as_json", is_flag=True, help="Print them all, one on each line.")
def list_(last: int, as_json: bool, **chosen: Any) -> None:
    """Show the rejects, or those whose ids start with IDS, and count them by cause and cart."""
    from ecgscreen_stream.operate.rejects import summary

    async def print_them(_: "Broker", listed: "list[Listed]") -> None:
        if as_json:
            for each in listed:
                click.echo(each.reject.model_dump_json())
            return
        for each in listed[max(0, len(listed) - last) :]:
            show(each.line())
        for line in (f"Rejects: {len(listed)}", *summary(listed)):
            show(line)

    _with_chosen(print_them, **chosen)


@rejects.command()
@choice
@click.option("--all", "everything", is_flag=True, help="Instead of IDS, --reason or --cart.")
def replay(everything: bool, **chosen: Any) -> None:
    """Put the rejects' inputs on their topics again, as they first arrived."""
    from ecgscreen_stream.operate import rejects

    if not (everything or chosen["ids"] or chosen["reasons"] or chosen["carts"]):
        raise click.UsageError("Give IDS, --reason, --cart or --all.")
    fates = _with_chosen(rejects.replay, **chosen)
    click.echo(
        "\n".join(f"{n} {fate}" for fate, n in fates.items()) or "No such reject is waiting."
    )


@rejects.command()
@click.argument("reject_id")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.days
@servers.kafka
def save(reject_id: str, file: Path, **chosen: Any) -> None:
    """Write one reject's input to a new FILE, to look at it or to correct it."""
    from ecgscreen_stream.operate.rejects import input_of

    value = _with_chosen(input_of, ids=[reject_id], with_replayed=True, **chosen)
    file.touch(mode=0o600, exist_ok=False)
    file.write_bytes(value)
    click.echo(f"Wrote {file}. It is patient data.")
