"""Reads the answer to a FHIR search."""

from typing import Any

from ecgscreen_stream.outages import EhrAwayError
from ecgscreen_stream.web_client import Reply

FHIR_JSON = "application/fhir+json"
ACCEPT = {"Accept": FHIR_JSON}

Json = dict[str, Any]


def bundle_in(reply: Reply) -> Json:
    bundle = reply.json()
    lists = [bundle.setdefault(name, []) for name in ("entry", "link")]
    well_formed = all(isinstance(each, list) for each in lists) and all(
        isinstance(item, dict) and isinstance(item.get("resource", {}), dict)
        for each in lists
        for item in each
    )
    if bundle.get("resourceType") != "Bundle" or not well_formed:
        raise EhrAwayError("a search was not answered with a Bundle")
    return bundle


def resources_in(bundle: Json, kind: str) -> list[Json]:
    found = (entry.get("resource", {}) for entry in bundle["entry"])
    return [each for each in found if each.get("resourceType") == kind]
