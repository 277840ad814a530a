"""The folder that `screen` writes, and `report` reads."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from ecgscreen.errors import SetupError, explain, parse_stored
from ecgscreen.events.base import Frozen, Moment
from ecgscreen.files import name_of
from ecgscreen_serving.bundle import Bundle, checksum
from ecgscreen_serving.card import Card
from ecgscreen_serving.screen import Screening

T = TypeVar("T")

OUTPUT_FILES = {name: f"{name}.jsonl" for name in ("scores", "pairs", "alerts", "rejects")}
FACTS_FILE, RUN_FILE = "facts.jsonl", "run.json"
REPORT_FILE, EVIDENCE_PREFIX = "report.html", "alert-"


class Run(Frozen):
    """What a report needs, and the events do not say."""

    format_version: Literal[1] = 1
    as_of: Moment | None
    timezone: str
    working_folder: str
    """Where relative sources start."""
    models_folder: str | None
    cards: tuple[Card, ...]
    table_rejects: tuple[str, ...]
    sha256: dict[str, str]
    """Of the files that it describes, which a crash or an older release could have replaced."""


def files_in(out: Path) -> list[Path]:
    """Ours, which are no input even if they lie among the ECGs."""
    names = (*OUTPUT_FILES.values(), FACTS_FILE, RUN_FILE, REPORT_FILE)
    evidence = (path for kind in ("html", "pdf") for path in out.glob(f"{EVIDENCE_PREFIX}*.{kind}"))
    return [*(out / name for name in names), *evidence]


def write(
    out: Path, screening: Screening, bundles: Sequence[Bundle], models: Path | None, zone: tzinfo
) -> None:
    for name, file_name in OUTPUT_FILES.items():
        _write_lines(out / file_name, getattr(screening.events, name).values())
    _write_lines(out / FACTS_FILE, screening.behind_alerts)
    run = Run(
        as_of=screening.as_of,
        timezone=str(zone),
        working_folder=name_of(Path.cwd()),
        models_folder=models and name_of(models.resolve()),
        cards=tuple(bundle.card for bundle in bundles),
        table_rejects=tuple(screening.table_rejects),
        sha256=_checksums(out),
    )
    _write_lines(out / RUN_FILE, [run])


def _write_lines(path: Path, events: Iterable[BaseModel]) -> None:
    # Renamed into place, so that a crash leaves no half-written result.
    partial = path.with_name(f".{path.name}")
    with partial.open("w", encoding="utf-8") as file:
        for event in events:
            file.write(event.model_dump_json() + "\n")
    partial.replace(path)


def _checksums(out: Path) -> dict[str, str]:
    names = (OUTPUT_FILES["alerts"], OUTPUT_FILES["rejects"], FACTS_FILE)
    return {name: checksum(out / name) for name in names if (out / name).is_file()}


def read_run(out: Path) -> Run | None:
    """None if there is none, or it describes other files."""
    if missing := [name for name in OUTPUT_FILES.values() if not (out / name).is_file()]:
        raise SetupError(f"{out} has no {missing[0]}. Give the --out folder of `ecgscreen screen`.")
    if not (out / RUN_FILE).exists():
        return None
    run = parse_stored(Run, (out / RUN_FILE).read_bytes(), str(out / RUN_FILE))
    return run if run.sha256 == _checksums(out) else None


def read_lines(path: Path, parse: Callable[[bytes], T]) -> Iterator[T]:
    size, name = path.stat().st_size, f"Reading {path.name}"
    with (
        path.open("rb") as file,
        tqdm(desc=name, total=size, unit="B", unit_scale=True, delay=2, leave=False) as progress,
    ):
        for number, line in enumerate(file, 1):
            progress.update(len(line))
            try:
                if line := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield parse(line)
            except ValidationError as error:
                raise SetupError(f"Line {number} of {path} is invalid: {explain(error)}.") from None
