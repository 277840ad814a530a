"""The records of `screening.events`: facts, time and policy, so that a replay decides the same."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from ecgscreen.events.base import Event, Moment
from ecgscreen.events.facts import Fact
from ecgscreen.rules.policy import Policy


class Tick(Event):
    """Every lab result that reached this lab partition by `at` is earlier in the log."""

    kind: Literal["tick"] = "tick"
    lab_partition: int = Field(ge=0)
    lab_partitions: int = Field(ge=1)
    at: Moment


class PolicySet(Event):
    kind: Literal["policy"] = "policy"
    policy: Policy
    crowded_above: int | None = Field(default=None, ge=1)
    """A patient with more facts rests between decisions. In the log, so that replays agree."""


LogEvent = Fact | Tick | PolicySet
LOG_EVENT: TypeAdapter[LogEvent] = TypeAdapter(Annotated[LogEvent, Field(discriminator="kind")])
