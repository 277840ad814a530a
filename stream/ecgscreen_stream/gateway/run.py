"""Runs a gateway's listeners until SIGTERM."""

from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.gateway.door import Address, Door
from ecgscreen_stream.gateway.outbox import Outbox
from ecgscreen_stream.lifecycle import Process

Source = Callable[[Outbox], Coroutine[Any, Any, None]]


def listener(via: str, address: str, door: Door) -> Source:
    where = Address.read(address)
    door.check(via, where)
    return partial(import_module(f"{__package__}.{via}").serve, where, door)


def run_gateway(
    process: Process, sources: Mapping[str, Source], ecg_headers: Mapping[str, str]
) -> NoReturn:
    outbox = Outbox(ecg_headers)

    async def start() -> str:
        # Before Kafka, so that a sender is told to try again even if it is away from the start.
        for source in sources.values():
            process.spawn(source(outbox))
        outbox.broker = broker = await process.connect((*topics.INPUTS, topics.REJECTS))
        process.spawn(process.health.probe("kafka", partial(_ping, broker)))
        process.on_stop.append(outbox.drain)
        return ", ".join(sources)

    process.run(start)


async def _ping(broker: Broker) -> None:
    await broker.extents(topics.LABS, [0])
