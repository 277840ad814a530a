"""One record of a Kafka topic, whichever client read it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from ecgscreen.events.base import derive_id
from ecgscreen_stream.bulk import Headers


@dataclass(repr=False, slots=True)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp_s: float
    value: bytes
    headers: Headers = ()

    @property
    def source(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"

    @property
    def fingerprint(self) -> str:
        """Tells this record from one at the same offset of a topic that was made again."""
        return derive_id(round(self.timestamp_s * 1000), self.value.hex())

    def stamped_at(self) -> datetime | None:
        """A publisher sets the timestamp, and may leave it out or set it ahead."""
        believable = 0 < self.timestamp_s <= datetime.now(UTC).timestamp()
        return datetime.fromtimestamp(self.timestamp_s, UTC) if believable else None

    def arrived_at(self) -> datetime:
        return self.stamped_at() or datetime.now(UTC)
