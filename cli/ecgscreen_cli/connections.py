"""Options of the commands that speak to a hospital's systems."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli.options import FILE, F, option, together

if TYPE_CHECKING:
    from ecgscreen_stream.web_client import OAuth


def oauth(command: F) -> F:
    return together(
        option("--token-url", help="OAuth2 endpoint, for FHIR with client credentials."),
        option("--client-id"),
        option("--client-secret-file", type=FILE),
        option("--scope"),
        option("--allow-plain-text", is_flag=True, help="Call other machines without TLS."),
    )(command)


def read_oauth(settings: Mapping[str, Any]) -> "OAuth | None":
    from ecgscreen_stream.network import checked_url, read_secret
    from ecgscreen_stream.web_client import OAuth

    names = ("token_url", "client_id", "client_secret_file")
    token_url, client_id, client_secret_file = (settings[name] for name in names)
    if not (token_url or client_id or client_secret_file):
        return None
    if not (token_url and client_id and client_secret_file):
        raise click.UsageError("Give --token-url, --client-id and --client-secret-file together.")
    checked_url(token_url, ("http", "https"), settings["allow_plain_text"])
    return OAuth(
        token_url, client_id, read_secret(client_secret_file, shortest=1), settings["scope"]
    )
