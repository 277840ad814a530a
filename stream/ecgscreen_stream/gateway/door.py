"""Who may connect to a listener, how many at once, and for how long."""

import asyncio
import ipaddress
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from urllib.parse import urlsplit

from ecgscreen.errors import SetupError
from ecgscreen_stream import metrics
from ecgscreen_stream.consume import die
from ecgscreen_stream.network import Tls, is_loopback

HANDSHAKE_TIMEOUT_S = 10

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def read(cls, text: str) -> Self:
        try:
            parts = urlsplit(f"//127.0.0.1:{text}" if text.isdecimal() else f"//{text}")
            if parts.hostname and parts.port:
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise SetupError(f"{text} is neither PORT nor HOST:PORT.")

    def cannot_listen(self, error: OSError) -> SetupError:
        return SetupError(f"Cannot listen on {self.host}:{self.port} ({error.strerror}).")

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise self.cannot_listen(error) from None


def read_networks(given: tuple[str, ...]) -> tuple[Network, ...]:
    try:
        networks = tuple(
            ipaddress.ip_network(each.strip()) for text in given for each in text.split(",")
        )
    except ValueError as error:
        raise SetupError(f"--allow takes addresses and networks: {error}") from None
    if any(network.prefixlen < 8 for network in networks):
        raise SetupError("--allow must name the senders. A network wider than /8 names nobody.")
    return networks


@dataclass(frozen=True)
class Door:
    tls: Tls = field(default_factory=Tls)
    token: str | None = field(default=None, repr=False)
    """For HTTP alone."""
    allowed: tuple[Network, ...] = ()
    max_connections: int = 64
    idle_s: float = 300

    @cached_property
    def context(self) -> ssl.SSLContext | None:
        if not self.tls.cert and (self.tls.ca or self.tls.key):
            raise SetupError("--tls-key and --tls-ca need --tls-cert.")
        return self.tls.context(server=True) if self.tls.cert else None

    def check(self, via: str, address: Address) -> None:
        authenticates = self.tls.ca or (via == "http" and self.token)
        if not ((self.context and authenticates) or self.allowed or is_loopback(address.host)):
            proof = "--tls-ca or --token-file" if via == "http" else "--tls-ca"
            raise SetupError(
                f"Off loopback, --{via} needs --tls-cert with {proof}, or else --allow "
                "with the addresses of the senders."
            )

    async def serve(
        self, via: str, listener: socket.socket, talk: Callable[[socket.socket], Awaitable[None]]
    ) -> None:
        """A connection is judged before a byte of it is read. `talk` returns when it has closed."""
        talking: set[asyncio.Task[None]] = set()
        listener.setblocking(False)
        while True:
            try:
                connection, (host, *_) = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:
                await asyncio.sleep(0.1)  # Out of descriptors, or the sender is gone already.
                continue
            if not self._admits(host):
                _turn_away(via, "not_allowed", connection)
            elif len(talking) >= self.max_connections:
                _turn_away(via, "too_many", connection)
            else:
                talking.add(task := asyncio.create_task(_talk(via, talk, connection)))
                task.add_done_callback(talking.discard)

    def _admits(self, host: str) -> bool:
        sender = ipaddress.ip_address(host)
        return not self.allowed or any(sender in network for network in self.allowed)

    async def attach(
        self, connection: socket.socket, protocol: asyncio.BaseProtocol
    ) -> asyncio.Transport:
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: protocol,
            connection,
            ssl=self.context,
            ssl_handshake_timeout=HANDSHAKE_TIMEOUT_S if self.context else None,
        )
        return transport


def _turn_away(via: str, why: str, connection: socket.socket) -> None:
    metrics.TURNED_AWAY.labels(via, why).inc()
    connection.close()


async def _talk(
    via: str, talk: Callable[[socket.socket], Awaitable[None]], connection: socket.socket
) -> None:
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await talk(connection)
    except TimeoutError:
        metrics.TURNED_AWAY.labels(via, "idle").inc()
    except ssl.SSLError as error:
        metrics.TURNED_AWAY.labels(via, "tls").inc()
        log.warning("A TLS connection to %s failed: %s", via, error.reason)
    except (OSError, EOFError):
        pass  # The sender has gone, and has heard of no success that was not one.
    except Exception as error:  # noqa: BLE001
        die(error)
