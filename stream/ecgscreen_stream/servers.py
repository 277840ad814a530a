"""Where Kafka and Redis are, and how to get in."""

import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError
from redis import AuthenticationError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from ecgscreen.errors import SetupError
from ecgscreen_stream.network import Tls, is_loopback

CONNECT_TIMEOUT_S = 5
# What Kafka answers to a login that it does not accept.
_UNSUPPORTED_MECHANISM, _ILLEGAL_SASL_STATE, _WRONG_PASSWORD = 33, 34, 58


@dataclass(frozen=True)
class Sasl:
    mechanism: str
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Cluster:
    bootstrap: str
    prefix: str = ""
    """Put before every topic, group and Redis key, so that installations can share servers."""
    tls: Tls | None = None
    sasl: Sasl | None = None

    def __post_init__(self) -> None:
        if self.sasl and self.sasl.mechanism == "PLAIN" and self.exposed:
            raise SetupError("SASL PLAIN without TLS would show the password. Give --kafka-tls.")

    @property
    def addresses(self) -> list[tuple[str, int]]:
        try:
            return [(host, port) for host, port, _ in collect_hosts(self.bootstrap, False)]
        except ValueError:
            raise SetupError("--kafka must look like HOST:PORT,HOST:PORT.") from None

    @property
    def exposed(self) -> bool:
        """Whether traffic leaves this machine in the clear."""
        return not (self.tls or all(is_loopback(host) for host, _ in self.addresses))

    def group(self, name: str) -> str:
        return f"{self.prefix}ecgscreen-{name}"

    def security(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"security_protocol": "SSL" if self.tls else "PLAINTEXT"}
        if self.sasl:
            settings = {
                "security_protocol": f"SASL_{settings['security_protocol']}",
                "sasl_mechanism": self.sasl.mechanism,
                "sasl_plain_username": self.sasl.user,
                "sasl_plain_password": self.sasl.password,
            }
        return settings | {"ssl_context": self.tls and self.tls.context(server=False)}

    async def raise_refusal(self) -> None:
        """After a failure to connect, whose cause aiokafka keeps to itself."""
        for host, port in self.addresses:
            with suppress(KafkaError, OSError):
                try:
                    timeout_ms = CONNECT_TIMEOUT_S * 1000
                    link = await create_conn(
                        host, port, request_timeout_ms=timeout_ms, **self.security()
                    )
                    link.close()
                except (KafkaError, ssl.SSLError) as error:
                    raise refusal("kafka", error) or error from None


@dataclass(frozen=True)
class RedisServer:
    url: str = field(repr=False)
    password: str | None = field(default=None, repr=False)
    tls: Tls | None = None

    def __post_init__(self) -> None:
        if self.tls and not self.url.startswith("rediss://"):
            raise SetupError("Redis's certificates are given, so its URL must start rediss://.")

    @property
    def exposed(self) -> bool:
        parts = urlsplit(self.url)
        return parts.scheme == "redis" and not is_loopback(parts.hostname or "localhost")

    def client(self) -> Redis:
        settings: dict[str, Any] = {"password": self.password}
        if self.tls:
            settings |= {
                "ssl_ca_certs": self.tls.ca,
                "ssl_certfile": self.tls.cert,
                "ssl_keyfile": self.tls.key,
            }
        try:
            # The caller retries, and does so knowing that an outage is under way.
            return Redis.from_url(
                self.url,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=30,
                socket_connect_timeout=CONNECT_TIMEOUT_S,
                **settings,
            )
        except ValueError:
            raise SetupError("The Redis URL must look like redis://HOST:PORT/DB.") from None


def refusal(server: str, error: BaseException) -> SetupError | None:
    """Waiting would not mend these, while a restart reads the secrets afresh."""
    name = server.capitalize()
    for cause in (error, error.__context__):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return SetupError(
                f"{name}'s certificate is refused: {cause.verify_message.rstrip('.')}. "
                f"Check --{server}-ca, and that the certificate names the host in --{server}."
            )
    code = getattr(error, "errno", None) if isinstance(error, KafkaError) else None
    if isinstance(error, AuthenticationError) or code == _WRONG_PASSWORD:
        return SetupError(f"{name} refuses the login. Check the user and --{server}-password-file.")
    if code in (_UNSUPPORTED_MECHANISM, _ILLEGAL_SASL_STATE):
        return SetupError("Kafka does not offer that login on this port. Check --kafka-sasl.")
    return None
