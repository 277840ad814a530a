"""What is on record about one alert, from `screen` or from the stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ecgscreen.events.facts import LabResult, ScoredEcg
from ecgscreen.events.outputs import Alert, Pair
from ecgscreen.files import PathOrBytes


@dataclass(frozen=True, repr=False)
class Case:
    alert: Alert
    as_of: datetime | None
    revisions: Sequence[tuple[datetime, Alert]]
    facts: Sequence[ScoredEcg | LabResult]
    """The patient's."""
    files: Sequence[tuple[str, PathOrBytes]]
    """With their names. They may hold the ECG; none is trusted to."""
    pairs: Sequence[Pair] = ()
    """Where the results themselves were not kept."""
    note: str = ""
    """What the timeline covers."""

    @property
    def ecg(self) -> ScoredEcg | None:
        return ecg_among(self.facts, self.alert)


def ecg_among(facts: Sequence[ScoredEcg | LabResult], alert: Alert) -> ScoredEcg | None:
    ecgs = (fact for fact in facts if isinstance(fact, ScoredEcg))
    return next((ecg for ecg in ecgs if ecg.ecg_id == alert.ecg_id), None)
