"""`ecgscreen gateway`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import connections, options, servers
from ecgscreen_cli.options import FILE, SECONDS, option

if TYPE_CHECKING:
    from ecgscreen_stream.gateway.door import Door
    from ecgscreen_stream.gateway.run import Source
    from ecgscreen_stream.lifecycle import Process

LISTENERS = {"dicom": "C-STORE and C-ECHO", "mllp": "HL7 v2", "http": "uploads and FHIR"}


@click.command()
@options.together(
    *(option(f"--{via}", metavar="[HOST:]PORT", help=f"For {to}.") for via, to in LISTENERS.items())
)
@option("--folder", type=click.Path(True, False, path_type=Path), help="Watch it for ECG files.")
@option("--poll", multiple=True, metavar="URL", help="A FHIR search to follow.")
@option("--site", help="Site of these ECGs.")
@option("--care-setting", help="Care setting of these ECGs.")
@option("--tls-cert", type=FILE, help="The listeners' certificate.")
@option("--tls-key", type=FILE)
@option("--tls-ca", type=FILE, help="Senders must have a certificate that it signed.")
@option("--token-file", type=FILE, help="HTTP senders must give this bearer token.")
@option("--allow", multiple=True, metavar="ADDRESS[/BITS]", help="Only these may connect.")
@option("--max-connections", type=click.IntRange(1, 1000), default=64, help="To each listener.")
@option("--idle-seconds", type=SECONDS, default=300, help="Without a message, it then hangs up.")
@option("--settle-seconds", type=SECONDS, default=3, help="A file must be unchanged this long.")
@option("--patience-seconds", type=SECONDS, default=900, help="And this long if it looks cut off.")
@option("--delete-sent", is_flag=True, help="Instead of keeping files in FOLDER/.sent.")
@option("--poll-seconds", type=SECONDS, default=60)
@option(
    "--poll-days", type=click.FloatRange(0, 36500), default=45, help="At first, look this far back."
)
@option("--poll-ca", type=FILE, help="It signed the FHIR server's certificate.")
@connections.oauth
@servers.redis
@servers.long_running(9465)
def gateway(**settings: Any) -> None:
    """Take ECGs, results and patient events from a hospital's systems, until SIGTERM."""
    from ecgscreen_stream.gateway.folder import WatchedFolder
    from ecgscreen_stream.gateway.run import listener, run_gateway
    from ecgscreen_stream.lifecycle import Process

    process, door = Process(settings["basics"]), _door(settings)
    sources = {via: listener(via, settings[via], door) for via in LISTENERS if settings[via]}
    if folder := settings["folder"]:
        waits = settings["settle_seconds"], settings["patience_seconds"]
        sources["folder"] = WatchedFolder(folder, *waits, not settings["delete_sent"]).serve
    for number, url in enumerate(settings["poll"], 1):
        sources[f"poll {number}"] = _poller(url, process, settings)
    if not sources:
        raise click.UsageError("Give --dicom, --mllp, --http, --folder or --poll.")
    headers = {name: settings[name] for name in ("site", "care_setting") if settings[name]}
    run_gateway(process, sources, headers)


def _door(settings: dict[str, Any]) -> "Door":
    from ecgscreen_stream.gateway.door import Door, read_networks
    from ecgscreen_stream.network import Tls, read_secret

    return Door(
        Tls(settings["tls_cert"], settings["tls_key"], settings["tls_ca"]),
        settings["token_file"] and read_secret(settings["token_file"]),
        read_networks(settings["allow"]),
        settings["max_connections"],
        settings["idle_seconds"],
    )


def _poller(url: str, process: "Process", settings: dict[str, Any]) -> "Source":
    from ecgscreen_stream.gateway.poll import Poller, search_url
    from ecgscreen_stream.network import Tls, checked_url
    from ecgscreen_stream.web_client import WebClient

    checked_url(url, ("http", "https"), settings["allow_plain_text"])
    return Poller(
        search_url(url),
        datetime.now(UTC) - timedelta(days=settings["poll_days"]),
        settings["poll_seconds"],
        WebClient(Tls(ca=settings["poll_ca"]), connections.read_oauth(settings)),
        settings["redis"].client(),
        process.basics.cluster.prefix,
        process.outages,
    ).serve
