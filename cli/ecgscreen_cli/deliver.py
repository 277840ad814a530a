"""`ecgscreen deliver`."""

import re
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import connections, options, servers
from ecgscreen_cli.options import FILE, option

if TYPE_CHECKING:
    from ecgscreen_stream.delivery.notice import Destination
    from ecgscreen_stream.servers import Cluster

KINDS = ("to_mllp", "to_fhir", "to_webhook")
COMMAND_LINE = click.core.ParameterSource.COMMANDLINE


@click.group(invoke_without_command=True)
@option("--name", help="Of the destination. Its place in the alerts is kept under it.")
@option("--to-mllp", metavar="URL", help="mllps://HOST:PORT, or mllp://, for ORU^R01.")
@option("--to-fhir", metavar="URL", help="A FHIR R4 server's base.")
@option("--to-webhook", metavar="URL")
@option("--for-tests", is_flag=True, help="It gets test alerts, and no real ones.")
@option(
    "--issuer",
    multiple=True,
    metavar="[AUTHORITY=]NAME",
    help="Of patient ids: HL7's assigning authority, or FHIR's system.",
)
@option("--id-digits", type=click.IntRange(0, 64), help="Pad numbers to this; 0 strips zeros.")
@option(
    "--since",
    metavar="TIME",
    help="Only ECGs since, in UTC.  [default: 7 days before its first start]",
)
@option("--models", type=options.FOLDER, help="To quote each model's validated PPV.")
@option("--facility", default="", help="MSH-4.")
@option("--receiving-application", default="", help="MSH-5.")
@option("--receiving-facility", default="", help="MSH-6.")
@option("--risk-assessment", is_flag=True, help="Send one beside each FHIR Observation.")
@option("--secret-file", type=FILE, help="Signs the webhook.")
@connections.oauth
@option("--tls-ca", type=FILE, help="It signed the destination's certificate.")
@option("--tls-cert", type=FILE, help="Ours, if the destination asks for one.")
@option("--tls-key", type=FILE)
@option(
    "--retry-seconds", type=options.SECONDS, default=300, help="Between tries of a deferred alert."
)
@servers.long_running(9466)
@click.pass_context
def deliver(context: click.Context, /, **settings: Any) -> None:
    """Send alerts to one destination, until SIGTERM."""
    if context.invoked_subcommand:
        if any(context.get_parameter_source(name) == COMMAND_LINE for name in context.params):
            raise click.UsageError("Put the options after the command's name.")
        return
    from ecgscreen_stream.delivery.courier import Route, run_courier
    from ecgscreen_stream.delivery.notice import Addressing
    from ecgscreen_stream.lifecycle import Process

    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", settings["name"] or "", re.ASCII):
        raise click.UsageError("Give --name, of letters, digits, dots and dashes.")
    if sum(bool(settings[kind]) for kind in KINDS) != 1:
        raise click.UsageError("Give one of --to-mllp, --to-fhir and --to-webhook.")
    issuers = {}
    for given in settings["issuer"]:
        authority, _, issuer = (
            given.partition("=") if re.match(r"[^:]*=", given) else ("", "", given)
        )
        issuers[authority.strip().casefold()] = issuer
    route = Route(
        settings["name"],
        _destination(settings),
        Addressing(issuers, settings["id_digits"]),
        settings["for_tests"],
        options.utc_moment(settings["since"], "--since"),
        settings["models"],
        settings["retry_seconds"],
    )
    run_courier(Process(settings["basics"]), route)


def _destination(settings: dict[str, Any]) -> "Destination":
    from yarl import URL

    from ecgscreen_stream.delivery import fhir, hl7, webhook
    from ecgscreen_stream.network import Tls, checked_url, read_secret
    from ecgscreen_stream.web_client import WebClient

    tls = Tls(settings["tls_cert"], settings["tls_key"], settings["tls_ca"])
    if settings["to_mllp"]:
        url = checked_url(settings["to_mllp"], ("mllp", "mllps"), settings["allow_plain_text"])
        if not (url.hostname and url.port):
            raise click.UsageError("--to-mllp needs a port.")
        names = ("facility", "receiving_application", "receiving_facility")
        context = tls.context(server=False) if url.scheme == "mllps" else None
        return hl7.MllpDestination(
            url.hostname, url.port, context, hl7.Parties(*map(settings.__getitem__, names))
        )
    address = settings["to_fhir"] or settings["to_webhook"]
    checked_url(address, ("http", "https"), settings["allow_plain_text"])
    web = WebClient(tls, connections.read_oauth(settings))
    if settings["to_fhir"]:
        if not settings["issuer"]:
            raise click.UsageError("--to-fhir needs --issuer, the system of the record numbers.")
        return fhir.FhirDestination(URL(address), web, settings["risk_assessment"])
    if not settings["secret_file"]:
        raise click.UsageError("--to-webhook needs --secret-file.")
    return webhook.WebhookDestination(
        address, web, webhook.signing_key(read_secret(settings["secret_file"]))
    )


@deliver.command()
@click.argument("name", required=False)
@servers.kafka
def pause(name: str | None, cluster: "Cluster") -> None:
    """Hold the alerts of one destination, or of all. None is lost."""
    import asyncio

    from ecgscreen_stream.delivery import control

    asyncio.run(control.switch(cluster, name, "paused"))
    click.echo(f"Delivery to {name or 'every destination'} is paused.")


@deliver.command()
@click.argument("name", required=False)
@servers.kafka
def resume(name: str | None, cluster: "Cluster") -> None:
    """Send what was held, and go on."""
    import asyncio

    from ecgscreen_stream.delivery import control

    asyncio.run(control.switch(cluster, name, "resumed"))
    click.echo(f"Delivery to {name or 'every destination'} is resumed.")


@deliver.command()
@click.argument("name", required=False)
@click.option(
    "--details", is_flag=True, help="Show the destination's words; they may name patients."
)
@servers.kafka
def status(name: str | None, details: bool, cluster: "Cluster") -> None:
    """Show each destination, and the alerts that it has not taken."""
    import asyncio

    from ecgscreen_stream.delivery import control

    lines = asyncio.run(control.status(cluster, name, details))
    click.echo("\n".join(lines) or "No destination yet.")


@deliver.command()
@click.argument("name")
@click.argument("alert_ids", nargs=-1)
@servers.kafka
def resend(name: str, alert_ids: tuple[str, ...], cluster: "Cluster") -> None:
    """Send again the alerts that a destination refused: those given, or all."""
    import asyncio

    from ecgscreen_stream.delivery import control

    click.echo(f"Alerts queued again: {asyncio.run(control.resend(cluster, name, alert_ids))}")
