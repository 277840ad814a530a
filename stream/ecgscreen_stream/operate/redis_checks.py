"""What `doctor` asks of Redis. INFO answers even where a provider forbids CONFIG."""

from collections.abc import AsyncIterator

from ecgscreen.rules.policy import Policy
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.decider import mismatch
from ecgscreen_stream.operate.finding import Finding
from ecgscreen_stream.store import Store
from ecgscreen_stream.topics import EVENTS

FULLEST = 0.8


async def check_server(store: Store) -> AsyncIterator[Finding]:
    info = await store.redis.info()
    if not info.get("aof_enabled"):
        yield Finding.fault(
            "Redis keeps no append-only file, so after a restart alerts wait for a replay.",
            "CONFIG SET appendonly yes, and put that in its configuration.",
        )
    elif info.get("aof_last_write_status") != "ok":
        yield Finding.fault("Redis cannot write its append-only file.", "Free its disk.")
    if (policy := info.get("maxmemory_policy")) != "noeviction":
        yield Finding.fault(
            f"Redis has maxmemory-policy {policy}, and could drop patients unnoticed.",
            "CONFIG SET maxmemory-policy noeviction. If it has evicted keys, stop the workers "
            "and empty it.",
        )
    if info.get("role") != "master" or info.get("cluster_enabled"):
        yield Finding.fault("Redis is a replica or a cluster.", "Point --redis at one primary.")
    used, limit = info["used_memory"], info.get("maxmemory") or info.get("total_system_memory")
    if limit and used > FULLEST * limit:
        yield Finding.warning(f"Redis is {used / limit:.0%} full.", "Give it more memory.")
    yield Finding.ok(f"Redis {info['redis_version']} answers, and uses {used / 2**20:.0f} MiB.")


async def check_state(
    store: Store, broker: Broker, policy: Policy | None
) -> AsyncIterator[Finding]:
    differing: set[str] = set()
    for partition in range(broker.partitions.get(EVENTS, 0)):
        if head := await store.head(partition):
            if fault := await mismatch(broker, partition, head):
                yield Finding.fault(fault)
                return
            differing |= {
                name for name, value in policy or () if getattr(head.policy, name) != value
            }
    if differing:
        yield Finding.fault(
            f"The policy in force differs from this one in {', '.join(sorted(differing))}.",
            "Give every worker the same --policy, and restart a `decide` worker.",
        )
