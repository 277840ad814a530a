import asyncio

import pytest
from aiokafka.errors import KafkaConnectionError, NotEnoughReplicasError, OutOfOrderSequenceNumber

from ecgscreen_stream import topics
from ecgscreen_stream.outages import Outages


def seen_by_attempts(*errors):
    outages, remaining, seen = Outages(), list(errors), []

    async def call():
        seen.append(outages.current)
        if remaining:
            raise remaining.pop(0)

    asyncio.run(outages.wait_out("kafka", call))
    return [*seen, outages.current]


def test_an_outage_is_waited_out_and_shown_meanwhile():
    seen = seen_by_attempts(KafkaConnectionError(), NotEnoughReplicasError())
    assert seen == [set(), {"kafka"}, {"kafka"}, set()]


@pytest.mark.parametrize("error", [OutOfOrderSequenceNumber, ZeroDivisionError])
def test_what_waiting_cannot_mend_is_raised(error):
    with pytest.raises(error):
        seen_by_attempts(KafkaConnectionError(), error())


@pytest.mark.servers
def test_a_partition_long_without_a_leader_leaves_the_producer_usable(service, monkeypatch):
    monkeypatch.setattr("ecgscreen_stream.broker.REQUEST_TIMEOUT_S", 2)

    async def send(broker):
        async def one(value):
            await (await broker.enqueue(topics.LABS, value, partition=0))

        await one(b"before")
        with monkeypatch.context() as patch:
            patch.setattr(broker._producer._metadata, "leader_for_partition", lambda _: -1)
            during = asyncio.create_task(Outages().wait_out("kafka", lambda: one(b"during")))
            await asyncio.sleep(3)
        await during
        await one(b"after")

    service.with_broker(send)
    assert [each.value for each in service.records(topics.LABS)] == [b"before", b"during", b"after"]
