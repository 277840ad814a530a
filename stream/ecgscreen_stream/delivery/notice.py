"""An alert as a destination gets it, and the ways in which one can turn it down."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ecgscreen.events.base import derive_id
from ecgscreen.events.outputs import Alert
from ecgscreen.rules.identity import id_and_authority
from ecgscreen_stream.web_client import Reply

TITLES = {"ht": "ECG screening for a low TSH", "pd": "ECG screening for a movement disorder"}
MAX_DETAIL_LENGTH = 500
# The request itself is at fault, so sending it again changes nothing.
FINAL_STATUSES = {400, 410, 413, 415, 422}


class RefusedError(Exception):
    """`code` may be logged. `detail` is the destination's own text, which may name the patient."""

    def __init__(self, code: str, detail: str = "", final: bool = True) -> None:
        super().__init__(code)
        self.code, self.detail, self.final = code, detail[:MAX_DETAIL_LENGTH], final


def check_accepted(reply: Reply) -> None:
    if not 200 <= reply.status < 300:
        detail = reply.body[:MAX_DETAIL_LENGTH].decode(errors="replace")
        raise RefusedError(f"HTTP {reply.status}", detail, reply.status in FINAL_STATUSES)


@dataclass(frozen=True, repr=False)
class Notice:
    alert: Alert
    patient_id: str
    issuer: str
    text: str
    issued_at: datetime
    pdf: bytes | None = None
    """With it, this is the evidence that follows the alert, and not the alert."""

    @property
    def id(self) -> str:
        """The same each time that this revision is sent, and short enough for MSH-10."""
        kind = ["pdf"] if self.pdf else []
        return derive_id(self.alert.alert_id, self.alert.revision, *kind)[:20]

    @property
    def code(self) -> str:
        return f"ECGSCREEN-{self.alert.model.upper()}" + ("-EVIDENCE" if self.pdf else "")

    @property
    def title(self) -> str:
        title = TITLES[self.alert.model] + (": evidence" if self.pdf else "")
        return ("TEST " if self.alert.test else "") + title

    @property
    def pdf_base64(self) -> str:
        return base64.b64encode(self.pdf or b"").decode()

    @property
    def needs_attention(self) -> bool:
        return self.alert.state not in ("refuted", "retracted")


class Destination(Protocol):
    async def send(self, notice: Notice) -> None:
        """Returns once it is accepted. Raises RefusedError or EhrAwayError."""


@dataclass(frozen=True)
class Addressing:
    """How the destination spells a patient's id."""

    issuers: Mapping[str, str]
    """By the policy's authority. The empty name is for ids that have none."""
    digits: int | None = None

    def of(self, alert: Alert) -> tuple[str, str]:
        assert alert.patient_id is not None and alert.patient_key is not None  # noqa: PT018
        patient_id = alert.patient_id.strip()
        _, authority = id_and_authority(alert.patient_key)
        if self.digits is not None and patient_id.isascii() and patient_id.isdigit():
            patient_id = patient_id.lstrip("0").zfill(self.digits)
        if authority and authority not in self.issuers:
            # Under another issuer, the same number is another patient.
            raise RefusedError(f"no --issuer {authority}=NAME")
        return patient_id, self.issuers.get(authority, "")
