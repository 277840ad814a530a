"""Lets a command send many records at once, and bounds how many Kafka has yet to confirm."""

import asyncio
from collections import deque

CONFIRM_TIMEOUT_S = 60


class Unconfirmed:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sent: deque[asyncio.Future[object]] = deque()

    async def add(self, sent: asyncio.Future[object]) -> None:
        self._sent.append(sent)
        if len(self._sent) > self._limit:
            await asyncio.wait_for(self._sent.popleft(), CONFIRM_TIMEOUT_S)

    async def wait(self) -> None:
        await asyncio.wait_for(asyncio.gather(*self._sent), CONFIRM_TIMEOUT_S)
