"""An alert as ORU^R01 of HL7 v2.5.1, over MLLP."""

import asyncio
import re
import ssl
from dataclasses import dataclass
from datetime import datetime

import hl7

from ecgscreen_stream.delivery.notice import Notice, RefusedError
from ecgscreen_stream.mllp import framed, header_of, read_frame
from ecgscreen_stream.outages import EhrAwayError

TIMEOUT_S = 30
LOCAL_CODES = "99ECG"
_TEMPLATE = hl7.parse("MSH|^~\\&|")

Fields = dict[int, str | tuple[str, ...]]


@dataclass(frozen=True)
class Parties:
    facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""


def _escaped(text: str) -> str:
    """Control characters go: one of them ends an MLLP frame. Other letters stay, in UTF-8."""
    visible = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    return re.sub(r"[|^~\\&]", lambda delimiter: _TEMPLATE.escape(delimiter[0]), visible)


def _segment(name: str, fields: Fields) -> str:
    first = 3 if name == "MSH" else 1
    values = (fields.get(number, "") for number in range(first, max(fields) + 1))
    written = ("^".join(map(_escaped, [v] if isinstance(v, str) else v)) for v in values)
    return "|".join([f"{name}|^~\\&" if name == "MSH" else name, *written]) + "\r"


def _time(moment: datetime) -> str:
    return f"{moment:%Y%m%d%H%M%S%z}"


def _code(notice: Notice, suffix: str = "", title: str = "") -> tuple[str, ...]:
    return notice.code + suffix, title or notice.title, LOCAL_CODES


def _results(notice: Notice, status: str) -> list[Fields]:
    alert = notice.alert
    revision: Fields = {2: "NM", 3: _code(notice, "-REVISION", "Revision"), 5: str(alert.revision)}
    if notice.pdf:
        document = ("ECGSCREEN", "AP", "PDF", "Base64", notice.pdf_base64)
        return [{2: "ED", 3: _code(notice), 5: document}, revision]
    return [
        {2: "TX", 3: _code(notice), 5: notice.text, 8: "A" if notice.needs_attention else "N"},
        {2: "ST", 3: _code(notice, "-STATE", "State of the alert"), 5: alert.state},
        revision,
        {
            2: "NM",
            3: _code(notice, "-SCORE", f"Score of {alert.model_version}"),
            5: f"{alert.score:.3f}",
            7: f"<{alert.threshold:.3f}",
            # A retraction stays readable, so that whoever acted on the alert learns of it.
            11: "W" if alert.state == "retracted" else status,
        },
    ]


def oru(notice: Notice, parties: Parties) -> bytes:
    alert = notice.alert
    status, taken = "F" if alert.revision == 1 else "C", _time(alert.acquired_at)
    header: Fields = {
        3: "ECGSCREEN",
        4: parties.facility,
        5: parties.receiving_application,
        6: parties.receiving_facility,
        7: _time(notice.issued_at),
        9: ("ORU", "R01", "ORU_R01"),
        10: notice.id,
        11: "T" if alert.test else "P",
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    # PID-5 is required and we hold no names, so it is one of the type "unspecified".
    patient: Fields = {
        1: "1",
        3: (notice.patient_id, "", "", notice.issuer, "MR"),
        5: (*[""] * 6, "U"),
    }
    order: Fields = {
        1: "1",
        # A result of its own, so that a late PDF can never overwrite a newer revision's text.
        3: (alert.alert_id + ("-PDF" if notice.pdf else ""), "ECGSCREEN"),
        4: _code(notice),
        7: taken,
        22: _time(notice.issued_at),
        25: status,
    }
    segments = [_segment("MSH", header), _segment("PID", patient), _segment("OBR", order)]
    segments += [
        _segment("OBX", {1: str(n), 11: status, 14: taken} | each)
        for n, each in enumerate(_results(notice, status), 1)
    ]
    return "".join(segments).encode()


@dataclass
class MllpDestination:
    host: str
    port: int
    tls: ssl.SSLContext | None
    parties: Parties
    _line: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, notice: Notice) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                code, text = await self._exchange(notice)
        except (OSError, EOFError, asyncio.LimitOverrunError) as error:
            self._hang_up()
            raise EhrAwayError(type(error).__name__) from None
        if notice.pdf:  # A receiver may have few connections to give.
            self._hang_up()
        if code not in ("AA", "CA"):
            known = code in ("AE", "AR", "CE", "CR")
            raise RefusedError(code if known else "unknown ACK", text, final=code in ("AE", "CR"))

    async def _exchange(self, notice: Notice) -> tuple[str, str]:
        if self._line is None or self._line[0].at_eof():
            self._hang_up()
            self._line = await asyncio.open_connection(self.host, self.port, ssl=self.tls)
        reader, writer = self._line
        writer.write(framed(oru(notice, self.parties)))
        while True:
            answer = header_of(await read_frame(reader), ("MSA", "ERR"))
            # An answer to anything else, such as a second one to the last message, proves nothing.
            if answer and (msa := answer.first("MSA"))(2) == notice.id:
                error = answer.first("ERR")
                return msa(1), msa(3) or error(8) or error(3, 2)

    def _hang_up(self) -> None:
        if self._line:
            self._line[1].transport.abort()
        self._line = None
