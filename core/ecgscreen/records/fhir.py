"""The resources of a FHIR R4 document, and the references between them."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from ecgscreen.errors import InputError, Reason
from ecgscreen.records.codes import Coding
from ecgscreen.records.identifiers import Identifier

Json = dict[str, Any]

# Only what is read is validated, so a fault elsewhere in a resource costs no result.
_EFFECTIVE = "effectiveDateTime effectiveInstant effectivePeriod"
_DRUG = "status subject medicationCodeableConcept medicationReference"
FIELDS = {
    "Observation": f"id identifier status code subject {_EFFECTIVE} issued valueQuantity "
    "valueString valueInteger referenceRange specimen",
    "DiagnosticReport": "status code subject effectiveDateTime effectivePeriod",
    "Specimen": "type collection",
    "Patient": "id identifier birthDate deceasedBoolean deceasedDateTime link",
    "Encounter": "status class subject period",
    "Condition": "verificationStatus code subject",
    "MedicationRequest": f"intent doNotPerform {_DRUG}",
    "MedicationStatement": _DRUG,
    "Medication": "code",
    "Consent": "status scope category patient provision",
}


class Document:
    def __init__(self, roots: list[Json]) -> None:
        self.resources: list[Json] = []
        self._by_address: dict[str, Json | None] = {}
        self.has_server_ids = all(root.get("type") in _SERVED for root in roots)
        for root in roots:
            self._index(root, None)

    def _index(self, resource: Json, url: str | None) -> None:
        if resource["resourceType"] == "Bundle":
            for entry in resource.get("entry", ()):
                if "resource" in entry:
                    self._index(entry["resource"], entry.get("fullUrl"))
            return
        self.resources.append(resource)
        for address in filter(None, (url, f"{resource['resourceType']}/{resource.get('id')}")):
            # An address that two different resources share names neither.
            if self._by_address.setdefault(address, resource) != resource:
                self._by_address[address] = None

    def of_type(self, *kinds: str) -> Iterator[Json]:
        return (each for each in self.resources if each["resourceType"] in kinds)

    def resolve(self, reference: Any, holder: Json, kind: str) -> Json | None:
        address = (reference.reference if reference else None) or ""
        if address.startswith("#"):
            contained = holder.get("contained", ())
            found = next((each for each in contained if each.get("id") == address[1:]), None)
        else:
            found = self._by_address.get(address.partition("/_history/")[0])
        return found if found and found.get("resourceType") == kind else None


_SERVED = (None, "searchset", "history", "transaction", "batch")


def validated(resource: Json) -> Any:
    kind = resource["resourceType"]
    model = getattr(import_module(f"fhir.resources.R4B.{kind.lower()}"), kind)
    try:
        return model.model_validate({n: resource[n] for n in FIELDS[kind].split() if n in resource})
    except ValidationError as error:
        # The library's messages may quote a value, so only the places are named.
        places = sorted({".".join(map(str, fault["loc"])) for fault in error.errors()})[:5]
        detail = f"The {kind} is not valid FHIR R4, at {', '.join(places)}."
        raise InputError(Reason.MALFORMED, detail) from None


def codings(concept: Json | None) -> list[Coding]:
    return [
        Coding(*(str(each.get(name, "")).strip() for name in ("code", "system", "display")))
        for each in (concept or {}).get("coding", ())
    ]


def identifier(given: Any) -> Identifier:
    kinds = [each.code for each in (given.type and given.type.coding) or () if each.code]
    kind = "SS" if (given.system or "").endswith("us-ssn") else next(iter(kinds), "")
    return Identifier(given.value or "", (given.system or "",), kind)
