"""The state in Redis. Reads are of one moment, and a write is one compare-and-set."""

import re
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from redis import RedisError

from ecgscreen.errors import SetupError, explain
from ecgscreen.events.facts import Fact
from ecgscreen_stream.servers import RedisServer, refusal
from ecgscreen_stream.state import PartitionHead, PatientState, UnreadState

# KEYS: head, patients, due, resting. ARGV[1]: the next offset that the caller saw.
# The list of what waits for a patient has the same hash tag, and so is on the same server.
_COMPARE = """
if (redis.call('HGET', KEYS[1], 'offset') or '0') ~= ARGV[1] then return false end
local function waiting(name) return KEYS[4] .. ':' .. name end
"""
_LOAD = (
    _COMPARE
    + """
local names = redis.call('ZRANGEBYSCORE', KEYS[3], '-inf', ARGV[2])
for i = 3, #ARGV do names[#names + 1] = ARGV[i] end
local found = {}
for _, name in ipairs(names) do
  local rest = redis.call('HGET', KEYS[4], name)
  if rest and (ARGV[2] == '-inf' or tonumber(rest) > tonumber(ARGV[2])) then
    found[#found + 1] = {name, '', rest}
  else
    local state = redis.call('HGET', KEYS[2], name)
    local facts = rest and redis.call('LRANGE', waiting(name), 0, -1) or {}
    if state then found[#found + 1] = {name, state, facts} end
  end
end
return found
"""
)
_SAVE = (
    _COMPARE
    + """
-- Two commands, so that every save is a transaction in the append-only file. Redis 7.0 can drop
-- those as it loads, and a lone command would then move the offset past the lost patients.
redis.call('HSET', KEYS[1], 'offset', ARGV[2])
redis.call('HSET', KEYS[1], 'head', ARGV[3])
for i = 4, #ARGV, 5 do
  local name, state, facts, due, rest = unpack(ARGV, i, i + 4)
  if facts ~= '' then
    redis.call('RPUSH', waiting(name), facts)
  else
    if state == '' then redis.call('HDEL', KEYS[2], name)
    else redis.call('HSET', KEYS[2], name, state) end
    if redis.call('HDEL', KEYS[4], name) == 1 then redis.call('DEL', waiting(name)) end
    if rest ~= '' then redis.call('HSET', KEYS[4], name, rest) end
  end
  if due == '' then redis.call('ZREM', KEYS[3], name)
  else redis.call('ZADD', KEYS[3], due, name) end
end
return 1
"""
)
_EMPTY = PatientState()
_FACTS = TypeAdapter(list[Fact])


class Store:
    def __init__(self, server: RedisServer, prefix: str) -> None:
        self.redis = server.client()
        self._start = f"{prefix}ecgscreen:{{"
        self._load = self.redis.register_script(_LOAD)
        self._save = self.redis.register_script(_SAVE)

    async def close(self) -> None:
        await self.redis.aclose()

    async def ping(self) -> None:
        await self.redis.ping()

    def _keys(self, partition: int) -> list[str]:
        parts = ("head", "patients", "due", "resting")
        return [f"{self._start}{partition}}}:{part}" for part in parts]

    async def head(self, partition: int) -> PartitionHead | None:
        stored = await self.redis.hget(self._keys(partition)[0], "head")
        with _refusing_damage():
            return PartitionHead.model_validate_json(stored) if stored else None

    async def patients(
        self, partition: int, next_offset: int, named: Iterable[str], due_by: datetime | None
    ) -> dict[str, PatientState] | None:
        """None if the partition is no longer at `next_offset`."""
        limit = due_by.timestamp() if due_by else "-inf"
        found = await self._load(self._keys(partition), [next_offset, limit, *named])
        if found is None or found is False:
            return None
        with _refusing_damage():
            return {name.decode(): _loaded(state, more) for name, state, more in found}

    async def save(
        self, partition: int, was_at: int, head: PartitionHead, patients: Mapping[str, PatientState]
    ) -> bool:
        """False, with nothing written, if the partition is no longer at `was_at`."""
        arguments: list[Any] = [was_at, head.next_offset, head.model_dump_json()]
        for name, state in patients.items():
            times = [at.timestamp() if at else "" for at in (state.due, state.rests_until)]
            if not isinstance(state, UnreadState):
                arguments += [name, pack(state), "", *times]
            elif state.waiting:
                arguments += [name, "", _FACTS.dump_json(state.waiting), *times]
        return bool(await self._save(self._keys(partition), arguments))

    async def clear(self) -> None:
        """Of every partition. No worker may be running."""
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", self._start) + "*"
        async for key in self.redis.scan_iter(pattern, count=1000):
            await self.redis.unlink(key)


@asynccontextmanager
async def store_reached(server: RedisServer, prefix: str) -> AsyncIterator[Store]:
    """For a command, which reports a failure that a worker would wait out."""
    store = Store(server, prefix)
    try:
        yield store
    except RedisError as error:
        raise refusal("redis", error) or SetupError(
            f"Redis failed ({type(error).__name__}). Check --redis, and whether that port wants "
            "rediss:// or --redis-cert."
        ) from None
    finally:
        await store.close()


def pack(state: PatientState) -> bytes:
    return b"" if not state.due and state == _EMPTY else zlib.compress(to_json(state), 1)


def unpack(stored: bytes) -> PatientState:
    """Up to 0.2.0, a state was stored without compression."""
    return PatientState.model_validate_json(
        stored if stored.startswith(b"{") else zlib.decompress(stored)
    )


def _loaded(stored: bytes, more: Any) -> PatientState:
    if not stored:
        return UnreadState(rests_until=datetime.fromtimestamp(float(more), UTC))
    state = unpack(stored)
    for facts in more:
        state.waiting += _FACTS.validate_json(facts)
    return state


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (ValidationError, zlib.error) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise SetupError(
            f"The state in Redis is damaged or from a newer release ({cause})."
        ) from None
