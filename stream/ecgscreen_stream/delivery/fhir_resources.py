"""An alert as a FHIR R4 Observation, as a RiskAssessment, and its PDF as a DocumentReference."""

from typing import Any

from fhir.resources.R4B.documentreference import DocumentReference
from fhir.resources.R4B.observation import Observation
from fhir.resources.R4B.riskassessment import RiskAssessment
from pydantic_core import from_json

from ecgscreen_stream.delivery.notice import Notice
from ecgscreen_stream.fhir_search import Json

ALERT_IDS, REVISIONS, CODES = (f"urn:ecgscreen:{name}" for name in ("alert", "revision", "code"))
TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"


def revision_of(resource: Json) -> int:
    marks = (
        each.get("value") for each in resource["identifier"] if each.get("system") == REVISIONS
    )
    number = str(next(marks, "")).rpartition("/")[2]
    return int(number) if number.isdecimal() else 0


def _concept(system: str, code: str, text: str | None = None) -> Json:
    return {"coding": [{"system": system, "code": code}], "text": text}


def _common(notice: Notice, patient: str) -> Json:
    alert = notice.alert
    status = "final" if alert.revision == 1 else "amended"
    test_mark = {"system": f"{TERMINOLOGY}/v3-ActReason", "code": "HTEST"}
    return {
        "meta": {"security": [test_mark]} if alert.test else None,
        "identifier": [
            {"system": ALERT_IDS, "value": alert.alert_id},
            {"system": REVISIONS, "value": f"{alert.alert_id}/{alert.revision}"},
        ],
        "status": "entered-in-error" if alert.state == "retracted" else status,
        "code": _concept(CODES, notice.code, notice.title),
        "subject": {"reference": patient},
    }


def _checked(model: Any, fields: Json) -> Json:
    resource: Json = from_json(model.model_validate(fields).model_dump_json())
    return resource


def observation(notice: Notice, patient: str) -> Json:
    alert = notice.alert
    flag = _concept(
        f"{TERMINOLOGY}/v3-ObservationInterpretation", "A" if notice.needs_attention else "N"
    )
    state = {"code": _concept(CODES, f"{notice.code}-STATE"), "valueString": alert.state}
    score = {
        "code": _concept(CODES, f"{notice.code}-SCORE"),
        "valueQuantity": {"value": str(alert.score)},
        "referenceRange": [{"text": f"under {alert.threshold:g}"}],
    }
    fields = {
        "category": [_concept(f"{TERMINOLOGY}/observation-category", "procedure")],
        "effectiveDateTime": alert.acquired_at,
        "issued": notice.issued_at,
        "valueString": notice.text,
        "interpretation": [flag],
        "method": {"text": f"ecgscreen {alert.model_name}"},
        "component": [state, score],
    }
    return _checked(Observation, _common(notice, patient) | fields)


def risk_assessment(notice: Notice, patient: str, basis: str) -> Json:
    """Without a probability: a score is one only among patients like those it was fitted on."""
    outcome = "Low TSH" if notice.alert.model == "ht" else "A later movement disorder"
    risk = "raised" if notice.needs_attention else "not raised"
    fields = {
        "occurrenceDateTime": notice.alert.acquired_at,
        "basis": [{"reference": basis}],
        "prediction": [{"outcome": {"text": outcome}, "qualitativeRisk": {"text": risk}}],
        "note": [{"text": notice.text}],
    }
    return _checked(RiskAssessment, _common(notice, patient) | fields)


def document(notice: Notice, patient: str, results: list[str]) -> Json:
    fields = _common(notice, patient)
    attachment = {"contentType": "application/pdf", "data": notice.pdf_base64}
    fields |= {
        "type": fields.pop("code"),
        "docStatus": fields["status"],
        "status": "entered-in-error" if notice.alert.state == "retracted" else "current",
        "date": notice.issued_at,
        "content": [{"attachment": attachment | {"title": notice.title}}],
        "context": {
            "period": {"start": notice.alert.acquired_at},
            "related": [{"reference": each} for each in results] or None,
        },
    }
    return _checked(DocumentReference, fields)
