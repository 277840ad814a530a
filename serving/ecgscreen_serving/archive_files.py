"""Archives folders of cart exports, and lab and patient tables."""

from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ecgscreen.archive.writer import ArchiveWriter, Item
from ecgscreen.events.outputs import Reject
from ecgscreen.files import name_of
from ecgscreen.records.recording import Envelope
from ecgscreen.records.site import Site
from ecgscreen_serving.inputs import Inputs
from ecgscreen_serving.parallel_read import read_all


def archive_files(
    writer: ArchiveWriter,
    inputs: Inputs,
    envelopes: dict[Path, Envelope],
    care_setting: str | None,
    site: Site,
) -> list[Reject]:
    """`care_setting` is that of the files whose envelope has none."""

    def envelope_of(file: Path) -> Envelope:
        given = envelopes.get(file, Envelope(""))
        return replace(given, source=name_of(file), care_setting=given.care_setting or care_setting)

    rejects = [*inputs.patients.rejects, *inputs.labs.rejects]
    items: list[Item] = [*inputs.patients.facts, *inputs.labs.facts, *rejects]
    for item in items:
        writer.add(item)
    for why, count in inputs.labs.skipped.items():
        writer.counts[f"lab rows skipped, {why}"] += count
    read = read_all([(file, envelope_of(file)) for file in inputs.files], site)
    for outcome in tqdm(read, "Archiving", len(inputs.files), unit="ECG", mininterval=1):
        writer.add(outcome)
        if isinstance(outcome, Reject):
            rejects.append(outcome)
    writer.commit()
    return rejects
