"""The results and patient events of a FHIR document, as the rows of a table."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

from ecgscreen.errors import InputError, Reason
from ecgscreen.records import codes, fhir
from ecgscreen.records.fhir import Document, Json, codings, validated
from ecgscreen.records.identifiers import Identifier, record_number
from ecgscreen.records.ranges import range_cells
from ecgscreen.records.row import Cells, Draft
from ecgscreen.records.site import Site

LOGICAL_IDS = "Patient"
"""In [authorities], it says that a server's own ids are the record numbers."""
CARE_SETTINGS = {
    "EMER": "emergency",
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "OBSENC", "SS"), "inpatient"),
    "AMB": "outpatient",
}
NEVER_HAPPENED = {"entered-in-error", "cancelled", "draft", "not-taken", "intended", "planned"}
NOT_DIAGNOSED = {"refuted", "entered-in-error", "differential", "unconfirmed"}


class FhirRecords:
    def __init__(self, roots: list[Json], site: Site) -> None:
        self.document, self.site = Document(roots), site

    def labs(self) -> Iterator[Draft]:
        return (partial(self._result, each) for each in self.document.of_type("Observation"))

    def patient_events(self) -> Iterator[Draft]:
        # The patient in a lab's report is the lab's view, and its results carry that.
        is_report = any(self.document.of_type("Observation"))
        for resource in self.document.resources:
            status = resource.get("status")
            match resource["resourceType"]:
                case "Patient":
                    yield partial(self._patient, resource, is_report)
                    for index, link in enumerate(resource.get("link", ())):
                        if link.get("type") in ("replaced-by", "replaces"):
                            yield partial(self._merge, resource, index)
                case "Observation" | "DiagnosticReport" if status == "entered-in-error":
                    if self._meaning(resource.get("code")) == "ecg":
                        yield partial(self._withdrawal, resource)
                case "Encounter" if status not in NEVER_HAPPENED:
                    for edge in sorted({"start", "end"} & set(resource.get("period", ()))):
                        yield partial(self._stay, resource, edge)
                case "Condition":
                    yield partial(self._condition, resource)
                case "MedicationRequest" | "MedicationStatement" if status not in NEVER_HAPPENED:
                    yield partial(self._drug, resource)
                case "Consent" if status == "active":
                    yield partial(self._consent, resource)

    def _meaning(self, *concepts: Json | None) -> str:
        return codes.meaning([each for concept in concepts for each in codings(concept)], self.site)

    def _ids_of(self, patient: Any) -> Cells:
        given = patient.identifier or ()
        # A survivor lists the retired numbers as old, and a retired record may have no other.
        found = list(map(fhir.identifier, [each for each in given if each.use != "old"] or given))
        return self._cells([*found, *self._logical(patient.id)])

    def _logical(self, id: str | None) -> list[Identifier]:
        return (
            [Identifier(id, (LOGICAL_IDS,))] if id and LOGICAL_IDS in self.site.authorities else []
        )

    def _cells(self, identifiers: list[Identifier]) -> Cells:
        return dict(zip(("patient_id", "site"), record_number(identifiers, self.site), strict=True))

    def _about(self, reference: Any, holder: Json, with_birth_date: bool = False) -> Cells:
        if found := self.document.resolve(reference, holder, "Patient"):
            patient = validated(found)
            born = _day(patient.birthDate) if with_birth_date else ""
            return self._ids_of(patient) | {"birth_date": born}
        kind, _, id = ((reference and reference.reference) or "").partition("/")
        identifiers = self._logical(id.partition("/")[0] if kind == "Patient" else None)
        if reference and reference.identifier:
            identifiers.append(fhir.identifier(reference.identifier))
        if not identifiers:
            detail = "The patient is only referred to. Send the Patient too, or its identifier."
            raise InputError(Reason.MISSING_VALUE, detail)
        return self._cells(identifiers)

    def _result(self, resource: Json) -> Cells | str:
        what = self._meaning(resource.get("code"))
        if codes.test_cell(what, ()) == codes.OTHER:
            return "other_analyte"
        result = validated(resource)
        specimen = self.document.resolve(result.specimen, resource, "Specimen") or {}
        if (test := codes.test_cell(what, codings(specimen.get("type")))) == codes.OTHER:
            return "other_analyte"
        drawn = validated(specimen).collection if specimen else None
        collected = drawn and (drawn.collectedDateTime or _start(drawn.collectedPeriod))
        quantity = result.valueQuantity
        if quantity and quantity.value is not None:
            value = f"{quantity.comparator or ''}{float(quantity.value)!r}"
        else:
            value = result.valueString or _text(result.valueInteger)
        unit = quantity and (quantity.code if quantity.system == _UCUM else None)
        value, _, unit_in_text = value.replace("< ", "<").replace("> ", ">").partition(" ")
        reported_at = resource.get("meta", {}).get("lastUpdated") or _text(result.issued)
        result_id, collected_at = self._result_id(result), _text(collected or _effective(result))
        if result_id and result.status in NEVER_HAPPENED:
            collected_at = collected_at or reported_at
        return {
            **self._about(result.subject, resource, with_birth_date=True),
            **_range(result.referenceRange or ()),
            "test": test,
            "value": value,
            "unit": unit or (quantity and (quantity.unit or quantity.code)) or unit_in_text,
            "status": result.status,
            "collected_at": collected_at,
            "reported_at": reported_at,
            "result_id": result_id,
        }

    def _result_id(self, result: Any) -> str:
        """Ids in a document may count from 1 in every report."""
        if result.id and self.document.has_server_ids:
            return str(result.id)
        return next((each.value for each in result.identifier or () if each.value), "")

    def _patient(self, resource: Json, is_report: bool) -> Cells | str:
        patient = validated(resource)
        deceased = bool(patient.deceasedBoolean or patient.deceasedDateTime)
        if is_report and not deceased:
            return "patient_of_a_report"
        born = "" if is_report else _day(patient.birthDate)
        return self._ids_of(patient) | {"birth_date": born, "deceased": str(deceased)}

    def _merge(self, resource: Json, index: int) -> Cells:
        patient = validated(resource)
        link = patient.link[index]
        pair = self._ids_of(patient), self._about(link.other, resource)
        retired, survivor = pair if link.type == "replaced-by" else reversed(pair)
        return retired | {"merged_into": survivor["patient_id"], "target_site": survivor["site"]}

    def _withdrawal(self, resource: Json) -> Cells:
        study = validated(resource)
        if not (taken := _effective(study)):
            raise InputError(Reason.MISSING_VALUE, "The withdrawn ECG has no effective time.")
        return self._about(study.subject, resource) | {"withdrawn_from": _text(taken)}

    def _stay(self, resource: Json, edge: str) -> Cells | str:
        encounter = validated(resource)
        if (setting := CARE_SETTINGS.get(encounter.class_fhir.code)) is None:
            return "other_encounter"
        return self._about(encounter.subject, resource) | {
            "care_setting": setting if edge == "start" else "",
            "care_setting_since": _text(getattr(encounter.period, edge)),
        }

    def _condition(self, resource: Json) -> Cells | str:
        condition, code = validated(resource), resource.get("code", {})
        if any(each.code in NOT_DIAGNOSED for each in codings(resource.get("verificationStatus"))):
            return "not_diagnosed"
        entries = codes.condition_entries(codings(code), code.get("text", ""))
        return self._about(condition.subject, resource) | {"conditions": codes.list_cell(entries)}

    def _drug(self, resource: Json) -> Cells | str:
        order = validated(resource)
        if resource.get("doNotPerform") or resource.get("intent") == "proposal":
            return "not_prescribed"
        named = order.medicationReference
        product = self.document.resolve(named, resource, "Medication") or {}
        code = resource.get("medicationCodeableConcept") or product.get("code", {})
        entries = codes.drug_entries(codings(code), code.get("text") or (named and named.display))
        return self._about(order.subject, resource) | {"drugs": codes.list_cell(entries)}

    def _consent(self, resource: Json) -> Cells | str:
        provision = resource.get("provision", {})
        concepts = [*resource.get("category", ()), *provision.get("code", ())]
        if provision.get("type") != "deny" or "opt_out" not in map(self._meaning, concepts):
            return "other_consent"
        return self._about(validated(resource).patient, resource) | {"opted_out": "yes"}


_UCUM = "http://unitsofmeasure.org"


def _text(value: object) -> str:
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)


def _day(value: object) -> str:
    """A year or a month alone cannot be compared."""
    return value.isoformat() if isinstance(value, date) else ""


def _start(period: Any) -> object:
    return period and period.start


def _effective(resource: Any) -> object:
    instant = getattr(resource, "effectiveInstant", None)
    return resource.effectiveDateTime or instant or _start(resource.effectivePeriod)


def _range(ranges: Any) -> Cells:
    """Nothing where there are several: which applies is not ours to guess."""
    normal = [
        each
        for each in ranges
        if not each.type or any(coding.code == "normal" for coding in each.type.coding or ())
    ]
    if len(normal) != 1:
        return {}
    (only,) = normal
    if not (only.low or only.high):
        return range_cells(only.text or "")
    limits = {"reference_low": only.low, "reference_high": only.high}
    return {name: _text(limit and limit.value) for name, limit in limits.items()}
