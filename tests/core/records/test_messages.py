import json
import logging
import re
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgscreen import EcgScreenError, read_labs
from ecgscreen.records.batch import Batch
from ecgscreen.records.labs import LABS
from ecgscreen.records.message import message_rows
from ecgscreen.records.patients import PATIENTS
from ecgscreen.records.site import Site
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.results import Results
from ecgscreen.rules.terms import has_condition, has_drug
from tests.support.messages import (
    MRN,
    about,
    bundle,
    concept,
    merge,
    message,
    obr,
    observation,
    obx,
    oru,
    patient,
    pid,
    segment,
)

ELEVEN = datetime(2026, 3, 4, 11, tzinfo=UTC)


def labs(data, **options):
    return read_labs(data, timezone="UTC", **options)


def everything(data, **site):
    batch = Batch()
    for layout, row in message_rows(data, [PATIENTS, LABS], Site(UTC, **site), "test"):
        batch.add(row, layout)
    return batch


def updates(data, **site):
    batch = everything(data, **site)
    assert batch.rejects == []
    return batch.facts


def fhir(*resources, **fields):
    return bundle(patient(), *resources, **fields)


def test_the_public_messages_match_their_manifest(shared):
    folder = shared / "data/ehr-messages"
    entries = json.loads((folder / "manifest.json").read_text())["files"]
    for entry in entries:
        expected = [
            (
                each["patient_id"],
                each["analyte"].replace("free_t4", "ft4"),
                float(each["value"]),
                each["comparator"],
                datetime.fromisoformat(
                    f"{when[:8]}T{when[8:]}Z"
                    if (when := each["collection_time"]).isdigit()
                    else when
                ),
                {"F": "final"}.get(each["status"], each["status"]),
            )
            for each in entry["expected"]
            if each["value"] is not None
        ]
        found = labs(folder / entry["file"])
        assert [
            (r.patient_id, r.analyte, r.value, r.comparator, r.collected_at, r.status)
            for r in found
        ] == expected
        if "adt" in entry["file"]:
            facts = updates((folder / entry["file"]).read_bytes())
            merges = [(f.patient_id, f.merged_into.patient_id) for f in facts if f.merged_into]
            assert merges == [(m["retired"], m["survivor"]) for m in entry.get("merges", ())]
            assert facts[0].birth_date
    assert len(entries) == 20
    (belgian,) = labs(folder / "fhir/bundle-tsh-final-ft4-pending.json")
    assert (belgian.reference_low, belgian.reference_high) == (0.27, 4.2)


@pytest.mark.parametrize(
    ("data", "comparator", "value"),
    [
        (oru(obr(), obx("<^0.01", f2="SN")), "<", 0.01),
        (oru(obr(), obx("^1.5", f2="SN")), None, 1.5),
        (oru(obr(), obx("=^1.5", f2="SN")), None, 1.5),
        (oru(obr(), obx(">100")), ">", 100),
        (oru(obr(), obx("<= 0,03", f2="ST", f6="MCIU/ML")), "<=", 0.03),
        (oru(obr(), obx("\\X3C\\.005", f2="ST", f6="^µIU/mL")), "<", 0.005),
        (
            fhir(observation(valueQuantity={"value": 0.01, "comparator": "<", "unit": "mU/L"})),
            "<",
            0.01,
        ),
        (fhir(observation(valueQuantity=None, valueString="> 100 uIU/mL")), ">", 100),
    ],
)
def test_values(data, comparator, value):
    (result,) = labs(data)
    assert (result.comparator, result.value, result.collected_at) == (comparator, value, ELEVEN)


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("0.4-4.0", (0.4, 4)),
        ("0,270 to 4,200", (0.27, 4.2)),
        (">0.3", (0.3, None)),
        ("<4.5", (None, 4.5)),
        ("see note", (None, None)),
        ("18-60 y: 0.4-4.0", (None, None)),
    ],
)
def test_reference_ranges(text, limits):
    for data in oru(obr(), obx(f7=text)), fhir(observation(referenceRange=[{"text": text}])):
        (result,) = labs(data)
        assert (result.reference_low, result.reference_high) == limits


@pytest.mark.parametrize(
    "respell",
    [
        lambda data: data.replace(b"\r", b"\n"),
        lambda data: data.replace(b"\r", b"\r\n\r\n"),
        lambda data: b"\x0b" + data + b"\x1c\r",
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("latin-1"),
        lambda data: data.translate(bytes.maketrans(b"|^~\\&", b"@!*#$")),
        lambda data: b"FHS|^~\\&\rBHS|^~\\&\r" + data + b"BTS|1\rFTS|1\r",
        lambda data: data + b"NTE|1||two\nlines\r",
    ],
)
def test_the_spelling_of_a_message_changes_nothing(respell):
    data = oru(obr(), obx("<^0.01", f2="SN", f6="µIU/mL"), who="A\\X2D\\1")
    assert labs(respell(data)) == labs(data)
    assert labs(data)[0].patient_id == "A-1"


def test_each_result_goes_to_its_own_patient_and_order():
    two = message("ORU^R01", pid("1"), obr(), obx(1), pid("2"), obr(), obx(2), obr(f3="b"), obx(3))
    found = labs(two + oru(obr(), obx(4), who="3").replace(b"\r", b"\n"))
    assert [(each.patient_id, each.result_id, each.value) for each in found] == [
        ("1", "order-1", 1),
        ("2", "order-1", 2),
        ("2", "b", 3),
        ("3", "order-1", 4),
    ]


def test_the_time_of_collection():
    drawn, ordered, observed = (f"202603040{hour}00" for hour in (7, 8, 9))
    result = obx(f14=observed)
    messages = [
        oru(obr(f7=ordered), result, segment("SPM", f17=f"{drawn}^202603041000")),
        oru(obr(f7=ordered, f14=drawn), result),
        oru(obr(f7=""), result),
        oru(obr(f7=f"{ordered}-0200"), result),
    ]
    assert [labs(each)[0].collected_at.hour for each in messages] == [7, 8, 9, 10]


@pytest.mark.parametrize(
    ("later", "left"),
    [
        (oru(obr(), obx(3, f11="C")), [3]),
        (oru(obr(), obx(3, f11="P")), [0.02]),
        (oru(obr(), obx("", f11="I")), [0.02]),
        (oru(obr(), obx("", f11="U")), [0.02]),
        (oru(obr(f7=""), obx("", f11="D")), []),
        (oru(obr(), obx(f11="W")), []),
        (oru(obr(), obx("Canceled", f2="ST", f11="X")), []),
        (oru(obr(f4="3016-3", f25="X")), []),
    ],
)
def test_versions_of_an_hl7_result_in_either_order(later, left):
    resent = oru(at="20260309000000")
    for data in oru() + later + resent, later + oru():
        assert [each.value for each in Results(labs(data)).in_order] == left


def test_versions_of_a_fhir_result():
    def current(*changes):
        versions = [
            labs(fhir(observation(meta={"lastUpdated": f"2026-03-05T0{n}:00:00Z"}, **change)))
            for n, change in enumerate(({}, *changes))
        ]
        return [r.value for r in Results(v for each in versions for v in each).in_order]

    assert current({"status": "amended", "valueQuantity": {"value": 3, "unit": "mU/L"}}) == [3]
    assert current({"status": "entered-in-error", "effectiveDateTime": None}) == []
    assert labs(fhir(observation(), type="document"))[0].result_id is None


@pytest.mark.parametrize(
    "data",
    [
        oru(obr(), obx(f3="29575-8^Thyrotropin^LN^TSH^TSH^L")),
        oru(obr(), obx(f3="5385-0^TSH^LN")),
        oru(obr(), obx(f3="3026-2^Free T4^LN")),
        oru(obr(), obx(f3="30163^TSH^L")),
        oru(obr(), obx(f3="TSH"), segment("SPM", f4="440500007^Dried blood spot^SCT")),
        oru(obr(f4="54089-8"), obx(f3="TSH")),
        message("ADT^A08", pid(), obx()),
        fhir(observation(code={"text": "TSH"})),
        fhir(observation(code=concept("29575-8"))),
    ],
)
def test_look_alikes_never_pair(data):
    assert labs(data) == []


def test_a_sites_own_codes():
    data = oru(obr(), obx(f3="819^Thyroid^L"), obx(f3="TSH"), obx(19, f3="t4l", f6="pmol/L"))
    found = labs(data, local_codes={"819": "tsh", "TSH": "other", "T4L": "ft4"})
    assert [(each.analyte, round(each.value, 2)) for each in found] == [
        ("tsh", 0.02),
        ("ft4", 1.48),
    ]


def test_the_record_number_is_never_guessed():
    def key(ids, **options):
        return labs(message("ORU^R01", pid(f3=ids), obr(), obx()), **options)[0].patient_key

    both = "7^^^NORTH^MR~8^^^SOUTH&1.2.3&ISO^MR"
    assert key("123456789^^^USSSA^SS~007^^^HOSP^MR~9^^^X^PI") == "7"
    assert key(both, authorities={"1.2.3": "B"}) == "8 AT b"
    assert key(both, authorities={"north": ""}) == "7"
    assert key("7", authorities={"main": "A"}) == "7 AT a"
    for ids, options, cause in (
        (both, {}, "several ids"),
        (both, {"authorities": {"west": "C"}}, "assigning authority"),
        ("123456789^^^USSSA^SS", {}, "no record number"),
    ):
        with pytest.raises(EcgScreenError, match=cause):
            key(ids, **options)


def test_a_fhir_subject():
    alone = json.dumps(observation()).encode()
    with pytest.raises(EcgScreenError, match="only referred to"):
        labs(alone)
    assert labs(alone, authorities={"Patient": ""})[0].patient_id == "p42"
    named = observation(subject={"identifier": {"system": MRN, "value": "7"}})
    inside = observation(
        subject={"reference": "#p8"}, contained=[patient("8", birthDate="1960-02-01")]
    )
    assert [(r.patient_id, r.birth_date) for r in labs(bundle(named, inside))] == [
        ("7", None),
        ("8", date(1960, 2, 1)),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (oru(obr(), obx("^1^:^128", f2="SN")), "not a number"),
        (oru(obr(), obx("1~2")), "not a number"),
        (oru(obr(), obx("")), "value is empty"),
        (oru(obr(), obx(f6="ng/mL")), "unit is unknown"),
        (oru(obr(f7="20260304"), obx()), "no time of day"),
        (message("ORU^R01", obr(), obx()), "no record number"),
        (message("SIU^S12"), "none of ADT"),
        (b"MSH|^^^^|", "no valid MSH"),
        (oru(obr(), obx("^" * 300_000)), "fields"),
        (
            fhir(observation(effectiveDateTime="yesterday")),
            "not valid FHIR R4, at effectiveDateTime",
        ),
        (b'{"resourceType": "Bundle", "entry": 5}', "damaged"),
    ],
)
def test_a_bad_result_names_its_cause(data, cause):
    with pytest.raises(EcgScreenError, match=cause):
        labs(data)


def test_odd_escapes_neither_swell_nor_reach_the_log(caplog):
    with caplog.at_level(logging.DEBUG):
        (result,) = labs(oru(who="4\\.sp999999999\\\\Zsecret\\2"))
    assert (result.patient_id, "secret" in caplog.text) == ("42", False)


def test_adt_gives_birth_death_diagnoses_and_opt_out():
    (update,) = updates(
        message(
            "ADT^A08",
            pid(f7="196002011030", f30="Y"),
            segment("DG1", f3="E05.00^Graves^I10"),
            segment("DG1", f3="332^Parkinson's disease, ruled out^L"),
            segment("DG1", f3="G20^^I10", f21="D"),
            obx("Y", f3="NOSCREEN"),
        ),
        local_codes={"NOSCREEN": "opt_out"},
    )
    assert (update.birth_date, update.deceased, update.opted_out) == (date(1960, 2, 1), True, True)
    assert has_condition(update.conditions, Policy().ht.conditions)
    assert not has_condition(update.conditions, Policy().pd.conditions)


@pytest.mark.parametrize(
    ("data", "treated"),
    [
        (message("RDE^O11", pid(), "ORC|NW", "RXE||197941^Methimazole 10 MG^RXNORM"), True),
        (message("RDE^O11", pid(), "ORC|CA", "RXE||197941^Methimazole 10 MG^RXNORM"), False),
        (message("RAS^O17", pid(), segment("RXA", f5="6835^Saline^LOCAL")), False),
        *(
            (
                fhir(
                    {
                        "resourceType": "Medication",
                        "id": "m",
                        "code": concept("H03BB02", "whocc/atc"),
                    },
                    about(
                        "MedicationRequest",
                        status=status,
                        intent="order",
                        medicationReference={"reference": "Medication/m"},
                    ),
                ),
                status == "active",
            )
            for status in ("active", "entered-in-error")
        ),
    ],
)
def test_drugs(data, treated):
    assert has_drug([d for each in updates(data) for d in each.drugs], Policy().ht.drugs) == treated


def test_fhir_gives_birth_death_diagnoses_and_opt_out():
    def consent(code):
        fields = {"status": "active", "scope": concept("x"), "provision": {"type": "deny"}}
        whose = {"patient": {"reference": "Patient/p42"}, "category": [concept(code, "urn:test")]}
        return {"resourceType": "Consent"} | fields | whose

    snomed = "http://snomed.info/sct"
    person, condition, refusal = updates(
        bundle(
            patient(birthDate="1960-02-01", deceasedDateTime="2026-01-01"),
            about("Condition", code=concept("49049000", snomed)),
            about(
                "Condition", code=concept("34486009", snomed), verificationStatus=concept("refuted")
            ),
            consent("research"),
            consent("ECGSCREEN-OPT-OUT"),
        )
    )
    assert (person.birth_date, person.deceased, refusal.opted_out) == (date(1960, 2, 1), True, True)
    assert has_condition(condition.conditions, Policy().pd.conditions)


def test_care_settings():
    def stays(data):
        return [(s.since.hour, s.care_setting) for each in updates(data) for s in each.stays]

    visit = segment("PV1", f2="I", f44="202603040800")
    assert stays(message("ADT^A04", pid(), "PV1|1|E")) == [(15, "emergency")]
    assert stays(message("ADT^A06", "EVN||202603041000", pid(), visit)) == [(10, "inpatient")]
    assert stays(message("ADT^A03", pid(), visit)) == [(8, "inpatient"), (15, None)]
    assert (
        stays(message("ADT^A08", pid(), "PV1|1|O")) == stays(message("ADT^A05", pid(), visit)) == []
    )
    period = {"start": "2026-03-04T08:00:00Z", "end": "2026-03-04T09:00:00Z"}
    encounter = about("Encounter", status="finished", period=period, **{"class": {"code": "AMB"}})
    assert sorted(stays(fhir(encounter))) == [(8, "outpatient"), (9, None)]


def test_withdrawals_moves_and_merges():
    report = about(
        "DiagnosticReport",
        status="entered-in-error",
        code=concept("11524-6"),
        effectiveDateTime="2026-03-04T11:00:00Z",
    )
    for data in oru(obr(f4="93000"), obx(f3="RATE", f11="W")), fhir(report):
        (span,) = updates(data)[-1].withdrawn_spans
        assert (span.start, span.end) == (ELEVEN, ELEVEN.replace(second=59))
    moving = [pid("7"), "MRG|42^^^HOSP^MR"]
    move = updates(message("ADT^A45", *moving, segment("PV1", f44="202603041100")))[-1]
    assert (move.patient_key, move.moved_to.patient_key, move.merged_into) == ("42", "7", None)
    assert "PV1-44" in everything(message("ADT^A45", *moving)).rejects[0].detail
    retired = patient(link=[{"type": "replaced-by", "other": {"reference": "Patient/p7"}}])
    survivor = patient("7", link=[{"type": "replaces", "other": {"reference": "Patient/p42"}}])
    retired["identifier"][0]["use"] = "old"
    survivor["identifier"] += retired["identifier"]
    for data in merge("42", "7"), bundle(retired, survivor):
        links = {(f.patient_key, f.merged_into.patient_key) for f in updates(data) if f.merged_into}
        assert links == {("42", "7")}


def test_the_manuals_samples_say_what_it_says_they_do():
    manual = (Path(__file__).parents[3] / "docs/messages.md").read_text()
    samples = re.findall(r"```(?:hl7|json)\n(.*?)```", manual, re.DOTALL)
    (hl7,), (same,), (admitted, stay), (coded,), (_, merged), (withdrawn,) = (
        updates(each.encode()) for each in samples
    )
    assert {(r.comparator, r.value, r.reference_low, r.collected_at) for r in (hl7, same)} == {
        ("<", 0.01, 0.4, ELEVEN)
    }
    assert (admitted.conditions, admitted.opted_out, coded.conditions) == (
        ("E05.00",),
        True,
        ("G20.A1",),
    )
    assert (stay.stays[0].care_setting, merged.merged_into.patient_id) == ("emergency", "77")
    assert (withdrawn.withdrawn_spans[0].end.second, hl7.reported_at.minute) == (12, 55)


@settings(max_examples=300)
@given(
    st.sampled_from([oru(), merge("1", "2"), fhir(observation())]),
    st.integers(0, 400),
    st.sampled_from([b"", *(bytes([each]) for each in b'|^~\\&\r\n"{}[]0\xff'), b"null", b"[]"]),
    st.integers(0, 12),
)
def test_damage_gives_rejects_or_whole_facts(data, at, junk, cut):
    batch = everything(data[:at] + junk + data[at + cut :])
    assert all(fact.patient_key for fact in batch.facts)
    assert all(reject.detail.endswith(".") for reject in batch.rejects)
