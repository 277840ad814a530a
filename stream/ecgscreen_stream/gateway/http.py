"""Uploads over HTTP, FHIR included."""

import asyncio
import hmac
import logging
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from aiohttp import web
from pydantic_core import from_json

from ecgscreen.formats.leads import MAX_FILE_BYTES
from ecgscreen_stream import metrics, topics
from ecgscreen_stream.fhir_search import FHIR_JSON
from ecgscreen_stream.gateway.door import Address, Door
from ecgscreen_stream.gateway.outbox import CONFIRM_TIMEOUT_S, RETRY, Outbox
from ecgscreen_stream.recordings import HEADERS

PATHS = {"/ecg": topics.RECORDINGS, "/labs": topics.LABS, "/patients": topics.PATIENTS}
ISSUES = {202: "informational", 401: "login", 403: "forbidden", 413: "too-long", 503: "transient"}
MAX_HEADER_LENGTH = 128

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_silent = logging.getLogger(f"{__name__}.server")
_silent.disabled = True  # aiohttp quotes the requests that it cannot parse.


def fhir_topic(body: bytes) -> str:
    """Both topics take all of FHIR, but only on this one does time wait for a backlog."""
    return topics.LABS if b'"Observation"' in body else topics.PATIENTS


async def serve(address: Address, door: Door, outbox: Outbox) -> None:
    app = web.Application(client_max_size=MAX_FILE_BYTES, middlewares=[_guard(door)])
    for path, topic in PATHS.items():
        app.router.add_post(path, partial(_upload, outbox, topic))
    for method in ("POST", "PUT"):
        app.router.add_route(method, "/fhir{rest:(/.*)?}", partial(_upload, outbox, None))
    runner = web.AppRunner(app)
    await runner.setup()
    await door.serve("http", address.listen(), partial(_talk, door, runner))


class _Connection(web.RequestHandler):
    def __init__(self, server: Any) -> None:
        super().__init__(
            server, loop=asyncio.get_running_loop(), access_log=_silent, logger=_silent
        )
        self.closed = asyncio.Event()
        self.deadline = asyncio.timeout(None)

    def allow(self, seconds: float) -> None:
        if not (self.closed.is_set() or self.deadline.expired()):
            self.deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self.closed.set()


async def _talk(door: Door, runner: web.AppRunner, connection: socket.socket) -> None:
    protocol = _Connection(runner.server)
    async with protocol.deadline:
        protocol.allow(door.idle_s)
        transport = await door.attach(connection, protocol)
        try:
            await protocol.closed.wait()
        finally:
            transport.abort()


def _guard(door: Door) -> Any:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if door.token and not hmac.compare_digest(given, f"Bearer {door.token}".encode()):
            return _answer(request, 401, "The bearer token is missing or wrong.")
        if "Origin" in request.headers:
            # Or any web page could post to a listener that trusts its machine.
            return _answer(request, 403, "Requests from web pages are refused.")
        try:
            await request.read()
        except web.HTTPRequestEntityTooLarge:
            return _answer(request, 413, "The body is too large.")
        connection: Any = request.protocol
        connection.allow(door.idle_s + CONFIRM_TIMEOUT_S)
        try:
            return await handler(request)
        finally:
            connection.allow(door.idle_s)

    return guard


async def _upload(outbox: Outbox, topic: str | None, request: web.Request) -> web.Response:
    body = await request.read()
    if request.content_type.startswith("multipart/"):
        return _answer(request, 415, "Send the file itself as the body, not a form.")
    if not body or not (topic or _is_fhir(body)):
        return _answer(
            request, 400, "The body is not FHIR in JSON." if body else "The body is empty."
        )
    given = {name: request.headers.get(f"X-{name.replace('_', '-')}") for name in HEADERS}
    headers = {name: value for name, value in given.items() if value}
    if any(len(value) > MAX_HEADER_LENGTH for value in headers.values()):
        return _answer(request, 400, f"A header is over {MAX_HEADER_LENGTH} characters.")
    if await outbox.send("http", topic or fhir_topic(body), body, headers):
        return _answer(request, 202, "Accepted.")
    return _answer(request, 503, RETRY)


def _is_fhir(body: bytes) -> bool:
    try:
        parsed = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return False
    return isinstance(parsed, dict) and "resourceType" in parsed


def _answer(request: web.Request, status: int, text: str) -> web.Response:
    if 400 <= status < 500:
        metrics.RECEIVED.labels("http", "refused").inc()
    headers = {503: {"Retry-After": "5"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status)
    if not request.path.startswith("/fhir"):
        return web.Response(status=status, text=text + "\n", headers=headers)
    severity = "information" if status == 202 else "error"
    issue = {"severity": severity, "code": ISSUES.get(status, "invalid"), "diagnostics": text}
    outcome = {"resourceType": "OperationOutcome", "issue": [issue]}
    return web.json_response(outcome, status=status, headers=headers, content_type=FHIR_JSON)
