"""An alert as JSON, signed as the Standard Webhooks specification has it."""

import base64
import hmac
import time
from dataclasses import dataclass, field

from pydantic_core import to_json

from ecgscreen.errors import SetupError
from ecgscreen_stream.delivery.notice import Notice, check_accepted
from ecgscreen_stream.web_client import WebClient

SECRET_PREFIX = "whsec_"


def signing_key(secret: str) -> bytes:
    try:
        return base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
    except ValueError:
        raise SetupError(
            "A webhook's secret is base64, as from `openssl rand -base64 32`."
        ) from None


@dataclass(frozen=True)
class WebhookDestination:
    url: str
    web: WebClient
    key: bytes = field(repr=False)

    async def send(self, notice: Notice) -> None:
        ours = {
            "patient_id": notice.patient_id,
            "issuer": notice.issuer or None,
            "text": notice.text,
        }
        kind, data = "ecgscreen.alert", notice.alert.model_dump() | ours
        if notice.pdf:
            kind, data["pdf"] = "ecgscreen.evidence", notice.pdf_base64
        body = to_json({"type": kind, "timestamp": notice.issued_at, "data": data})
        now = str(int(time.time()))
        signature = hmac.digest(self.key, f"{notice.id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": notice.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        check_accepted(await self.web.call("POST", self.url, headers, data=body))
