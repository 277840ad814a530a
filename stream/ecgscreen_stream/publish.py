"""Puts ECG files and tables on the input topics."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from tqdm import tqdm

from ecgscreen import read
from ecgscreen.errors import DAMAGE, InputError, Reason
from ecgscreen.events.facts import PatientFact
from ecgscreen.events.outputs import Reject
from ecgscreen.files import load, name_of
from ecgscreen.formats import wfdb
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.formats.leads import MAX_FILE_BYTES
from ecgscreen.records.batch import Layout
from ecgscreen.records.labs import LABS
from ecgscreen.records.patients import PATIENTS
from ecgscreen.records.row import Row
from ecgscreen.records.site import Site
from ecgscreen_serving.inputs import read_tables
from ecgscreen_stream import topics
from ecgscreen_stream.broker import reached
from ecgscreen_stream.servers import Cluster
from ecgscreen_stream.unconfirmed import Unconfirmed

MAX_UNCONFIRMED = 64
_NUMBERS = ("value", "reference_low", "reference_high")


@dataclass(frozen=True)
class Message:
    topic: str
    value: bytes
    key: bytes | None = None


def messages(
    files: Sequence[Path], labs: Sequence[Path], patients: Sequence[Path], site: Site
) -> tuple[int, Iterator[Message | Reject]]:
    """How many there are, and the messages. Patients come first, to be known before their ECGs."""
    rows: list[Message | Reject] = []
    tables: list[tuple[Sequence[Path], Layout[Any], str]] = [
        (patients, PATIENTS, topics.PATIENTS),
        (labs, LABS, topics.LABS),
    ]
    for paths, layout, topic in tables:
        batch = read_tables(paths, _as_messages(layout, topic), site)
        rows += [*batch.facts, *batch.rejects]
    return len(rows) + len(files), chain(rows, map(recording_message, files))


def _as_messages(layout: Layout[Any], topic: str) -> Layout[Any]:
    def message(row: Row) -> Message | str:
        fact: PatientFact | str = layout.read(row)
        if isinstance(fact, str):
            return fact
        # A message stands alone, so what the table as a whole made clear is spelt out.
        fields = {
            **row.cells,
            **{name: row.cells[name].replace(",", ".") for name in _NUMBERS if name in row.cells},
            **{name: row.moment_or_day(name) for name in layout.dates if name != "birth_date"},
            "birth_date": fact.birth_date,
            "site": row.text("site") or row.site.name,
        }
        return Message(topic, to_json(fields), fact.patient_key.encode())

    return replace(layout, read=message)


def recording_message(file: Path) -> Message | Reject:
    try:
        data = load(file, MAX_FILE_BYTES)
        return Message(topics.RECORDINGS, to_dicom(read(file)) if wfdb.recognises(data) else data)
    except InputError as error:
        return Reject.of(name_of(file), error)
    except DAMAGE:
        detail = "The record's header has a field that DICOM cannot hold."
        return Reject.of(name_of(file), InputError(Reason.UNSUPPORTED, detail))


def as_message(outgoing: Message | Reject) -> Message:
    if isinstance(outgoing, Message):
        return outgoing
    topic, key = topics.topic_and_key(outgoing)
    return Message(topic, outgoing.model_dump_json().encode(), key.encode())


async def publish(
    cluster: Cluster,
    total: int,
    outgoing: Iterator[Message | Reject],
    ecg_headers: Mapping[str, str],
) -> Counter[str]:
    """How many records Kafka confirmed, by topic."""
    headers = {topics.RECORDINGS: [(name, value.encode()) for name, value in ecg_headers.items()]}
    counts: Counter[str] = Counter()
    unconfirmed = Unconfirmed(MAX_UNCONFIRMED)
    async with reached(cluster, "It is safe to publish every record again.") as broker:
        for each in tqdm(outgoing, total=total, desc="Publishing", unit="record", mininterval=1):
            each = as_message(each)
            sent = broker.enqueue(
                each.topic, each.value, key=each.key, headers=headers.get(each.topic)
            )
            await unconfirmed.add(await sent)
            counts[each.topic] += 1
        await unconfirmed.wait()
    return counts
