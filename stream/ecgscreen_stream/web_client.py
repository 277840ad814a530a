"""Calls an EHR over HTTP, with an OAuth2 token where it needs one."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

import aiohttp
from pydantic_core import from_json
from yarl import URL

from ecgscreen.files import MIB
from ecgscreen_stream.network import Tls
from ecgscreen_stream.outages import EhrAwayError

TIMEOUT_S = 30
MAX_REPLY_BYTES = 16 * MIB
LONGEST_RETRY_AFTER_S = 300
RENEW_EARLY_S = 30
# They say nothing of the request: it will do once the server, or our account, is in order.
AWAY = {401, 408, 429, 502, 503, 504}


@dataclass(frozen=True)
class OAuth:
    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str | None = None


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> dict[str, Any]:
        try:
            parsed = from_json(self.body)
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise EhrAwayError(f"HTTP {self.status} came without the JSON that it should have")
        return parsed


class WebClient:
    def __init__(self, tls: Tls, oauth: OAuth | None = None) -> None:
        self._tls, self._oauth = tls.context(server=False), oauth
        self._session: aiohttp.ClientSession | None = None
        self._token, self._renew_at = "", 0.0

    async def call(
        self, method: str, url: str | URL, headers: Mapping[str, str], **request: Any
    ) -> Reply:
        """Raises EhrAwayError for whatever says nothing of the request itself."""
        if self._oauth:
            headers = {**headers, "Authorization": f"Bearer {await self._fresh_token(self._oauth)}"}
        reply = await self._send(method, url, headers=headers, **request)
        if reply.status == 401:
            self._renew_at = 0
        if reply.status in AWAY or 300 <= reply.status < 400:
            if (wait := reply.headers.get("Retry-After", "")).isdecimal():
                await asyncio.sleep(min(int(wait[:9]), LONGEST_RETRY_AFTER_S))
            raise EhrAwayError(f"HTTP {reply.status}")
        return reply

    async def _fresh_token(self, oauth: OAuth) -> str:
        if time.monotonic() >= self._renew_at:
            form = {"grant_type": "client_credentials"} | (
                {"scope": oauth.scope} if oauth.scope else {}
            )
            # RFC 6749 has both form-encoded before they are joined.
            login = aiohttp.BasicAuth(quote_plus(oauth.client_id), quote_plus(oauth.client_secret))
            headers = {"Authorization": login.encode(), "Accept": "application/json"}
            reply = await self._send("POST", oauth.token_url, data=form, headers=headers)
            granted = reply.json() if reply.status == 200 else {}
            token, life_s = granted.get("access_token"), str(granted.get("expires_in"))
            if not (isinstance(token, str) and token.isprintable()):
                raise EhrAwayError(f"the token endpoint gave HTTP {reply.status} and no token")
            self._token = token
            self._renew_at = time.monotonic() + (int(life_s) if life_s.isdecimal() else 300)
            self._renew_at -= RENEW_EARLY_S
        return self._token

    async def _send(self, method: str, url: str | URL, **request: Any) -> Reply:
        self._session = self._session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(TIMEOUT_S), cookie_jar=aiohttp.DummyCookieJar()
        )
        try:
            # A redirect could take the token, or a patient's data, anywhere.
            sending = self._session.request(
                method, url, ssl=self._tls, allow_redirects=False, **request
            )
            async with sending as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise EhrAwayError(f"the reply is over {MAX_REPLY_BYTES // MIB} MiB")
                return Reply(response.status, response.headers, bytes(body))
        except (aiohttp.ClientError, TimeoutError) as error:
            # By its kind alone: the message has the URL, which may hold a record number.
            raise EhrAwayError(type(error).__name__) from None
