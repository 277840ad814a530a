"""Whom a model has seen, so that it is never judged on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from ecgscreen.errors import parse_stored

SEEN_FILE = "seen.json"
# Enough to tell patients apart, in a file of half the size.
MARK_LENGTH = 16


def marks(patients: Iterable[str]) -> frozenset[str]:
    return frozenset(patient[:MARK_LENGTH] for patient in patients)


class _Stored(BaseModel):
    fitted: list[str]
    tuned: list[str]


@dataclass(frozen=True)
class Seen:
    fitted: frozenset[str] = frozenset()
    """The weights learnt from them."""
    tuned: frozenset[str] = frozenset()
    """They chose the epoch, the calibration or the threshold."""

    @classmethod
    def by(cls, bundle: Path) -> Self:
        file = bundle / SEEN_FILE
        if not file.exists():
            return cls()
        stored = parse_stored(_Stored, file.read_bytes(), str(file))
        return cls(frozenset(stored.fitted), frozenset(stored.tuned))

    def plus(self, fitted: Iterable[str] = (), tuned: Iterable[str] = ()) -> Self:
        return type(self)(self.fitted | marks(fitted), self.tuned | marks(tuned))

    def save(self, bundle: Path) -> None:
        stored = _Stored(fitted=sorted(self.fitted), tuned=sorted(self.tuned))
        (bundle / SEEN_FILE).write_text(stored.model_dump_json())
