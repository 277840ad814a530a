"""What `decide` stores for one partition of the log."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ecgscreen.events.base import Moment
from ecgscreen.events.facts import Fact
from ecgscreen.events.log import Tick
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.timeline import Published, Timeline


class PatientState(BaseModel):
    schema_version: Literal[1] = 1
    timeline: Timeline = Field(default_factory=Timeline)
    published: Published = Field(default_factory=Published)
    due: Moment | None = None
    rests_until: Moment | None = None
    """A crowded patient is not decided again before this."""
    waiting: list[Annotated[Fact, Field(discriminator="kind")]] = Field(default_factory=list)
    """The facts that came during that rest."""

    def rests_at(self, now: datetime | None) -> bool:
        return self.rests_until is not None and (now is None or now < self.rests_until)


class UnreadState(PatientState):
    """Stands for a patient who rests through a batch, so that their state need not be read."""


class PartitionHead(BaseModel):
    schema_version: Literal[1] = 1
    next_offset: int = 0
    partitions: int
    first_record: str
    """A fingerprint, which tells this log from one that was made again under its name."""
    policy: Policy
    crowded_above: int | None = None
    ticks: dict[int, Moment] = Field(default_factory=dict)
    now: Moment | None = None

    def advance(self, tick: Tick) -> datetime | None:
        """The slowest lab partition's time: unknown until all have ticked, and never going back."""
        self.ticks[tick.lab_partition] = max(tick.at, self.ticks.get(tick.lab_partition, tick.at))
        if len(self.ticks) >= tick.lab_partitions:
            slowest = min(self.ticks.values())
            self.now = max(slowest, self.now or slowest)
        return self.now
