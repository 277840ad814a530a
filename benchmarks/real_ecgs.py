"""Real ECGs for the benchmarks of scoring and of the stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, count, cycle, islice
from pathlib import Path

import ecgscreen
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.publish import MAX_UNCONFIRMED
from ecgscreen_stream.unconfirmed import Unconfirmed

COHORTS = ("chapman-shaoxing/records/*.hea", "mimic-iv-demo/ecg/files/*/*/*.hea")
# No model here was trained or calibrated on these.
UNSEEN = (
    "vendor-files/muse/v9*",
    "vendor-files/philips/*",
    "mimic-iv-demo/ecg/**/*.hea",
    "ludb/**/*.hea",
)
FROM_EACH = 100
_ANYONE = "PATIENT-TO-BE-NAMED."


def passes_the_gate(file: Path | bytes) -> bool:
    return isinstance(prepare(file, Envelope("benchmark"), Site(UTC)), Recording)


def unseen_files(data: Path) -> list[Path]:
    """Those that pass the gate, as a reject would count as a quick score."""
    files = (file for pattern in UNSEEN for file in sorted(data.glob(pattern)))
    return list(filter(passes_the_gate, files))


def new_patients(data: Path) -> Iterator[tuple[str, bytes]]:
    """Without end: an id, and a real waveform as the DICOM file of that adult's ECG of today."""
    headers = chain.from_iterable(sorted(data.glob(each))[:FROM_EACH] for each in COHORTS)
    taken = datetime.now(UTC) - timedelta(hours=1)
    who = {"patient_id": _ANYONE, "acquired_at": taken, "date_only": False, "age_years": 60}
    written = (to_dicom(replace(ecgscreen.read(each), **who)) for each in headers)  # type: ignore[arg-type]
    if not (files := list(filter(passes_the_gate, written))):
        raise FileNotFoundError(f"There are no real cohorts in {data}.")
    ids = (f"{number:0{len(_ANYONE)}}" for number in count(10**7))
    return (
        (id, file.replace(_ANYONE.encode(), id.encode(), 1))
        for id, file in zip(ids, cycle(files), strict=False)
    )


async def publish_backlog(broker: Broker, files: Iterable[bytes], total: int) -> None:
    unconfirmed = Unconfirmed(MAX_UNCONFIRMED)
    for file in islice(files, total):
        await unconfirmed.add(await broker.enqueue(topics.RECORDINGS, file))
    await unconfirmed.wait()
