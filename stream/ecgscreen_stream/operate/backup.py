"""Copies to a folder the two topics from which all else is rebuilt."""

import gzip
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ecgscreen.errors import SetupError, parse_stored
from ecgscreen.events.base import Moment
from ecgscreen.files import write_whole
from ecgscreen_serving.bundle import checksum
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.operate.search import read_through

MANIFEST = "backup.json"
# In this order, no delivery is of an alert that the copied log does not give.
COPIED = (topics.DELIVERIES, topics.EVENTS)
FEEDS = {
    "score": (topics.RECORDINGS,),
    "score-demo": (topics.RECORDINGS,),
    "decide": (topics.LABS, topics.PATIENTS),
}


class Part(BaseModel):
    records: int
    sha256: str


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    taken_at: Moment
    inputs_read: dict[str, dict[str, dict[int, int]]]
    """Each app's next offset in each input partition. All before it is in the copied log."""
    parts: dict[str, list[Part]] = Field(default_factory=dict)


def _file(folder: Path, topic: str, partition: int) -> Path:
    return folder / f"{topic}-{partition}.jsonl.gz"


async def take_backup(broker: Broker, folder: Path) -> Manifest:
    if folder.exists() and any(folder.iterdir()):
        raise SetupError(f"{folder} is not empty. Give each backup a folder of its own.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    inputs_read = {
        app: {topic: await _next_offsets(broker, app, topic) for topic in its_topics}
        for app, its_topics in FEEDS.items()
    }
    manifest = Manifest(taken_at=datetime.now(UTC), inputs_read=inputs_read)
    for topic in COPIED:
        extents = await broker.extents(topic)
        if any(held.start for held in extents.values()):
            raise SetupError(f"The start of {topic} is gone, so a backup of it would be no use.")
        manifest.parts[topic] = [
            await _copy(broker, topic, partition, extents[partition], folder)
            for partition in sorted(extents)
        ]
    write_whole(folder / MANIFEST, manifest.model_dump_json(indent=2).encode())
    return manifest


async def _next_offsets(broker: Broker, app: str, topic: str) -> dict[int, int]:
    places = await broker.places(broker.cluster.group(app), topic)
    return {partition: place.unread.start for partition, place in places.items()}


async def _copy(broker: Broker, topic: str, partition: int, held: range, folder: Path) -> Part:
    path = _file(folder, topic, partition)
    path.touch(mode=0o600)
    with path.open("wb") as file:
        with gzip.open(file, "wb", compresslevel=3) as lines:
            async for record in read_through(broker, topic, {partition: held}):
                lines.write(record.value.replace(b"\n", b" ") + b"\n")
        file.flush()
        os.fsync(file.fileno())
    return Part(records=len(held), sha256=checksum(path))


class Backup:
    """One that is checked to be whole."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            raise SetupError(f"{folder} has no {MANIFEST}, so it is not a finished backup.")
        self.folder = folder
        self.manifest = parse_stored(Manifest, (folder / MANIFEST).read_bytes(), MANIFEST)
        for topic in COPIED:
            if not self.manifest.parts.get(topic):
                raise SetupError(f"{MANIFEST} lists nothing of {topic}.")
            for partition, part in enumerate(self.manifest.parts[topic]):
                path = _file(folder, topic, partition)
                if not path.is_file() or checksum(path) != part.sha256:
                    raise SetupError(f"{path} is missing or damaged.")

    def sizes(self, topic: str) -> list[int]:
        return [part.records for part in self.manifest.parts[topic]]

    def values(self, topic: str, partition: int) -> Iterator[bytes]:
        with gzip.open(_file(self.folder, topic, partition), "rb") as lines:
            for line in lines:
                yield line[:-1]
