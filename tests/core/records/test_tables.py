import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgscreen import EcgScreenError, read_labs
from ecgscreen.records.batch import read_rows
from ecgscreen.records.files import file_rows
from ecgscreen.records.labs import LABS
from ecgscreen.records.message import message_rows
from ecgscreen.records.patients import PATIENTS
from ecgscreen.records.site import Site

COLLECTED = datetime(2026, 3, 25, 14, 30, tzinfo=UTC)
HEADER = "patient_id,test,value,unit,collected_at\n"
ROWS = "0042,TSH,<0.03,µIU/mL,2026-03-25 14:30\n0042,3024-7,2.125,ng/dL,2026-03-04 09:05\n"
CLEAN = HEADER + ROWS
ROW = {
    "patient_id": "42",
    "test": "TSH",
    "value": "1.5",
    "unit": "mIU/L",
    "collected_at": "2026-03-25 14:30",
}


def labs(table, **options):
    return read_labs(
        table if isinstance(table, bytes) else table.encode(), timezone="UTC", **options
    )


def from_message(message, layout=LABS):
    data = message if isinstance(message, bytes) else json.dumps(message).encode()
    rows = message_rows(data, [layout], Site(UTC), "test", COLLECTED)
    return read_rows((row for _, row in rows), layout)


def one(**changes):
    (result,) = from_message(ROW | changes).facts
    return result


def test_a_clean_table():
    assert [
        (r.patient_id, r.analyte, r.comparator, r.value, r.collected_at, r.status)
        for r in labs(CLEAN)
    ] == [
        ("0042", "tsh", "<", 0.03, COLLECTED, "final"),
        ("0042", "ft4", None, 2.125, datetime(2026, 3, 4, 9, 5, tzinfo=UTC), "final"),
    ]


def dated(first, second):
    return CLEAN.replace("2026-03-25", first).replace("2026-03-04", second)


AS_SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("<0.03", '"<0,03"').replace("2.125", '"2,125"'),
    "full-width letters": CLEAN.replace("TSH", "\uff34\uff33\uff28"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.upper(),
    "spelt-out header": "Patient ID,Test,Value,Unit,Collected At\n" + ROWS,
    "title rows": 'Lab export, "March\n\nsep=,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "a repeated header": HEADER + CLEAN,
    "ids forced to text": CLEAN.replace("0042", '="0042"'),
    "day first": dated("25/03/2026", "04/03/2026"),
    "month first, short year": dated("3/25/26", "3/4/26"),
    "dots": dated("25.03.2026", "04.03.2026"),
    "year first with slashes": dated("2026/03/25", "2026/03/04"),
    "month names": dated("25-Mar-2026", "4 March 2026"),
    "twelve-hour clock": CLEAN.replace("14:30", "2:30 PM").replace("09:05", "9:05 AM"),
    "offsets": CLEAN.replace(" 14:30", "T15:30:00+01:00").replace("09:05", "12:05 GMT+3"),
    "HL7 times": CLEAN.replace("2026-03-25 14:30", "202603251430"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
}


@pytest.mark.parametrize("way", AS_SAVED)
def test_as_people_save_it(way):
    assert labs(AS_SAVED[way]) == labs(CLEAN)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (dated("05/03/2026", "04/03/2026"), "line 2 is ambiguous.*--date-order"),
        (CLEAN.replace("unit", "units"), "no column unit"),
        (CLEAN.replace("unit", "unit,Value"), "two columns value"),
        (CLEAN.replace("2.125", "2,125"), ":3: The row has more cells"),
        (CLEAN.replace("TSH", '"TSH'), "Line 2 is not valid CSV"),
        ("", "no column"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_an_unclear_table_names_the_cause(table, cause):
    with pytest.raises(EcgScreenError, match=cause):
        labs(table)


def test_options_settle_dates_and_column_names():
    table = dated("05/03/2026", "04/03/2026").replace("patient_id", "MRN")
    for order, month in ("dmy", 3), ("mdy", 5):
        first, _ = labs(table, date_order=order, columns={"patient_id": "mrn"})
        assert first.collected_at.month == month


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"value": ""}, "missing_value"),
        ({"value": "see note"}, "bad_value"),
        ({"value": "-1"}, "bad_value"),
        ({"value": "inf"}, "bad_value"),
        ({"value": "1,234"}, "ambiguous"),
        ({"value": {"low": 1}}, "bad_value"),
        ({"unit": "mIU/mL"}, "unknown_unit"),
        ({"unit": None}, "unknown_unit"),
        ({"test": "FT4"}, "unknown_unit"),
        ({"status": "maybe"}, "bad_value"),
        ({"patient_id": "000"}, "missing_value"),
        ({"patient_id": "1.23457E+11"}, "ambiguous"),
        ({"patient_id": "7" * 129}, "too_large"),
        ({"collected_at": "2026-03-25"}, "ambiguous"),
        ({"collected_at": "03/04/2026 10:00"}, "ambiguous"),
        ({"collected_at": "2026-03-25 14:30 CST"}, "ambiguous"),
        ({"collected_at": "2026-25-03 14:30"}, "bad_value"),
        ({"collected_at": "March 14:30"}, "bad_value"),
        ({"collected_at": "46106.6"}, "bad_value"),
        ({"collected_at": "9999-12-31 23:59"}, "bad_value"),
        ({"birth_date": "25/03/60"}, "ambiguous"),
    ],
)
def test_a_bad_row_is_rejected_alone(changes, reason):
    batch = from_message([ROW | changes, ROW])
    assert [(reject.source, reject.reason) for reject in batch.rejects] == [("test#0", reason)]
    assert len(batch.facts) == 1


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        *(
            ({"test": test}, "other_analyte")
            for test in ("29575-8", "5385-0", "3026-2", "T4", "TSH receptor Ab")
        ),
        ({"status": "pending", "value": ""}, "pending"),
        ({"status": "preliminary", "value": ""}, "pending"),
        ({"value": "Pending"}, "pending"),
    ],
)
def test_skipped_and_counted(changes, why):
    batch = from_message(ROW | changes)
    assert (batch.facts, batch.rejects, batch.skipped) == ([], [], {why: 1})


def test_values_units_and_statuses():
    assert one(test="free T4", value=25.74, unit="pmol/L").value == 2
    assert (one(value="≥ 100").comparator, one(value="≥ 100").value) == (">=", 100)
    assert one(value=0.01, comparator="<").comparator == "<"
    assert one(unit="m[IU]/L", patient_id=42.0).patient_id == "42"
    assert one(status="Canceled", value="", unit="").status == "cancelled"
    assert one(reference_low="0.4").reference_low == 0.4


@pytest.mark.parametrize(
    "data", [b"", b"\xff", b"7", b"[1]", b"[" * 100_000, b" " * 2**24 + b"{}"], ids=len
)
def test_a_bad_message_is_one_reject(data):
    assert len(from_message(data).rejects) == 1


def test_patients():
    table = "Patient_ID;Birth Date;Sex;Conditions;Drugs;Deceased\n"
    table += '7;25.03.1960;F;"E05.0; I10";a|b;YES\n8\n'
    first, second = read_rows(file_rows(table.encode(), PATIENTS, Site(UTC)), PATIENTS).facts
    assert (first.birth_date, first.deceased) == (date(1960, 3, 25), True)
    assert (first.conditions, first.drugs) == (("E05.0", "I10"), ("a", "b"))
    assert (second.patient_key, second.birth_date, second.deceased) == ("8", None, False)
    assert from_message({"patient_id": 7, "drugs": ["a", "b"]}, PATIENTS).facts[0].drugs == (
        "a",
        "b",
    )


def test_a_patient_table_with_no_known_detail_is_refused():
    with pytest.raises(EcgScreenError, match="no column birth_date"):
        file_rows(b"patient_id,DOB\n7,1960-03-25\n", PATIENTS, Site(UTC))


cells = st.text("0123456789-/.,:+ <>eETZMar²\0", max_size=22) | st.text(max_size=8) | st.floats()


@given(st.dictionaries(st.sampled_from(LABS.columns), cells, min_size=1, max_size=2))
def test_any_row_has_exactly_one_outcome(changes):
    batch = from_message(ROW | changes)
    assert len(batch.facts) + len(batch.rejects) + batch.skipped.total() == 1


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%d %b %Y %I:%M %p", "%Y%m%d%H%M", "%Y/%m/%d %H:%M"]
    ),
)
def test_any_time_in_any_clear_spelling(moment, layout):
    expected = moment.replace(second=0, microsecond=0, tzinfo=UTC)
    assert one(collected_at=moment.strftime(layout)).collected_at == expected
