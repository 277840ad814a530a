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

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


@dataclass
class Batch(Generic[F]):
    facts: list[F] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def read_rows(rows: Iterable[Row | Reject], layout: Layout[F]) -> Batch[F]:
    batch: Batch[F] = Batch()
    for row in rows:
        if isinstance(row, Reject):
            batch.rejects.append(row)
            continue
        try:
            with rejecting_damage("record"):
                fact = layout.read(row)
        except InputError as error:
            batch.rejects.append(Reject.of(row.source, error))
            continue
        if isinstance(fact, str):
            batch.skipped[fact] += 1
        else:
            batch.facts.append(fact)
    return batch
