"""A worker that is broken on purpose: it commits each batch before it has handled it."""

from ecgscreen_cli.main import main
from ecgscreen_stream import consume

# Long enough to hold several ECGs: a lone one may be a reject, or be sent twice.
BATCH_WAIT_S = 1


async def _consume(agent, stream):
    async for events in stream.noack_take(agent._batch_size, within=BATCH_WAIT_S):
        for event in events:
            await stream.ack(event)
        await agent.app.consumer.commit()
        await agent._handle([consume._record(event.message) for event in events])
        agent.note_progress()


if __name__ == "__main__":
    consume.Agent._consume = _consume
    main()
