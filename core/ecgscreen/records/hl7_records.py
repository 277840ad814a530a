"""The results and patient events of an HL7 v2 message, as the rows of a table."""

from collections.abc import Iterator
from functools import partial

from ecgscreen.errors import InputError, Reason
from ecgscreen.records import codes
from ecgscreen.records.codes import Coding
from ecgscreen.records.hl7v2 import ABSENT, Message, Segment, first, groups
from ecgscreen.records.identifiers import Identifier, record_number
from ecgscreen.records.ranges import range_cells
from ecgscreen.records.row import Cells, Draft
from ecgscreen.records.site import Site

RESULT_TYPES = {"ORU"}
PATIENT_TYPES = {"ADT", "RDE", "RDS", "RAS", "OMP"}
UNSUPPORTED_TYPE = f"The HL7 message is none of {', '.join(sorted(RESULT_TYPES | PATIENT_TYPES))}."
DRUG_FIELDS = {"RXO": 1, "RXE": 2, "RXD": 2, "RXA": 5}
SEGMENTS = {"EVN", "PID", "MRG", "PV1", "DG1", "ORC", "OBR", "OBX", "SPM", *DRUG_FIELDS}

STATUSES = {
    **dict.fromkeys("FUV", "final"),
    **dict.fromkeys("CAB", "corrected"),
    **dict.fromkeys("PRS", "preliminary"),
    **dict.fromkeys("ION", "pending"),
    **dict.fromkeys("XDW", "cancelled"),
}
MERGES = {"A18", "A30", "A34", "A36", "A39", "A40", "A47"}
MOVES = {"A44", "A45"}
ARRIVALS = {"A01", "A02", "A04", "A06", "A07", "A10", "A13"}
DEPARTURES = {"A03", "A11"}
PLANS = {"A05", "A14", "A27", "A38"}
CARE_SETTINGS = {
    "E": "emergency",
    **dict.fromkeys("IB", "inpatient"),
    **dict.fromkeys("OR", "outpatient"),
}


class Hl7Records:
    def __init__(self, lines: list[str], site: Site) -> None:
        self.message, self.site = Message(lines, SEGMENTS), site
        if self.message.type not in RESULT_TYPES | PATIENT_TYPES:
            raise InputError(Reason.UNSUPPORTED, UNSUPPORTED_TYPE)
        # With a stand-in for the patient, whatever precedes the first PID is rejected, not lost.
        self.patients = groups([_NO_PID, *self.message.segments], "PID")

    def labs(self) -> Iterator[Draft]:
        for pid, order in self._orders():
            results = [each for each in order if each.name == "OBX"]
            if not results and order[0](25) == "X":
                results = [ABSENT]
            for obx in results:
                yield partial(self._result, pid, order, obx)

    def patient_events(self) -> Iterator[Draft]:
        for pid, order in self._orders():
            obr = order[0]
            undone = obr(25) == "X" or any(e(11) in ("D", "W") for e in order if e.name == "OBX")
            if undone and codes.meaning(_codings(obr, 4), self.site) == "ecg":
                yield partial(self._withdrawal, pid, obr)
        if self.message.type not in PATIENT_TYPES:
            return
        for segments in self.patients[1:] or self.patients:
            pid, trigger = segments[0], self.message.trigger
            yield partial(self._update, segments)
            for since, setting in self._stays(first(segments, "PV1")):
                yield partial(self._about, pid, care_setting=setting, care_setting_since=since)
            if trigger in MERGES | MOVES:
                for prior in groups(segments, "MRG") or [[ABSENT]]:
                    visit = first([*prior, *segments], "PV1")
                    yield partial(self._link, pid, prior[0], visit)

    def _orders(self) -> Iterator[tuple[Segment, list[Segment]]]:
        if self.message.type in RESULT_TYPES:
            for segments in self.patients:
                yield from ((segments[0], order) for order in groups([_NO_OBR, *segments], "OBR"))

    def _who(self, segment: Segment, field: int) -> tuple[str, str]:
        identifiers = [
            Identifier(
                segment(field, 1, n),
                (segment(field, 4, n), segment(field, 4, n, part=2)),
                segment(field, 5, n),
            )
            for n in segment.repeats(field)
        ]
        return record_number(identifiers, self.site, self.message.header(4))

    def _about(self, pid: Segment, **cells: str) -> Cells:
        patient_id, site = self._who(pid, 3)
        return {"patient_id": patient_id, "site": site, **cells}

    def _result(self, pid: Segment, order: list[Segment], obx: Segment) -> Cells | str:
        obr, specimens = order[0], [each for each in order if each.name == "SPM"]
        what = codes.meaning(_codings(obr, 4) if obx is ABSENT else _codings(obx, 3), self.site)
        context = [*_codings(obr, 4), *(c for each in specimens for c in _codings(each, 4))]
        if (test := codes.test_cell(what, [*context, Coding(obr(15))])) == codes.OTHER:
            return "other_analyte"
        written, value = (obx(11) or obr(25) or "F").upper(), _value(obx)
        if written == "U" and not value:
            return "unchanged"  # The preliminary result goes on pairing.
        status = "cancelled" if obr(25) == "X" else STATUSES.get(written, "unknown")
        # The time of sending orders changes, but would let a resent original undo them.
        is_change = status in ("corrected", "cancelled")
        reported_at = obr(22) or (self.message.header(7) if is_change else "")
        drawn = {each(17) for each in specimens} - {""}
        collected_at = (drawn.pop() if len(drawn) == 1 else "") or obr(7) or obx(14)
        result_id = obr(3) and obr(3) + ("" if obx(4) in ("", "1") else f"/{obx(4)}")
        if status == "cancelled" and result_id:
            collected_at = collected_at or reported_at
        return range_cells(obx(7)) | self._about(
            pid,
            test=test,
            value=value,
            unit=obx(6) or obx(6, 2),
            status=status,
            collected_at=collected_at,
            reported_at=reported_at,
            result_id=result_id,
            birth_date=_birth_date(pid),
        )

    def _withdrawal(self, pid: Segment, obr: Segment) -> Cells | str:
        return self._about(pid, withdrawn_from=obr(7)) if obr(7) else "ecg_order_cancelled"

    def _update(self, segments: list[Segment]) -> Cells:
        pid, conditions, drugs, opted_out = segments[0], [], [], False
        for segment in segments:
            if segment.name == "DG1" and segment(21) != "D":
                conditions += codes.condition_entries(_codings(segment, 3), segment(4))
            elif segment.name == "OBX" and segment(5).upper() in ("Y", "YES"):
                opted_out |= codes.meaning(_codings(segment, 3), self.site) == "opt_out"
        for order in groups([_NO_ORC, *segments], "ORC"):
            if order[0](1) not in ("CA", "CR", "OC"):
                for each in (each for each in order if each.name in DRUG_FIELDS):
                    drugs += codes.drug_entries(_codings(each, DRUG_FIELDS[each.name]))
        return self._about(
            pid,
            birth_date=_birth_date(pid),
            deceased=str(pid(30).upper() == "Y" or (bool(pid(29)) and pid(30).upper() != "N")),
            opted_out=str(opted_out),
            conditions=codes.list_cell(conditions),
            drugs=codes.list_cell(drugs),
        )

    def _occurred_at(self) -> str:
        event = self.message.first("EVN")
        return event(6) or event(2) or self.message.header(7)

    def _stays(self, visit: Segment) -> Iterator[tuple[str, str]]:
        trigger, setting = self.message.trigger, CARE_SETTINGS.get(visit(2).upper())
        if trigger in PLANS:
            return
        admitted, left = visit(44), visit(45)
        if trigger in ARRIVALS and not (admitted and trigger in ("A01", "A04")):
            admitted = self._occurred_at()
        if setting and admitted:
            yield admitted, setting
        if left or trigger in DEPARTURES:
            yield left or self._occurred_at(), ""

    def _link(self, pid: Segment, prior: Segment, visit: Segment) -> Cells:
        """PID is the right patient, and MRG the record that is retired or was wrong."""
        (patient_id, site), (right_id, right_site) = self._who(prior, 1), self._who(pid, 3)
        cells = {"patient_id": patient_id, "site": site, "target_site": right_site}
        if self.message.trigger in MERGES:
            return cells | {"merged_into": right_id}
        if not visit(44):
            detail = "A moved visit needs PV1-44, the time of admission, to tell which ECGs move."
            raise InputError(Reason.MISSING_VALUE, detail)
        until = visit(45) or self._occurred_at()
        return cells | {"moved_to": right_id, "withdrawn_from": visit(44), "withdrawn_until": until}


_NO_PID, _NO_OBR, _NO_ORC = (Segment([name]) for name in ("PID", "OBR", "ORC"))


def _codings(segment: Segment, field: int) -> list[Coding]:
    return [Coding(segment(field, n), segment(field, n + 2), segment(field, n + 1)) for n in (1, 4)]


def _birth_date(pid: Segment) -> str:
    """A year or a month alone cannot be compared."""
    return pid(7)[:8] if len(pid(7)) >= 8 else ""


def _value(obx: Segment) -> str:
    if len(obx.repeats(5)) > 1:
        return "several"
    # A structured number, whose ranges and ratios then fail as any text does.
    return "".join(obx(5, component) for component in range(1, 5)).removeprefix("=")
