"""An operator's commands. They need Kafka alone, and reach every running deliverer."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager

from ecgscreen.errors import SetupError
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.delivery.ledger import Account, Action, Entry, Ledger
from ecgscreen_stream.servers import Cluster

TIMEOUT_S = 120


@asynccontextmanager
async def _opened(cluster: Cluster, name: str | None) -> AsyncIterator[tuple[Broker, Ledger]]:
    async with reached(cluster, needs=topics.ALL) as broker, asyncio.timeout(TIMEOUT_S):
        ledger = Ledger(broker)
        await ledger.catch_up()
        if name is not None and name not in ledger.accounts:
            known = ", ".join(ledger.accounts) or "none"
            raise SetupError(f"No destination is named {name}. The destinations are: {known}.")
        yield broker, ledger


async def switch(cluster: Cluster, name: str | None, action: Action) -> None:
    async with _opened(cluster, name) as (_, ledger):
        await ledger.write(Entry(action=action, destination=name))


async def resend(cluster: Cluster, name: str, alert_ids: Collection[str]) -> int:
    async with _opened(cluster, name) as (broker, ledger):
        alerts = ledger.account(name).with_action("refused", "deferred", "resend")
        if unknown := set(alert_ids) - {alert.id for alert in alerts}:
            raise SetupError(f"{name} has no undelivered alert {', '.join(sorted(unknown))}.")
        chosen = [alert for alert in alerts if not alert_ids or alert.id in alert_ids]
        for alert in chosen:
            await ledger.write(Entry(action="resend", destination=name, alert=alert))
        await broker.send(chosen)
        return len(chosen)


async def status(cluster: Cluster, name: str | None, with_details: bool) -> list[str]:
    async with _opened(cluster, name) as (_, ledger):
        names = [name] if name else list(ledger.accounts)
        return [line for each in names for line in _lines(each, ledger.account(each), with_details)]


def _lines(name: str, account: Account, with_details: bool) -> Iterator[str]:
    state = "paused" if account.paused else "not paused"
    yield f"{name}: {state}, {len(account.delivered)} delivered, {len(account.undelivered)} not"
    for alert_id, entry in account.undelivered.items():
        assert entry.alert is not None
        when = f"{entry.at:%Y-%m-%d %H:%M} UTC"
        line = f"  {alert_id} revision {entry.alert.revision} {entry.action} {when}"
        yield f"{line} {entry.code or ''} {ascii(entry.detail) if with_details else ''}".rstrip()
