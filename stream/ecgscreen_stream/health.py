"""Liveness, readiness and metrics over HTTP."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ecgscreen.errors import SetupError
from ecgscreen_stream import metrics
from ecgscreen_stream.consume import Agent
from ecgscreen_stream.outages import Outages, Service

WATCH_INTERVAL_S = 2


@dataclass
class Health:
    outages: Outages
    stall_s: float
    agents: list[Agent] = field(default_factory=list)
    running: bool = False

    def why_not_live(self) -> list[str]:
        overdue = time.monotonic() - self.stall_s
        return [f"{each.topic} is stalled" for each in self.agents if each.progressed_at < overdue]

    def why_not_ready(self) -> list[str]:
        if not self.running:
            return ["starting or stopping"]
        waits = [f"waiting for {service}" for service in sorted(self.outages.current)]
        joining = {agent.app.conf.id for agent in self.agents if agent.joining}
        return [*waits, *(f"{group} is rebalancing" for group in joining), *self.why_not_live()]

    async def watch(self, agent: Agent, needs: Service) -> None:
        """An agent is stalled when it has work, nothing to wait for, and finishes none of it."""

        async def excuse_outages() -> None:
            while True:
                if self.outages.current & {"kafka", needs}:
                    agent.note_progress()  # A restart would not end an outage.
                await asyncio.sleep(WATCH_INTERVAL_S / 2)

        async def measure_lag() -> None:
            while True:
                lag = sum((await self.outages.wait_out("kafka", agent.lag)).values())
                metrics.LAG.labels(agent.topic).set(lag)
                if not lag and not agent.joining:
                    agent.note_progress()
                await asyncio.sleep(WATCH_INTERVAL_S)

        await asyncio.gather(excuse_outages(), measure_lag())

    async def probe(
        self,
        service: Service,
        check: Callable[[], Awaitable[None]],
        every_s: float = WATCH_INTERVAL_S,
    ) -> None:
        """Finds an outage while there is no work to find it."""
        while True:
            await self.outages.wait_out(service, check)
            await asyncio.sleep(every_s)

    async def serve(self, host: str, port: int) -> web.AppRunner:
        def verdict(faults: Callable[[], list[str]]) -> Callable[..., Awaitable[web.Response]]:
            async def respond(_: web.Request) -> web.Response:
                found = faults()
                return web.Response(status=503 if found else 200, text="\n".join(found) or "ok")

            return respond

        async def exposition(_: web.Request) -> web.Response:
            return web.Response(
                body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )

        app = web.Application()
        app.router.add_get("/livez", verdict(self.why_not_live))
        app.router.add_get("/readyz", verdict(self.why_not_ready))
        app.router.add_get("/metrics", exposition)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            await runner.cleanup()
            raise SetupError(
                f"Cannot listen on {host}:{port} ({error.strerror}). Give another --http-port."
            ) from None
        return runner
