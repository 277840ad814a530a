import asyncio
import time
from types import SimpleNamespace

import pytest

from ecgscreen_stream import health
from ecgscreen_stream.health import Health
from ecgscreen_stream.outages import Outages


@pytest.mark.parametrize(
    ("lag", "joining", "outage", "live"),
    [
        (0, False, None, True),
        (5, False, None, False),
        (0, True, None, False),
        (5, False, "redis", True),
        (5, False, "triton", False),
    ],
)
def test_live_unless_work_waits_for_no_reason(monkeypatch, lag, joining, outage, live):
    monkeypatch.setattr(health, "WATCH_INTERVAL_S", 0.01)
    outages = Outages()
    agent = SimpleNamespace(topic="topic", joining=joining, progressed_at=time.monotonic() - 100)
    agent.note_progress = lambda: setattr(agent, "progressed_at", time.monotonic())
    agent.lag = lambda: asyncio.sleep(0, {0: lag})
    if outage:
        outages._count(outage, +1)
    watcher = Health(outages, stall_s=50, agents=[agent])
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(watcher.watch(agent, needs="redis"), 0.05))
    assert watcher.why_not_live() == ([] if live else ["topic is stalled"])
