"""The archive's tables. Only the columns named here are ever stored."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from ecgscreen.ecg import LEADS, Sex
from ecgscreen.events.facts import LabResult, PatientUpdate, ScoredEcg
from ecgscreen.signal.normalise import SAMPLES

TEXT, NUMBER, FLAG, DAY = pa.string(), pa.float64(), pa.bool_(), pa.date32()
MOMENT = pa.timestamp("us", "UTC")


class ArchivedEcg(ScoredEcg):
    """With what studies need and the rules do not."""

    sex: Sex | None = None
    site: str | None = None


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema({"patient_key": TEXT, **columns})


SCHEMAS = {
    "waveforms": _schema(ecg_id=TEXT, microvolts=pa.list_(pa.float32(), len(LEADS) * SAMPLES)),
    "ecgs": _schema(
        row_id=TEXT,
        ecg_id=TEXT,
        acquired_at=MOMENT,
        acquired_on=DAY,
        arrived_at=MOMENT,
        birth_date=DAY,
        age_years=NUMBER,
        sex=TEXT,
        site=TEXT,
        care_setting=TEXT,
        cart=TEXT,
    ),
    "statements": _schema(ecg_id=TEXT, codes=pa.list_(TEXT)),
    "results": _schema(
        row_id=TEXT,
        result_id=TEXT,
        analyte=TEXT,
        value=NUMBER,
        comparator=TEXT,
        molar=FLAG,
        status=TEXT,
        reference_low=NUMBER,
        reference_high=NUMBER,
        collected_at=MOMENT,
        reported_at=MOMENT,
        birth_date=DAY,
    ),
    "patients": _schema(
        row_id=TEXT,
        arrived_at=MOMENT,
        birth_date=DAY,
        conditions=pa.list_(TEXT),
        drugs=pa.list_(TEXT),
        deceased=FLAG,
        opted_out=FLAG,
        withdrawn_ecg_ids=pa.list_(TEXT),
        withdrawn_spans=pa.list_(pa.struct({"start": MOMENT, "end": MOMENT})),
        stays=pa.list_(pa.struct({"since": MOMENT, "care_setting": TEXT})),
        merged_into=pa.struct({"patient_id": TEXT, "patient_key": TEXT}),
    ),
    "pairs": _schema(
        ecg_id=TEXT,
        acquired_at=MOMENT,
        label=TEXT,
        severe=FLAG,
        hours_apart=NUMBER,
        tsh=NUMBER,
        tsh_comparator=TEXT,
        tsh_collected_at=MOMENT,
        ft4=NUMBER,
        ft4_comparator=TEXT,
    ),
}
FACTS: dict[str, type[ArchivedEcg | LabResult | PatientUpdate]] = {
    "ecgs": ArchivedEcg,
    "results": LabResult,
    "patients": PatientUpdate,
}


def id_column(table: str) -> str:
    return "row_id" if table in FACTS else "ecg_id"


def row_of(event: BaseModel, table: str) -> dict[str, Any]:
    fields = event.model_dump()
    return {name: fields[name] for name in SCHEMAS[table].names if name != "row_id"}


def fact_of(row: Mapping[str, Any], table: str) -> ArchivedEcg | LabResult | PatientUpdate:
    return FACTS[table].model_validate({**row, "patient_id": row["patient_key"], "source": ""})
