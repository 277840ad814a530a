"""What each destination has been sent. It is a topic, so it outlives Redis and every process."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Any, Literal

from pydantic import Field, ValidationError

from ecgscreen.errors import SetupError
from ecgscreen.events.base import Event, Moment
from ecgscreen.events.outputs import Alert
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.topics import DELIVERIES

Action = Literal["started", "paused", "resumed", "delivered", "deferred", "refused", "resend"]


class Entry(Event):
    action: Action
    destination: str | None
    """None pauses or resumes them all."""
    at: Moment = Field(default_factory=lambda: datetime.now(UTC))
    since: Moment | None = None
    """Of a start: earlier ECGs are not this destination's concern."""
    alert: Alert | None = None
    code: str | None = None
    detail: str | None = None


@dataclass
class Account:
    """Of one destination."""

    since: datetime | None = None
    paused: bool = False
    delivered: dict[str, int] = field(default_factory=dict)
    """The highest revision of each alert."""
    undelivered: dict[str, Entry] = field(default_factory=dict)
    """The last word on each alert whose latest revision has not got through, oldest first."""
    states: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many delivered alerts there are of each model version and state."""
    _counted_as: dict[str, tuple[str, str]] = field(default_factory=dict)
    _ever_held_up: dict[str | None, set[str]] = field(default_factory=dict)
    """By patient, so that no alert has to look through all that are undelivered."""
    _turn: dict[str, int] = field(default_factory=dict)
    _turns: Iterator[int] = field(default_factory=count)

    def apply(self, entry: Entry) -> None:
        alert = entry.alert
        if alert is None:
            self.since = entry.since or self.since
            self.paused = {"paused": True, "resumed": False}.get(entry.action, self.paused)
            return
        waiting = self.undelivered.get(alert.id)
        overtaken = bool(waiting and waiting.alert and waiting.alert.revision > alert.revision)
        if alert.revision <= self.delivered.get(alert.id, 0):
            return
        if entry.action == "delivered":
            self.delivered[alert.id] = alert.revision
            if earlier := self._counted_as.get(alert.id):
                self.states[earlier] -= 1
            self._counted_as[alert.id] = alert.model_version, alert.state
            self.states[alert.model_version, alert.state] += 1
            if not overtaken:
                self.undelivered.pop(alert.id, None)
        elif not overtaken:
            self.undelivered[alert.id] = entry
            self._ever_held_up.setdefault(alert.patient_key, set()).add(alert.id)
            if not waiting:
                self._turn[alert.id] = next(self._turns)

    def wants(self, alert: Alert) -> bool:
        if alert.revision <= self.delivered.get(alert.id, 0):
            return False
        if (waiting := self.undelivered.get(alert.id)) and waiting.alert:
            newer = alert.revision - waiting.alert.revision
            return newer > 0 or (newer == 0 and waiting.action != "refused")
        return alert.id in self.delivered or not self.since or alert.acquired_at >= self.since

    def with_action(self, *actions: Action) -> list[Alert]:
        return [
            each.alert
            for each in self.undelivered.values()
            if each.alert and each.action in actions
        ]

    def is_behind_another(self, alert: Alert) -> bool:
        """Whether an earlier alert of this patient still waits its turn."""
        entries = map(self.undelivered.get, self._ever_held_up.get(alert.patient_key, ()))
        deferred = [each.alert for each in entries if each and each.action == "deferred"]
        # After a merge, a later revision is another patient's.
        waiting = [each.id for each in deferred if each and each.patient_key == alert.patient_key]
        return min(waiting, key=self._turn.__getitem__, default=alert.id) != alert.id


class Ledger:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._next_offset = broker, 0
        self._all_paused = False
        self.accounts: dict[str, Account] = {}

    def account(self, destination: str) -> Account:
        return self.accounts.setdefault(destination, Account(paused=self._all_paused))

    async def catch_up(self) -> None:
        """For one caller at a time."""
        held = (await self._broker.extents(DELIVERIES, [0]))[0]
        if not held.start <= self._next_offset <= held.stop:
            raise SetupError(f"{DELIVERIES} has lost records, so what was sent is not known.")
        async for record in self._broker.records(
            DELIVERIES, 0, range(self._next_offset, held.stop)
        ):
            try:
                self._apply(Entry.model_validate_json(record.value))
            except ValidationError:
                raise SetupError(f"{record.source} is damaged or from a newer release.") from None
            self._next_offset = record.offset + 1

    def _apply(self, entry: Entry) -> None:
        if entry.destination is None:
            self._all_paused = entry.action == "paused"
        named = [self.account(entry.destination)] if entry.destination else self.accounts.values()
        for account in named:
            account.apply(entry)

    async def write(self, entry: Entry) -> bool:
        """Whether the accounts are up to date with it. If not, `catch_up` brings it in."""
        value = entry.model_dump_json().encode()
        stored: Any = await (await self._broker.enqueue(DELIVERIES, value, partition=0))
        if stored.offset != self._next_offset:
            return False
        # Nobody else has written since the last read, so there is nothing to read back.
        self._apply(entry)
        self._next_offset += 1
        return True
