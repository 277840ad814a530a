"""HL7 v2 and FHIR, as a laboratory and an EHR write them."""

import json

LOINC = "http://loinc.org"
MRN = "urn:test:mrn"


def segment(name, **fields):
    """`f3="x"` sets field 3."""
    numbered = {int(key[1:]): value for key, value in fields.items()}
    return "|".join(
        [name, *(str(numbered.get(n, "")) for n in range(1, max(numbered, default=0) + 1))]
    )


def message(kind, *segments, id="m1", at="20260304150000", ack=""):
    header = f"MSH|^~\\&|LAB|MAIN|ECG|HERE|{at}||{kind}|{id}|P|2.5.1|||{ack}"
    return "\r".join([header, *segments]).encode() + b"\r"


def pid(who="42", **fields):
    return segment("PID", **{"f1": 1, "f3": f"{who}^^^HOSP^MR"} | fields)


def obr(**fields):
    return segment(
        "OBR", **{"f1": 1, "f3": "order-1", "f4": "PANEL", "f7": "20260304110000"} | fields
    )


def obx(value="0.02", **fields):
    usual = {"f1": 1, "f2": "NM", "f3": "3016-3^TSH^LN", "f5": value, "f6": "mIU/L", "f11": "F"}
    return segment("OBX", **usual | fields)


def oru(*segments, who="42", **header):
    return message("ORU^R01", pid(who), *(segments or (obr(), obx())), **header)


def merge(retired, survivor, **header):
    return message("ADT^A40", pid(survivor), f"MRG|{retired}^^^HOSP^MR", **header)


def concept(code, system=LOINC, **more):
    return {"coding": [{"system": system, "code": code}], **more}


def patient(who="42", **fields):
    identifier = [{"system": MRN, "value": who}]
    return {"resourceType": "Patient", "id": f"p{who}", "identifier": identifier} | fields


def about(kind, who="42", **fields):
    return {"resourceType": kind, "subject": {"reference": f"Patient/p{who}"}} | fields


def observation(**fields):
    usual = {
        "id": "o1",
        "status": "final",
        "code": concept("3016-3"),
        "effectiveDateTime": "2026-03-04T11:00:00Z",
        "valueQuantity": {"value": 0.02, "unit": "mIU/L"},
    }
    return {k: v for k, v in about("Observation", **usual | fields).items() if v is not None}


def bundle(*resources, **fields):
    entries = [{"resource": each} for each in resources]
    return json.dumps(
        {"resourceType": "Bundle", "type": "searchset", "entry": entries} | fields
    ).encode()
