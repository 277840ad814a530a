"""An archive filled fact by fact, and the cohorts built from it."""

import csv
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from ecgscreen.archive.key import SiteKey
from ecgscreen.archive.store import Archive
from ecgscreen.archive.writer import ArchiveWriter
from ecgscreen.events.facts import ScoredEcg
from ecgscreen.records.recording import Recording
from ecgscreen.rules.policy import Policy
from tests.support import facts
from tests.support.run import cli

SECRET = "a key for tests alone, which is no secret"
KEY = SiteKey(SECRET.encode())
FLAT = np.zeros((12, 5000), np.float32)


def keyed(folder, archive=None):
    """The options that name an archive and its key."""
    (folder / "key").write_text(SECRET)
    return ["--archive", archive or folder / "archive", "--key-file", folder / "key"]


def write_table(path, header, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def noon(day):
    return datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)


class Study:
    def __init__(self, folder):
        self.folder, self.options, self.tables, self.names = folder, keyed(folder), [], {}
        self.archive = Archive(str(folder / "archive"), KEY, create=True)
        self.writer = ArchiveWriter(self.archive, KEY, Policy())

    def ecg(self, who, day="2020-06-01", tsh=None, ft4=None, samples=FLAT, **fields):
        self.names[KEY.patient(who)] = who
        ids, when = {"patient_id": who, "patient_key": who}, noon(day)
        sex, site = fields.pop("sex", "female"), fields.pop("site", None)
        codes = fields.pop("statement_codes", ())
        times = {"acquired_at": when, "acquired_on": when.date(), "arrived_at": when}
        fact = ScoredEcg(ecg_id=who + day, source="", **ids | times | {"age_years": 60} | fields)
        self.writer.add(Recording(fact, samples, sex, site, codes))
        for analyte, value in ("tsh", tsh), ("ft4", ft4):
            if value is not None:
                result = facts.tsh(value, analyte=analyte, **ids)
                self.writer.add(
                    result.model_copy(update={"collected_at": when + timedelta(hours=2)})
                )

    def table(self, kind, header, *rows):
        file = write_table(self.folder / f"{kind}-{len(self.tables)}.csv", header, *rows)
        self.tables += [f"--{kind}", file]

    def run(self, *arguments, status=0, out="cohort"):
        self.writer.commit()
        settings = [*self.options, *self.tables, "--out", self.folder / out]
        return cli("cohort", *arguments, *settings, status=status)

    def cohort(self, *arguments, out="cohort"):
        """Its rows, with each patient's name as `who` and each ECG's `day`."""
        self.run(*arguments, out=out)
        rows = pd.read_parquet(self.folder / out / "cohort.parquet")
        rows = rows.assign(
            who=rows.patient.map(self.names), day=rows.acquired_at.astype(str).str[:10]
        )
        return rows.sort_values(["who", "day"])

    def excluded(self):
        rows = pd.read_csv(self.folder / "cohort/excluded.csv")
        return dict(zip(rows.patient.map(self.names), rows.reason, strict=True))
