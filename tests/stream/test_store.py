import asyncio

import pytest

from ecgscreen.rules.policy import Policy
from ecgscreen_stream.servers import RedisServer
from ecgscreen_stream.state import PartitionHead, PatientState
from ecgscreen_stream.store import Store
from tests.support.facts import at

pytestmark = pytest.mark.servers


def head_at(offset):
    return PartitionHead(next_offset=offset, partitions=1, first_record="", policy=Policy())


def test_a_worker_that_fell_behind_can_neither_read_nor_write(stack):
    soon, late = PatientState(due=at(1)), PatientState(due=at(9))

    async def run():
        store = Store(RedisServer(f"redis://127.0.0.1:{stack.ports.redis}"), "fencing.")
        assert await store.save(0, 0, head_at(5), {"a": soon, "b": late, "c": late})
        assert not await store.save(0, 0, head_at(3), {"a": late})
        assert await store.patients(0, 0, ["a"], None) is None
        assert await store.head(0) == head_at(5)
        assert await store.patients(0, 5, ["b", "new"], at(1)) == {"a": soon, "b": late}
        assert await store.save(0, 5, head_at(6), {"a": PatientState()})
        assert await store.patients(0, 6, ["a"], at(1)) == {}
        await store.close()

    asyncio.run(run())
