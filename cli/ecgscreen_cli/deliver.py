"""`ecgscreen deliver`."""

import re
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import connections, options, servers
from ecgscreen_cli.options import FILE, option

if TYPE_CHECKING:
    from ecgscreen_stream.delivery.courier import Route
    from ecgscreen_stream.delivery.notice import Destination
    from ecgscreen_stream.lifecycle import Process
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
@option("--attach-pdf", is_flag=True, help="Follow each alert with its evidence as a PDF.")
@option("--pdf-to", metavar="URL", help="Where the PDFs go.  [default: where the alerts do]")
@option("--pdf-models", type=options.FOLDER, help="To explain scores.  [default: --models]")
@option("--pdf-seconds", type=options.SECONDS, default=120, help="The most that one may take.")
@option("--timezone", metavar="ZONE", help="Of the times in a PDF.  [default: this machine's]")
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
    for_alerts, for_pdfs = _destinations(settings)
    route = Route(
        settings["name"],
        for_alerts,
        Addressing(issuers, settings["id_digits"]),
        settings["for_tests"],
        options.utc_moment(settings["since"], "--since"),
        settings["models"],
        settings["retry_seconds"],
    )
    if settings["pdf_to"] and not settings["attach_pdf"]:
        raise click.UsageError("--pdf-to needs --attach-pdf.")
    attaching = settings["attach_pdf"] and _attaching(route, for_pdfs, settings)
    run_courier(attaching or Process(settings["basics"]), route)


def _attaching(route: "Route", destination: "Destination", settings: dict[str, Any]) -> "Process":
    from ecgscreen.records.site import zone_named
    from ecgscreen_stream.delivery.attacher import Attacher, AttachingProcess
    from ecgscreen_stream.delivery.pdf_maker import PdfMaker, PdfSettings

    basics, models = settings["basics"], settings["pdf_models"] or settings["models"]
    if not (models or route.for_tests):
        raise click.UsageError("--attach-pdf needs --pdf-models or --models.")
    zone = zone_named(settings["timezone"])
    maker = PdfMaker(PdfSettings(basics.cluster, models, zone, settings["pdf_seconds"]))
    attacher = Attacher(route.name, destination, route.addressing, maker, settings["retry_seconds"])
    return AttachingProcess(basics, attacher)


def _destinations(settings: dict[str, Any]) -> "list[Destination]":
    """That of the alerts, and that of their PDFs."""
    from yarl import URL

    from ecgscreen_stream.delivery import fhir, hl7, webhook
    from ecgscreen_stream.network import Tls, checked_url, read_secret
    from ecgscreen_stream.web_client import WebClient

    tls = Tls(settings["tls_cert"], settings["tls_key"], settings["tls_ca"])
    first = next(filter(None, map(settings.get, KINDS)))
    addresses = first, settings["pdf_to"] or first
    schemes = ("mllp", "mllps") if settings["to_mllp"] else ("http", "https")
    urls = [checked_url(each, schemes, settings["allow_plain_text"]) for each in addresses]
    if settings["to_mllp"]:
        names = ("facility", "receiving_application", "receiving_facility")
        parties, lines = hl7.Parties(*map(settings.__getitem__, names)), []
        for flag, url in zip(("--to-mllp", "--pdf-to"), urls, strict=True):
            if not (url.hostname and url.port):
                raise click.UsageError(f"{flag} needs a port.")
            context = tls.context(server=False) if url.scheme == "mllps" else None
            lines.append(hl7.MllpDestination(url.hostname, url.port, context, parties))
        return [*lines]
    # One for both: a server may end a token when it gives the next.
    web = WebClient(tls, connections.read_oauth(settings))
    if settings["to_fhir"]:
        if not settings["issuer"]:
            raise click.UsageError("--to-fhir needs --issuer, the system of the record numbers.")
        return [fhir.FhirDestination(URL(at), web, settings["risk_assessment"]) for at in addresses]
    if not settings["secret_file"]:
        raise click.UsageError("--to-webhook needs --secret-file.")
    key = webhook.signing_key(read_secret(settings["secret_file"]))
    return [webhook.WebhookDestination(at, web, key) for at in addresses]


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
