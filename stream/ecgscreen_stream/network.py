"""Addresses, secrets and TLS, for listeners and clients alike."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from ecgscreen.errors import SetupError

MIN_SECRET_LENGTH = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_secret(file: Path, shortest: int = MIN_SECRET_LENGTH) -> str:
    secret = file.read_text("utf-8-sig", "replace").strip()
    if len(secret) < shortest:
        raise SetupError(f"The secret in {file} must have at least {shortest} characters.")
    return secret


def checked_url(url: str, schemes: tuple[str, str], allow_plain: bool = False) -> SplitResult:
    """`schemes` are the plain one and that with TLS."""
    plain, secure = schemes
    try:
        parts = urlsplit(url)
        valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.username:
        raise SetupError(f"The address must look like {secure}://HOST:PORT, without a password.")
    if parts.scheme == plain and not (allow_plain or is_loopback(parts.hostname or "")):
        raise SetupError(
            f"{plain}://{parts.hostname} would carry patient data or secrets in the clear. "
            f"Use {secure}://, or --allow-plain-text on a network that you trust."
        )
    return parts


@dataclass(frozen=True)
class Tls:
    cert: Path | None = None
    key: Path | None = None
    ca: Path | None = None
    """Signs the other side's certificate."""

    def context(self, server: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        try:
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")
            if self.ca:
                context.load_verify_locations(self.ca)
                context.verify_mode = ssl.CERT_REQUIRED
            elif not server:
                context.load_default_certs()
        except ssl.SSLError as error:
            raise SetupError(
                f"The certificates must be PEM, with their own unencrypted key ({error.reason})."
            ) from None
        return context
