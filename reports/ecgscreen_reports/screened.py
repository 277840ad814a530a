"""A programme and its cases, from the output of `screen`."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import LabResult, ModelScore, ScoredEcg
from ecgscreen.events.log import LOG_EVENT
from ecgscreen.events.outputs import Alert, Pair, Reject, Score
from ecgscreen.files import name_of
from ecgscreen.records.site import zone_named
from ecgscreen_reports.evidence.case import Case, ecg_among
from ecgscreen_reports.evidence.models import Models
from ecgscreen_reports.programme.record import Programme
from ecgscreen_serving.screen_output import FACTS_FILE, OUTPUT_FILES, RUN_FILE, read_lines, read_run

M = TypeVar("M", bound=BaseModel)

WITHOUT_RUN = (
    f"This folder has no {RUN_FILE} and {FACTS_FILE} that match its events: an older release of "
    "`screen` wrote none. So waiting is counted to the latest ECG or TSH, timelines lack the "
    "results that neither paired nor answered, and rejected ECGs are told from rejected records by "
    "their names. Models and files may need --models and the folder in which `screen` ran. Run "
    "`screen` again to have it all."
)
_ROW_OF_A_TABLE = re.compile(r"[:#]\d+$")


class Screened:
    def __init__(self, out: Path) -> None:
        self._out, self._run = out, read_run(out)
        self.programme = programme = Programme(f"the output of screen in {name_of(out)}")
        times: set[datetime | None] = set()
        for score in self._read("scores", Score):
            programme.add_score(score, score.acquired_at)
            times.add(score.acquired_at)
        for alert in self._read("alerts", Alert):
            programme.add_alert(alert)
            times |= {alert.acquired_at, alert.tsh_collected_at}
        of_tables = set(self._run.table_rejects if self._run else ())
        for reject in {each.reject_id: each for each in self._read("rejects", Reject)}.values():
            is_row = not self._run and _ROW_OF_A_TABLE.search(reject.source)
            programme.add_reject(reject, is_ecg=not (is_row or reject.reject_id in of_tables))
        programme.as_of = self._run.as_of if self._run else max(filter(None, times), default=None)
        programme.notes += [] if self._run else [WITHOUT_RUN]
        if {alert.ecg_id for alert in programme.alerts.values()} - programme.scored_ids():
            programme.notes.append("Some alerts have no score here, so the funnel is incomplete.")

    def zone(self, name: str | None) -> tzinfo:
        if self._run and name is None:
            with suppress(SetupError):  # A machine's own zone may have no name.
                return zone_named(self._run.timezone)
        return zone_named(name)

    def models(self, folder: Path | None) -> Models:
        if self._run is None:
            return Models(folder)
        used = Path(self._run.models_folder) if self._run.models_folder else None
        return Models(folder or used, self._run.cards)

    def cases(self, alerts: Sequence[Alert]) -> list[Case]:
        keys = {alert.patient_key for alert in alerts}
        facts, pairs = defaultdict(list), defaultdict(list)
        for fact in self._facts(keys):
            facts[fact.patient_key].append(fact)
        for pair in () if self._run else self._read("pairs", Pair):
            if pair.patient_key in keys:
                pairs[pair.patient_key].append(pair)
        as_of, note = self.programme.as_of, "Files are screened once, so there is one revision."
        note += "" if self._run else " This output kept only the results that paired or answered."
        return [
            Case(
                alert,
                as_of,
                [(as_of or alert.acquired_at, alert)],
                facts[alert.patient_key],
                self._files(ecg_among(facts[alert.patient_key], alert)),
                pairs[alert.patient_key],
                note,
            )
            for alert in alerts
        ]

    def _read(self, name: str, kind: type[M]) -> Iterator[M]:
        return read_lines(self._out / OUTPUT_FILES[name], kind.model_validate_json)

    def _facts(self, keys: Collection[str | None]) -> Iterator[ScoredEcg | LabResult]:
        if self._run:
            for fact in read_lines(self._out / FACTS_FILE, LOG_EVENT.validate_json):
                if isinstance(fact, ScoredEcg | LabResult) and fact.patient_key in keys:
                    yield fact
            return
        by_ecg = defaultdict(list)
        for score in self._read("scores", Score):
            if score.patient_key in keys:
                by_ecg[score.patient_key, score.ecg_id].append(score)
        for scores in by_ecg.values():
            if not any(each.no_alert_reason == "withdrawn" for each in scores):
                yield _ecg_behind(scores)

    def _files(self, ecg: ScoredEcg | None) -> list[tuple[str, Path]]:
        """Unlike `Path.is_file`, this does not raise where a folder is forbidden."""
        if ecg is None:
            return []
        starts = [Path(self._run.working_folder)] if self._run else []
        places = (start / ecg.source for start in (*starts, Path()))
        return [(ecg.source, place) for place in places if os.path.isfile(place)]  # noqa: PTH113


def _ecg_behind(scores: Sequence[Score]) -> ScoredEcg:
    return ScoredEcg(
        **scores[0].model_dump(),
        acquired_on=None,
        arrived_at=None,
        scores=tuple(ModelScore(**each.model_dump(), status=each.model_status) for each in scores),
    )
