"""Reads the EHR's tables into charts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ecgscreen.archive.key import SiteKey
from ecgscreen.errors import InputError, Reason, SetupError
from ecgscreen.events.base import LAST_YEAR
from ecgscreen.events.outputs import Reject
from ecgscreen.formats import fields
from ecgscreen.records.batch import Layout, read_rows
from ecgscreen.records.files import file_rows
from ecgscreen.records.patients import PATIENTS
from ecgscreen.records.row import Row, simplified
from ecgscreen.records.site import Site
from ecgscreen_training.cohort.chart import Chart, Review
from ecgscreen_training.cohort.codes import Tagger, cause_of_death

USUAL_SUPPLY_DAYS = 30
LONGEST_SUPPLY_DAYS = 36_500
LOW_EJECTION_FRACTION = 35
# Given now, the table has the last word on a birth date.
AFTER_THE_ARCHIVE = datetime(LAST_YEAR, 1, 1, tzinfo=UTC)
_POSITIONS = {"primary": True, "principal": True, "p": True, "secondary": False, "s": False}
_OF_THE_SERVICE = (
    *("birth_date", "sex", "conditions", "drugs", "deceased", "opted_out"),
    *("withdrawn_ecg_ids", "merged_into"),
)


def _layout(required: tuple[str, ...], optional: tuple[str, ...] = ()) -> Layout[Any]:
    dates = tuple(name for name in required + optional if name.endswith(("_on", "_date")))
    optional = tuple(dict.fromkeys((*optional, "site")))
    numbers = ("ejection_fraction", "days_supply")
    return Layout(("patient_id", *required), optional, dates, str, numbers)


LAYOUTS = {
    "patients": _layout(
        (), (*_OF_THE_SERVICE, "race", "died_on", "cause_of_death", "first_seen_on", "last_seen_on")
    ),
    "diagnoses": _layout(("code", "diagnosed_on"), ("primary",)),
    "prescriptions": _layout(("drug", "started_on"), ("ended_on", "days_supply")),
    "echos": _layout(("ejection_fraction", "measured_on")),
    "review": _layout(("pd",), ("incidence_on",)),
}


class ChartReader:
    """Keeps only what concerns the patients that have a chart."""

    def __init__(self, charts: Mapping[str, Chart], key: SiteKey, tagger: Tagger) -> None:
        self._charts, self._key, self._tagger = charts, key, tagger
        self.rejects: list[Reject] = []

    def read(self, kind: str, files: Sequence[Path], site: Site, needs: Sequence[str] = ()) -> None:
        layout = LAYOUTS[kind]
        layout = replace(
            layout,
            required=(*layout.required, *needs),
            read=partial(self._file, getattr(self, f"_{kind}")),
        )
        for file in files:
            rows = tqdm(file_rows(file, layout, site), file.name, unit="row", delay=2)
            batch = read_rows(rows, layout)
            self.rejects += batch.rejects
            if batch.skipped["stranger"] and not batch.skipped["filed"] and not batch.rejects:
                raise SetupError(
                    f"No patient in {file} has an ECG in the archive. "
                    "Are the ids, --site and --policy the same as when it was filled?"
                )

    def _file(self, enter: Callable[[Chart, Row], None], row: Row) -> str:
        chart = self._charts.get(self._key.patient(row.patient()["patient_key"]))
        if chart is None:
            return "stranger"
        enter(chart, row)
        return "filed"

    def _patients(self, chart: Chart, row: Row) -> None:
        update = PATIENTS.read(replace(row, arrived_at=AFTER_THE_ARCHIVE))
        assert not isinstance(update, str)
        if update.merged_into:
            detail = "Merges must be in the archive: give this table to `archive files`."
            raise InputError(Reason.UNSUPPORTED, detail)
        died_on, *seen = map(row.day, ("died_on", "first_seen_on", "last_seen_on"))
        race = (row.text("race") or "").casefold() or None
        found = {"sex": fields.sex(row.text("sex")), "race": race, "died_on": died_on}
        found["cause_of_death"] = cause_of_death(row.text("cause_of_death"))
        for name, value in found.items():
            if value and getattr(chart, name) not in (None, value):
                raise InputError(Reason.AMBIGUOUS, f"An earlier row gives another {name}.")
            setattr(chart, name, value or getattr(chart, name))
        chart.updates.append(self._key.disguise(update))
        for day in seen:
            chart.see(day)

    def _diagnoses(self, chart: Chart, row: Row) -> None:
        tags = set().union(*map(self._tagger.condition, row.entries("code", required=True)))
        if "pd code" in tags and _is_primary(row):
            tags.add("primary pd code")
        chart.note(tags, _required_day(row, "diagnosed_on"))

    def _prescriptions(self, chart: Chart, row: Row) -> None:
        tags, start = self._tagger.drug(row.required("drug")), _required_day(row, "started_on")
        if "ht drug" in tags:
            days = min(row.optional_number("days_supply") or USUAL_SUPPLY_DAYS, LONGEST_SUPPLY_DAYS)
            end = row.day("ended_on") or start + timedelta(days=days)
            if end < start:
                raise InputError(Reason.BAD_VALUE, "ended_on is before started_on.")
            chart.antithyroid.append((start, end))
        chart.note(tags, start)

    def _echos(self, chart: Chart, row: Row) -> None:
        name = "ejection_fraction"
        value = row.number(name, row.required(name).removesuffix("%").strip())
        percent = round(100 * value, 6) if value < 1 else value
        if not 1 < percent <= 100:
            raise InputError(Reason.BAD_VALUE, f"{name} is not a percentage.")
        low = percent <= LOW_EJECTION_FRACTION
        chart.note(["heart failure"] if low else [], _required_day(row, "measured_on"))

    def _review(self, chart: Chart, row: Row) -> None:
        row.required("pd")
        review = Review(row.flag("pd"), row.day("incidence_on"))
        if chart.review not in (None, review):
            raise InputError(Reason.AMBIGUOUS, "An earlier row reviews this patient otherwise.")
        chart.review = review


def _required_day(row: Row, name: str) -> date:
    row.required(name)
    day = row.day(name)
    assert day is not None
    return day


def _is_primary(row: Row) -> bool:
    text = row.text("primary") or "no"
    if (position := fields.optional_number(text)) is not None:
        return position == 1
    named = _POSITIONS.get(simplified(text))
    return row.flag("primary") if named is None else named
