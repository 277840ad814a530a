"""What an agent takes from Faust and when it acks, and where events sent in bulk go."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest
from faust import Event
from faust.types.tuples import ConsumerMessage

from ecgscreen_stream import topics
from ecgscreen_stream.consume import Agent, make_app
from ecgscreen_stream.hand_over import take
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.servers import Cluster
from tests.support.facts import update
from tests.support.service import eventually

CLUSTER = Cluster("127.0.0.1:1")


def fetched(app, *generations):
    """A stream whose queue holds one record from each generation of the group."""
    app.flow_control.resume()
    app.topics._acking_topics.add("t")
    queue, messages = asyncio.Queue(), []
    for offset, generation in enumerate(generations):
        messages.append(
            ConsumerMessage("t", 0, offset, 0, 0, (), None, b"", None, generation_id=generation)
        )
        messages[-1].incref()
        queue.put_nowait(Event(app, None, b"", (), messages[-1]))
    return SimpleNamespace(app=app, channel=SimpleNamespace(queue=queue)), messages


def test_a_record_from_before_a_rebalance_is_neither_taken_nor_acked(tmp_path):
    async def run():
        app = make_app(CLUSTER, "test", 8, tmp_path)
        app.consumer_generation_id = 2
        stream, messages = fetched(app, 1, 2, 2, 2, 2)
        assert [each.message.offset for each in await take(stream, 2, 0)] == [1, 2]
        assert {each.offset for each in app.consumer.unacked} == {1, 2}
        app.flow_control.suspend()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(take(stream, 2, 0), 0.01)
        assert stream.channel.queue.empty()
        assert not any(each.acked for each in messages)

    asyncio.run(run())


def test_a_batch_is_not_acked_before_the_one_ahead_of_it(tmp_path):
    async def run():
        app = make_app(CLUSTER, "test", 8, tmp_path)
        first_may_end, handled = asyncio.Event(), asyncio.Queue()

        async def handle(records):
            if records[0].offset == 0:
                await first_may_end.wait()
            handled.put_nowait(records[0].offset)

        agent = Agent(
            app, SimpleNamespace(cluster=CLUSTER), Outages(), "t", 2, handle, batches_at_once=2
        )
        stream, messages = fetched(app, *[app.consumer_generation_id] * 6)
        consuming = asyncio.create_task(agent._consume(stream))
        try:
            assert await handled.get() == 2
            await asyncio.sleep(0.01)
            assert handled.empty()
            assert not any(each.acked for each in messages)
            first_may_end.set()
            assert [await handled.get(), await handled.get()] == [0, 4]
            assert app.consumer._acked[messages[0].tp] == list(range(6))
        finally:
            app._stopped.set()
            consuming.cancel()

    asyncio.run(run())


def answered(service, topic):
    """The offsets of its first partition, whose records are all poison."""
    sources = (each["source"].split(":") for each in service.events()["rejects"])
    return {int(offset) for name, _, offset, *_ in sources if name.endswith(topic)}


@pytest.mark.servers
def test_what_faust_drops_before_a_partitions_first_commit_is_fetched_again(service, monkeypatch):
    monkeypatch.setenv("SEEKS_BACK", "1")
    for topic in topics.INPUTS:
        service.produce(topic, *[b"poison"] * 5, partition=0)
    service.start_worker(program="tests.stream.dropping")
    eventually(lambda: all(answered(service, each) == set(range(5)) for each in topics.INPUTS))


@pytest.mark.servers
def test_what_faust_drops_for_good_is_handled_before_a_later_record_is_committed(service):
    topic, group = topics.RECORDINGS, service.cluster.group("score-demo")

    def committed_past(offset):
        service.produce(topic, b"poison", partition=0)
        places = service.with_broker(lambda broker: broker.places(group, topic))
        return (places[0].committed or 0) > offset

    # The second worker starts at a commit, and loses its first fetch too.
    for end in (200, 400):
        service.produce(topic, *[b"poison"] * 200, partition=0)
        worker = service.start_worker("--role=score", program="tests.stream.dropping")
        eventually(partial(committed_past, end))
        assert worker.terminate() == 0
        assert answered(service, topic) >= set(range(end))
        assert "skipped records" in worker.log_file.read_text()
        assert "Consumer" not in worker.log_file.read_text()


@pytest.mark.servers
def test_events_in_bulk_go_in_order_where_single_ones_go(service):
    # Enough for several batches in each partition.
    events = [
        update(conditions=(f"{n:01000}",)).model_copy(update={"patient_key": str(n % 50)})
        for n in range(1500)
    ]

    async def send(broker):
        await broker.send(events)
        for each in events:
            value, key = each.model_dump_json().encode(), each.patient_key.encode()
            await broker.enqueue(topics.SCORES, value, key=key)
        await broker._producer.flush()

    service.with_broker(send)
    in_bulk, singly = (
        [(each.partition, each.value) for each in service.records(topic)]
        for topic in (topics.EVENTS, topics.SCORES)
    )
    assert len(in_bulk) == len(events)
    assert in_bulk == singly
