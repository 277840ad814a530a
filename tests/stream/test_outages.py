import asyncio

import pytest
from aiokafka.errors import KafkaConnectionError, NotEnoughReplicasError, OutOfOrderSequenceNumber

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
