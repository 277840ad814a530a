"""An outage is waited out in place. It is never a reject."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

from aiokafka.errors import BrokerResponseError, KafkaError
from redis import RedisError

from ecgscreen_serving.triton_client import TritonUnavailableError
from ecgscreen_stream import metrics
from ecgscreen_stream.servers import refusal

T = TypeVar("T")
Service = Literal["kafka", "redis", "triton", "ehr"]


class EhrAwayError(Exception):
    """Try again later. The message quotes no patient data."""


FIRST_WAIT_S, LONGEST_WAIT_S = 0.2, 3.0
LONGEST_WAIT_FOR_EHR_S = 30.0
_FAILURES: dict[Service, tuple[type[Exception], ...]] = {
    "kafka": (KafkaError, OSError),
    "redis": (RedisError, OSError),
    "triton": (TritonUnavailableError,),
    "ehr": (EhrAwayError,),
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
        waiting, wait_s = False, FIRST_WAIT_S
        try:
            while True:
                try:
                    return await call()
                except _FAILURES[service] as error:
                    if refused := refusal(service, error):
                        raise refused from None
                    # After a final refusal an idempotent producer may never send again.
                    if isinstance(error, BrokerResponseError) and not error.retriable:
                        raise
                    if not self._waiting[service]:
                        # Only our own message is known to quote no key or value.
                        cause = error if service in ("triton", "ehr") else type(error).__name__
                        log.warning("Waiting for %s: %s", service, cause)
                if not waiting:
                    waiting = True
                    self._count(service, +1)
                await asyncio.sleep(wait_s)
                wait_s = min(
                    2 * wait_s, LONGEST_WAIT_FOR_EHR_S if service == "ehr" else LONGEST_WAIT_S
                )
        finally:
            if waiting:
                self._count(service, -1)

    def _count(self, service: Service, change: int) -> None:
        self._waiting[service] += change
        metrics.OUTAGE.labels(service).set(self._waiting[service] > 0)
        if not self._waiting[service]:
            log.info("No longer waiting for %s.", service)
