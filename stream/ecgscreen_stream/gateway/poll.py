"""Polls a FHIR search page by page, and goes on where it stopped."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel
from redis.asyncio import Redis
from yarl import URL

from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.base import Moment, derive_id
from ecgscreen.records.fhir import FIELDS
from ecgscreen_stream.fhir_search import ACCEPT, Json, bundle_in, resources_in
from ecgscreen_stream.gateway.http import fhir_topic
from ecgscreen_stream.gateway.outbox import Outbox
from ecgscreen_stream.outages import EhrAwayError, Outages
from ecgscreen_stream.web_client import Reply, WebClient

# A server stamps a resource before it commits it, and indexes it later still.
OVERLAP = timedelta(minutes=2)
MAX_REMEMBERED = 200_000
INCLUDES = {"Observation": ("specimen",), "Patient": ("link",)}

log = logging.getLogger(__name__)


class Cursor(BaseModel):
    format_version: Literal[1] = 1
    since: Moment
    last_round: Moment | None = None
    this_round: Moment | None = None
    """When each began, by the server's clock."""
    next_page: str | None = None


def search_url(given: str) -> URL:
    url = URL(given)
    if (kind := url.name) not in FIELDS or "_lastUpdated" in url.query:
        raise SetupError(
            f"--poll must search one of {', '.join(FIELDS)}, and leave _lastUpdated to the gateway."
        )
    if "_include" in url.query:
        return url
    # A result is of no use without its patient's record number.
    wanted = [*INCLUDES.get(kind, ()), *(["patient"] if kind != "Patient" else [])]
    wanted += ["medication"] if kind.startswith("Medication") else []
    return url.extend_query([("_include", f"{kind}:{name}") for name in wanted])


@dataclass
class Poller:
    url: URL
    first_since: datetime
    interval_s: float
    web: WebClient
    redis: Redis
    prefix: str
    outages: Outages
    _sent: dict[str, None] = field(default_factory=dict)

    async def serve(self, outbox: Outbox) -> None:
        key = f"{self.prefix}ecgscreen:poll:{derive_id(self.url)}"
        stored: Any = await self.outages.wait_out("redis", partial(self.redis.get, key))
        cursor = Cursor(since=self.first_since)
        if stored:
            cursor = parse_stored(Cursor, stored, "The poller's place in Redis")
        while True:
            await self.outages.wait_out(
                "redis", partial(self.redis.set, key, cursor.model_dump_json())
            )
            if cursor.last_round and not cursor.next_page and not stored:
                await asyncio.sleep(self.interval_s)
            stored = None
            cursor = await self.outages.wait_out("ehr", partial(self._page, cursor, outbox))

    async def _page(self, cursor: Cursor, outbox: Outbox) -> Cursor:
        since = f"ge{cursor.since:%Y-%m-%dT%H:%M:%SZ}"
        first = self.url.extend_query(_lastUpdated=since)
        url = URL(cursor.next_page, encoded=True) if cursor.next_page else first
        reply = await self.web.call("GET", url, ACCEPT | {"Cache-Control": "no-cache"})
        if cursor.next_page and 400 <= reply.status < 500:
            log.warning("A page of the FHIR search has expired, so the search starts again.")
            return cursor.model_copy(update={"next_page": None, "this_round": None})
        if reply.status != 200:
            raise EhrAwayError(f"HTTP {reply.status}")
        bundle = bundle_in(reply)
        await self._forward(bundle, reply.body, outbox)
        began = cursor.this_round or _server_time(reply)
        if following := self._next_page(bundle, url):
            return cursor.model_copy(update={"next_page": following, "this_round": began})
        # Each stretch of time is searched twice: pages shift as resources change under them.
        since_next = max(cursor.since, (cursor.last_round or cursor.since) - OVERLAP)
        return Cursor(since=since_next, last_round=began)

    async def _forward(self, bundle: Json, body: bytes, outbox: Outbox) -> None:
        versions = dict.fromkeys(map(derive_id, resources_in(bundle, self.url.name)))
        if versions.keys() <= self._sent.keys():
            return
        while not await outbox.send("poll", fhir_topic(body), body):
            await asyncio.sleep(1)
        if len(self._sent) > MAX_REMEMBERED:
            self._sent.clear()
        self._sent |= versions

    def _next_page(self, bundle: Json, current: URL) -> str | None:
        links = (each.get("url") for each in bundle["link"] if each.get("relation") == "next")
        if not (link := next(links, None)):
            return None
        try:
            following = current.join(URL(str(link), encoded=True))
            elsewhere = following.origin() != self.url.origin()
        except ValueError:
            elsewhere = True
        if elsewhere or following == current:
            raise EhrAwayError("its link to the next page leads nowhere, or to another server")
        return str(following)


def _server_time(reply: Reply) -> datetime:
    try:
        return parsedate_to_datetime(reply.headers.get("Date", "")).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)
