"""Keeps one resource for each alert on a FHIR server."""

import json
import re
from dataclasses import dataclass

from yarl import URL

from ecgscreen_stream.delivery import fhir_resources
from ecgscreen_stream.delivery.fhir_resources import ALERT_IDS, revision_of
from ecgscreen_stream.delivery.notice import Notice, RefusedError, check_accepted
from ecgscreen_stream.fhir_search import ACCEPT, FHIR_JSON, Json, bundle_in, resources_in
from ecgscreen_stream.web_client import WebClient

_ID = re.compile(r"(?!\.+$)[A-Za-z0-9.-]{1,200}")
_SENDING = ACCEPT | {"Content-Type": FHIR_JSON}


@dataclass(frozen=True)
class FhirDestination:
    base: URL
    web: WebClient
    with_risk_assessment: bool = False

    async def send(self, notice: Notice) -> None:
        if not notice.issuer:
            raise RefusedError("no --issuer for ids without an authority")
        patients = await self._find("Patient", notice.issuer, notice.patient_id)
        # After a merge, a server may keep the number on both the retired record and the survivor.
        patients = [each for each in patients if each.get("active") is not False] or patients
        if len(patients) != 1:
            # An unknown one may be registered later.
            raise RefusedError(f"{len(patients)} patients have this id", final=bool(patients))
        patient = f"Patient/{_id_of(patients[0])}"
        if notice.pdf:
            found = await self._find("Observation", ALERT_IDS, notice.alert.alert_id)
            results = [f"Observation/{_id_of(each)}" for each in found]
            await self._keep(notice, fhir_resources.document(notice, patient, results))
            return
        basis = await self._keep(notice, fhir_resources.observation(notice, patient))
        if self.with_risk_assessment:
            basis = basis or await self._keep(notice, fhir_resources.observation(notice, patient))
            if not basis:
                raise RefusedError("the Observation cannot be found yet", final=False)
            await self._keep(notice, fhir_resources.risk_assessment(notice, patient, basis))

    async def _find(self, kind: str, system: str, value: str) -> list[Json]:
        url = (self.base / kind).with_query(identifier=_token(system, value))
        reply = await self.web.call("GET", url, ACCEPT | {"Cache-Control": "no-cache"})
        check_accepted(reply)
        # A server that does not know a parameter may ignore it, and answer with everyone.
        return [
            resource
            for resource in resources_in(bundle_in(reply), kind)
            if any(
                isinstance(each, dict)
                and (each.get("system"), each.get("value")) == (system, value)
                for each in resource.get("identifier") or ()
            )
        ]

    async def _keep(self, notice: Notice, resource: Json) -> str | None:
        """Creates or updates it, unless the server has this revision or a later one.

        Returns its address if it was there already.
        """
        kind, alert = resource["resourceType"], notice.alert
        found = await self._find(kind, ALERT_IDS, alert.alert_id)
        if not found:
            condition = {"If-None-Exist": f"identifier={_token(ALERT_IDS, alert.alert_id)}"}
            body = json.dumps(resource)
            reply = await self.web.call("POST", self.base / kind, _SENDING | condition, data=body)
            check_accepted(reply)
            if reply.status == 200 and alert.revision > 1:
                raise RefusedError("it exists but cannot be found yet", final=False)
            return None
        stored, id = found[0], _id_of(found[0])
        if revision_of(stored) < alert.revision:
            version = str((stored.get("meta") or {}).get("versionId", ""))
            unchanged = {"If-Match": f'W/"{version}"'} if _ID.fullmatch(version) else {}
            body = json.dumps(resource | {"id": id})
            check_accepted(
                await self.web.call("PUT", self.base / kind / id, _SENDING | unchanged, data=body)
            )
        return f"{kind}/{id}"


def _token(system: str, value: str) -> str:
    """Unescaped, a comma in an id would search for two patients."""
    return "|".join(re.sub(r"([\\|,$])", r"\\\1", part) for part in (system, value))


def _id_of(resource: Json) -> str:
    if not _ID.fullmatch(id := str(resource.get("id", ""))):
        raise RefusedError("the server gave a resource without a valid id", final=False)
    return id
