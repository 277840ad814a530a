"""Narrows the candidates step by step, and remembers who left and why."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ecgscreen_training.cohort.candidates import Candidate


@dataclass
class Selection:
    kept: list[Candidate]
    steps: list[dict[str, Any]] = field(default_factory=list)
    excluded: list[dict[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._count("in the archive", 0, 0)

    def drop_for(self, reason_of: Callable[[Candidate], str | None]) -> None:
        """A step for each reason that applies to anyone."""
        by_reason: dict[str | None, set[Candidate]] = defaultdict(set)
        for candidate in self.kept:
            by_reason[reason_of(candidate)].add(candidate)
        for reason in sorted(filter(None, by_reason)):
            self.drop(reason, by_reason[reason].__contains__)

    def drop(self, reason: str, applies: Callable[[Candidate], bool]) -> None:
        before, self.kept = self.kept, []
        for each in before:
            if applies(each):
                self.excluded.append(
                    {"patient": each.patient, "ecg_id": each.ecg_id, "reason": reason}
                )
            else:
                self.kept.append(each)
        self._count(reason, len(before) - len(self.kept), _patients(before) - _patients(self.kept))

    def keep_one_each(
        self, reason: str, among: Callable[[Candidate], bool], lowest: Callable[[Candidate], Any]
    ) -> None:
        chosen = one_each(filter(among, self.kept), lowest)
        self.drop(reason, lambda each: chosen.get(each.patient, each) is not each)

    def _count(self, reason: str, ecgs: int, patients: int) -> None:
        self.steps.append(
            {
                "step": reason,
                "ECGs excluded": ecgs,
                "patients excluded": patients,
                "ECGs left": len(self.kept),
                "patients left": _patients(self.kept),
            }
        )


def one_each(
    candidates: Iterable[Candidate], lowest: Callable[[Candidate], Any]
) -> dict[str, Candidate]:
    return {each.patient: each for each in sorted(candidates, key=lowest, reverse=True)}


def earliest(candidate: Candidate) -> tuple[float, str]:
    return candidate.acquired_at.timestamp() if candidate.acquired_at else 0, candidate.ecg_id


def _patients(candidates: list[Candidate]) -> int:
    return len({each.patient for each in candidates})
