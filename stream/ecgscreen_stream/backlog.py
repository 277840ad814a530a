"""How old the unfinished records are. Each worker sees every partition, owned by anyone or not."""

import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass

from aiokafka.errors import OffsetOutOfRangeError

from ecgscreen_stream import metrics
from ecgscreen_stream.consume import Agent

log = logging.getLogger(__name__)


@dataclass
class _Front:
    """A partition's first unfinished record."""

    offset: int
    since: float
    stamp_s: float | None = None


class Backlog:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._broker, self._topic = agent, agent.broker, agent.topic
        self._group = agent.app.conf.id
        self._app = self._group.removeprefix(self._broker.cluster.group(""))
        self._fronts: dict[int, _Front] = {}
        self._lost: dict[int, int] = {}

    async def measure(self) -> None:
        if kept_ms := (await self._broker.settings([self._topic]))[self._topic].get("retention.ms"):
            kept_s = math.inf if int(kept_ms) < 0 else int(kept_ms) / 1000
            metrics.RETENTION.labels(self._topic).set(kept_s)
        for partition, place in (await self._broker.places(self._group, self._topic)).items():
            if place.expired > self._lost.get(partition, 0):
                log.error("%s records of %s expired unread.", place.expired, self._topic)
                metrics.EXPIRED.labels(self._topic).set_to_current_time()
            self._lost[partition] = place.expired
            age_s, stuck_s = await self._waits(partition, place.unread)
            metrics.LAG_AGE.labels(self._app, self._topic, partition).set(age_s)
            metrics.STUCK.labels(self._app, self._topic, partition).set(stuck_s)

    async def _waits(self, partition: int, unread: range) -> tuple[float, float]:
        front = self._fronts.pop(partition, None)
        if not unread:
            return 0, 0
        if front is None or front.offset != unread.start:
            # While it moves, its owner knows the age without fetching a record.
            self._fronts[partition] = _Front(unread.start, time.monotonic())
            last = self._agent.last_stamps.get(partition)
            moving = front and last and partition in self._agent.owned
            return (time.time() - last.timestamp() if moving and last else 0), 0
        self._fronts[partition] = front
        if front.stamp_s is None:
            with suppress(OffsetOutOfRangeError):
                (record,) = await self._broker.read(self._topic, partition, front.offset, 1)
                front.stamp_s = record.arrived_at().timestamp()
        stuck_s = time.monotonic() - front.since
        return max(stuck_s, time.time() - (front.stamp_s or math.inf)), stuck_s
