"""The state in Redis. Reads are of one moment, and a write is one compare-and-set."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ecgscreen.errors import SetupError, explain
from ecgscreen_stream.servers import RedisServer
from ecgscreen_stream.state import PartitionHead, PatientState

M = TypeVar("M", bound=BaseModel)

# KEYS: head, patients, due. ARGV[1]: the next offset that the caller saw.
_COMPARE = "if (redis.call('HGET', KEYS[1], 'offset') or '0') ~= ARGV[1] then return false end\n"
_LOAD = (
    _COMPARE
    + """
local names = redis.call('ZRANGEBYSCORE', KEYS[3], '-inf', ARGV[2])
for i = 3, #ARGV do names[#names + 1] = ARGV[i] end
local found = {}
for _, name in ipairs(names) do
  local state = redis.call('HGET', KEYS[2], name)
  if state then found[#found + 1] = {name, state} end
end
return found
"""
)
_SAVE = (
    _COMPARE
    + """
redis.call('HSET', KEYS[1], 'offset', ARGV[2], 'head', ARGV[3])
for i = 4, #ARGV, 3 do
  local name, state, due = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if state == '' then redis.call('HDEL', KEYS[2], name)
  else redis.call('HSET', KEYS[2], name, state) end
  if due == '' then redis.call('ZREM', KEYS[3], name)
  else redis.call('ZADD', KEYS[3], due, name) end
end
return 1
"""
)
_EMPTY = PatientState()


class Store:
    def __init__(self, server: RedisServer, prefix: str) -> None:
        self._redis = server.client()
        self._prefix = prefix
        self._load = self._redis.register_script(_LOAD)
        self._save = self._redis.register_script(_SAVE)

    async def close(self) -> None:
        await self._redis.aclose()

    async def ping(self) -> None:
        await self._redis.ping()

    def _keys(self, partition: int) -> list[str]:
        tag = f"{self._prefix}ecgscreen:{{{partition}}}"
        return [f"{tag}:head", f"{tag}:patients", f"{tag}:due"]

    async def head(self, partition: int) -> PartitionHead | None:
        stored = await self._redis.hget(self._keys(partition)[0], "head")
        return _parse(PartitionHead, stored) if stored else None

    async def patients(
        self, partition: int, next_offset: int, named: Iterable[str], due_by: datetime | None
    ) -> dict[str, PatientState] | None:
        """None if the partition is no longer at `next_offset`."""
        limit = due_by.timestamp() if due_by else "-inf"
        found = await self._load(self._keys(partition), [next_offset, limit, *named])
        if found is None or found is False:
            return None
        return {name.decode(): _parse(PatientState, state) for name, state in found}

    async def save(
        self, partition: int, was_at: int, head: PartitionHead, patients: Mapping[str, PatientState]
    ) -> bool:
        """False, with nothing written, if the partition is no longer at `was_at`."""
        arguments: list[Any] = [was_at, head.next_offset, head.model_dump_json()]
        for name, state in patients.items():
            stored = "" if state == _EMPTY else state.model_dump_json()
            arguments += [name, stored, state.due.timestamp() if state.due else ""]
        return bool(await self._save(self._keys(partition), arguments))


def _parse(kind: type[M], stored: bytes | str) -> M:
    try:
        return kind.model_validate_json(stored)
    except ValidationError as error:
        raise SetupError(
            f"The state in Redis is damaged or from a newer release ({explain(error)})."
        ) from None
