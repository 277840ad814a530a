"""Puts a record on Kafka, and tells truthfully whether it is there."""

import asyncio
from collections.abc import Mapping

from aiokafka.errors import BrokerResponseError, KafkaError

from ecgscreen_stream import metrics, topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.consume import die

CONFIRM_TIMEOUT_S = 8
RETRY = "Kafka has not confirmed it. Send it again later."


class Outbox:
    def __init__(self, ecg_headers: Mapping[str, str]) -> None:
        self.broker: Broker | None = None
        self._ecg_headers = ecg_headers
        self._sending: set[asyncio.Task[bool]] = set()
        self._overdue: set[asyncio.Task[bool]] = set()

    async def send(
        self, via: str, topic: str, value: bytes, headers: Mapping[str, str] | None = None
    ) -> bool:
        """False means unconfirmed. It may yet arrive, and a second copy does no harm."""
        confirmed = False
        # The producer keeps trying for ever, so behind an overdue record others would only pile up.
        if self.broker and not self._overdue:
            sending = asyncio.create_task(self._send(self.broker, topic, value, headers or {}))
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)
            sending.add_done_callback(self._overdue.discard)
            await asyncio.wait([sending], timeout=CONFIRM_TIMEOUT_S)
            if not sending.done():
                self._overdue.add(sending)
            confirmed = sending.done() and sending.result()
        metrics.RECEIVED.labels(via, "accepted" if confirmed else "retry").inc()
        return confirmed

    async def _send(self, broker: Broker, topic: str, value: bytes, own: Mapping[str, str]) -> bool:
        given = {**self._ecg_headers, **own} if topic == topics.RECORDINGS else {}
        headers = [(name, text.encode(errors="replace")) for name, text in given.items()]
        try:
            await (await broker.enqueue(topic, value, headers=headers))
        except KafkaError as error:
            if isinstance(error, BrokerResponseError) and not error.retriable:
                die(error)  # The producer may never send again.
            return False
        return True

    async def drain(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending)
            await asyncio.sleep(0.1)  # For the answers to leave.
