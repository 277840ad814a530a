"""Turns rows into facts. A bad row is rejected alone, and the others go on."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ecgscreen.errors import InputError, rejecting_damage
from ecgscreen.events.outputs import Reject
from ecgscreen.records.row import Row

F = TypeVar("F")


@dataclass(frozen=True)
class Layout(Generic[F]):
    """One kind of record."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    dates: tuple[str, ...]
    read: Callable[[Row], F | str]
    """A row's fact, or why the row is skipped."""
    numbers: tuple[str, ...] = ("value",)
    """The columns that show whether a comma marks decimals."""
    in_messages: str = ""
    """Which records of HL7 and FHIR messages it reads: labs, patients, or none."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


@dataclass
class Batch(Generic[F]):
    facts: list[F] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, row: Row | Reject | str, layout: Layout[F]) -> None:
        """A string says why a row is skipped."""
        outcome = _read(row, layout) if isinstance(row, Row) else row
        if isinstance(outcome, Reject):
            self.rejects.append(outcome)
        elif isinstance(outcome, str):
            self.skipped[outcome] += 1
        else:
            self.facts.append(outcome)


def _read(row: Row, layout: Layout[F]) -> F | Reject | str:
    try:
        with rejecting_damage("record"):
            return layout.read(row)
    except InputError as error:
        return Reject.of(row.source, error)


def read_rows(rows: Iterable[Row | Reject | str], layout: Layout[F]) -> Batch[F]:
    batch: Batch[F] = Batch()
    for row in rows:
        batch.add(row, layout)
    return batch
