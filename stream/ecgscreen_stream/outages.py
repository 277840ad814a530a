"""An outage is waited out in place. It is never a reject."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

from aiokafka.errors import KafkaError
from redis import RedisError

from ecgscreen_serving.triton_client import TritonUnavailableError
from ecgscreen_stream import metrics

T = TypeVar("T")
Service = Literal["kafka", "redis", "triton"]

FIRST_WAIT_S, LONGEST_WAIT_S = 0.2, 3.0
_FAILURES: dict[Service, tuple[type[Exception], ...]] = {
    "kafka": (KafkaError, OSError),
    "redis": (RedisError, OSError),
    "triton": (TritonUnavailableError,),
}

log = logging.getLogger(__name__)


class Outages:
    def __init__(self) -> None:
        self._waiting: Counter[Service] = Counter()

    @property
    def current(self) -> set[Service]:
        return set(+self._waiting)

    async def wait_out(self, service: Service, call: Callable[[], Awaitable[T]]) -> T:
        """Repeats `call`, which must be safe to repeat, until it works."""
        try:
            return await call()
        except _FAILURES[service] as error:
            if not self._waiting[service]:
                # Only our own message is known to quote no key or value.
                cause = error if service == "triton" else type(error).__name__
                log.warning("Waiting for %s: %s", service, cause)
        self._count(service, +1)
        try:
            wait_s = FIRST_WAIT_S
            while True:
                await asyncio.sleep(wait_s)
                try:
                    result = await call()
                except _FAILURES[service]:
                    wait_s = min(2 * wait_s, LONGEST_WAIT_S)
                else:
                    log.info("%s answers again.", service)
                    return result
        finally:
            self._count(service, -1)

    def _count(self, service: Service, change: int) -> None:
        self._waiting[service] += change
        metrics.OUTAGE.labels(service).set(self._waiting[service] > 0)
