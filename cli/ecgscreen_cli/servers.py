"""Options for Kafka, Redis and Triton. Each group reaches its command as one argument."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

import click

from ecgscreen_cli.options import FILE, SECONDS, F, option, together

if TYPE_CHECKING:
    from ecgscreen_serving.triton_client import TritonServer
    from ecgscreen_stream.lifecycle import Basics
    from ecgscreen_stream.network import Tls
    from ecgscreen_stream.servers import Cluster, RedisServer

Given = dict[str, Any]


def _as_one(name: str, take: Callable[[Given], Any], *options: Any) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        @wraps(command)
        def run(*arguments: Any, **given: Any) -> Any:
            given[name] = take(given)
            return command(*arguments, **given)

        return cast(F, together(*options)(run))

    return decorate


def _certificates(server: str) -> Callable[[F], F]:
    return together(
        option(f"--{server}-ca", type=FILE, help="It signed the server's certificate."),
        option(f"--{server}-cert", type=FILE, help="Ours, if the server asks for one."),
        option(f"--{server}-key", type=FILE),
    )


def _tls(server: str, given: Given) -> "Tls | None":
    from ecgscreen_stream.network import Tls

    cert, key, ca = (given.pop(f"{server}_{part}") for part in ("cert", "key", "ca"))
    if key and not cert:
        raise click.UsageError(f"--{server}-key needs --{server}-cert.")
    if not (given.pop(f"{server}_tls", False) or cert or ca):
        return None
    tls = Tls(cert, key, ca)
    tls.context(server=False)  # Refuses a bad file now, and not at some later connection.
    return tls


def _password(server: str, given: Given) -> str | None:
    from ecgscreen_stream.network import read_secret

    file = given.pop(f"{server}_password_file")
    return read_secret(file, shortest=1) if file else None


def _cluster(given: Given) -> "Cluster | None":
    from ecgscreen_stream.servers import Cluster, Sasl

    bootstrap, prefix, tls = given.pop("kafka"), given.pop("prefix"), _tls("kafka", given)
    login = given.pop("kafka_sasl"), given.pop("kafka_user"), _password("kafka", given)
    if any(login) and not all(login):
        raise click.UsageError(
            "Give --kafka-sasl, --kafka-user and --kafka-password-file together."
        )
    sasl = Sasl(*cast(tuple[str, str, str], login)) if all(login) else None
    return None if bootstrap is None else Cluster(bootstrap, prefix, tls, sasl)


def _redis(given: Given) -> "RedisServer":
    from ecgscreen_stream.servers import RedisServer

    return RedisServer(given.pop("redis"), _password("redis", given), _tls("redis", given))


def _triton(given: Given) -> "TritonServer":
    from ecgscreen_serving.triton_client import TritonServer

    address, tls = given.pop("triton"), _tls("triton", given)
    if tls is None:
        return TritonServer(address)
    return TritonServer(address, True, tls.ca, tls.cert, tls.key or tls.cert)


def _basics(given: Given) -> "Basics":
    from ecgscreen_stream.lifecycle import Basics

    names = ("cluster", "http_host", "http_port", "stall_seconds", "log_level")
    return Basics(*map(given.pop, names))


def kafka_with(default: str | None, text: str) -> Callable[[F], F]:
    """Gives `cluster`."""
    mechanisms = click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], case_sensitive=False)
    return _as_one(
        "cluster",
        _cluster,
        option("--kafka", default=default, help=text),
        option("--prefix", default="", help="Put before every topic, group and Redis key."),
        option("--kafka-tls", is_flag=True, help="Implied by --kafka-ca and --kafka-cert."),
        _certificates("kafka"),
        option("--kafka-sasl", type=mechanisms),
        option("--kafka-user"),
        option("--kafka-password-file", type=FILE),
    )


def kafka(command: F) -> F:
    return kafka_with("127.0.0.1:9092", "Bootstrap servers, with commas between.")(command)


def redis(command: F) -> F:
    return _as_one(
        "redis",
        _redis,
        option(
            "--redis", default="redis://127.0.0.1:6379/0", metavar="URL", help="rediss:// for TLS."
        ),
        option("--redis-password-file", type=FILE),
        _certificates("redis"),
    )(command)


def triton(command: F) -> F:
    return _as_one(
        "triton",
        _triton,
        option("--triton", default="127.0.0.1:8001", metavar="HOST:PORT", help="Its gRPC address."),
        option("--triton-tls", is_flag=True, help="Implied by --triton-ca and --triton-cert."),
        _certificates("triton"),
    )(command)


def long_running(port: int) -> Callable[[F], F]:
    """Gives `basics`, which includes Kafka."""
    health = _as_one(
        "basics",
        _basics,
        option(
            "--http-host", default="127.0.0.1", help="Where /livez, /readyz and /metrics listen."
        ),
        option(
            "--http-port", type=click.IntRange(0, 65535), default=port, help="0 takes a free one."
        ),
        option(
            "--stall-seconds", type=SECONDS, default=180, help="Without progress, /livez fails."
        ),
        option(
            "--log-level",
            type=click.Choice(["debug", "info", "warning"], case_sensitive=False),
            default="info",
        ),
    )
    return together(kafka, health)
